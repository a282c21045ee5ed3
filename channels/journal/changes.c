#include "channels/journal/changes.h"

#include "channels/queue_items.h"
#include "channels/support.h"

#include <sys/param.h>

/* SQLite stores at most 1,000 MB in a row. */
enum { MAX_ITEM_BYTES = 900 * 1000 * 1000 };

/* The records of channels. */

struct journal_channel *journal_find(const struct journal *journal, const char *name) {
    struct journal_channel *channel = NULL;
    HASH_FIND_STR(journal->by_name, name, channel);
    return channel;
}

static struct journal_channel *new_channel(struct journal *journal) {
    struct journal_channel *channel = calloc(1, sizeof *channel);
    if (!channel)
        return NULL;
    channel->journal = journal;
    LL_PREPEND(journal->channels, channel);
    return channel;
}

/* Returns NULL when out of memory. journal_free frees a record that was left half made. */
static struct journal_channel *find_or_add(struct journal *journal, const char *name) {
    struct journal_channel *channel = journal_find(journal, name);
    if (channel)
        return channel;
    channel = new_channel(journal);
    if (!channel)
        return NULL;
    channel->name = strdup(name);
    channel->restored = calloc(1, sizeof *channel->restored);
    if (channel->name && channel->restored)
        HASH_ADD_KEYPTR(hh, journal->by_name, channel->name, strlen(name), channel);
    return channel->hh.tbl ? channel : NULL;
}

bool journal_restore_item(struct journal *journal, const char *name, int64_t id,
                          const rchan_value *value, int attempts) {
    struct journal_channel *channel = find_or_add(journal, name);
    journal->lowest_id = MIN(journal->lowest_id, id);
    journal->highest_id = MAX(journal->highest_id, id);
    if (!channel)
        return false;
    if (attempts)
        return queue_restore_set_aside(channel->restored, value, attempts);
    return queue_push(channel->restored, value, false) &&
           buffer_append(&channel->ids, &id, sizeof id);
}

bool journal_restore_input(struct journal *journal, const char *name, struct input_hash hash) {
    struct journal_channel *channel = find_or_add(journal, name);
    return channel && input_set_add(&channel->inputs, hash);
}

void journal_end_restore(struct journal *journal) {
    for (struct journal_channel *channel = journal->channels; channel; channel = channel->next)
        input_set_sort(&channel->inputs);
}

/* Holding replies back. */

/* A lease of any channel can store its puts in a journaled one, and can be finished by a reply to
 * any channel. */
static bool needs_commit(struct core *core, const struct message *reply, int operation) {
    const struct queue *queue = queue_of(object_find_created(core, reply->object));
    bool finishes = operation == QUEUE_DONE || operation == QUEUE_KEEP || operation == QUEUE_REPLY;
    return queue && (queue->journal || finishes);
}

static bool hold_reply(struct core *core, struct message *reply, int operation, void *context) {
    struct journal *journal = context;
    bool is_committed = !journal->has_changes && !journal->is_committing;
    if (is_committed || !needs_commit(core, reply, operation))
        return false;
    struct group *group = journal->has_changes ? &journal->open : &journal->committing;
    DL_APPEND(group->replies, reply);
    return true;
}

/* Attaching channels. */

static void attach(struct journal_channel *channel, struct core *core, struct object *object) {
    queue_of(object)->journal = channel;
    channel->object = object->id;
    owner_filter_replies(core, hold_reply, channel->journal);
    queue_serve(core, object);
}

static bool has_waiting_puts(const struct object *object) {
    for (int i = 0; i < OBJECT_WAIT_QUEUES; i++)
        if (object->wait_queues[i] && object->wait_queues[i]->value_count)
            return true;
    return false;
}

rchan_status journal_attach(struct journal *journal, struct core *core, struct object *object,
                            const char *name) {
    struct queue *queue = queue_of(object);
    bool can_attach = queue && !(queue->journal && queue->journal->name);
    if (!can_attach && journal_find(journal, name))
        return rchan_fail_with(RCHAN_INVALID,
                               "the journal has kept the channel \"%s\", so only an ordinary "
                               "channel of the master's that has no other name can get that name",
                               name);
    if (!can_attach)
        return RCHAN_OK;
    if (!queue_is_drained(queue) || queue->set_aside || has_waiting_puts(object))
        return rchan_fail_with(
            RCHAN_INVALID,
            "with a journal, the channel must get its name \"%s\" before it gets "
            "items, since it takes those of earlier runs",
            name);
    struct journal_channel *channel = find_or_add(journal, name);
    if (!channel)
        return fail_memory();
    ASSERT(!channel->object.owner);
    if (queue->journal) {
        channel->statement = queue->journal->statement;
        queue->journal->statement = NULL;
    }
    queue_move_items(queue, channel->restored);
    attach(channel, core, object);
    return RCHAN_OK;
}

rchan_status journal_attach_statement(struct journal *journal, struct core *core,
                                      struct object *object, void *statement) {
    struct queue *queue = queue_of(object);
    if (!queue)
        return rchan_fail_with(RCHAN_INVALID,
                               "only an ordinary channel of the master's can have a statement");
    if (queue->journal && queue->journal->statement)
        return rchan_fail_with(RCHAN_INVALID, "the channel has a statement already");
    if (has_waiting_puts(object))
        return rchan_fail_with(RCHAN_INVALID, "a put is waiting on the channel already");
    struct journal_channel *channel = queue->journal ? queue->journal : new_channel(journal);
    if (!channel)
        return fail_memory();
    channel->statement = statement;
    attach(channel, core, object);
    return RCHAN_OK;
}

/* Recording changes. */

static void note_change(struct journal *journal) {
    if (journal->has_changes || journal->failure)
        return;
    journal->has_changes = true;
    journal->on_change(journal);
}

void journal_note_no_memory(struct journal_channel *channel) {
    channel->journal->open.is_incomplete = true;
    note_change(channel->journal);
}

/* It retains the change's value. */
static void record(struct journal_channel *channel, struct change change) {
    struct journal *journal = channel->journal;
    if (journal->failure)
        return;
    change.channel = channel;
    if (buffer_append(&journal->open.changes, &change, sizeof change))
        rchan_retain(change.value);
    else
        journal->open.is_incomplete = true;
    note_change(journal);
}

rchan_status journal_check_item(const struct journal_channel *channel, const rchan_value *value,
                                struct mismatch *why) {
    if (channel->statement && value->attachment_count) {
        snprintf(why->reason, sizeof why->reason,
                 "an array or a handle cannot be a parameter of the channel's statement");
        return RCHAN_UNSUPPORTED;
    }
    for (size_t i = 0; i < value->attachment_count; i++) {
        if (has_type(value->attachments[i], RCHAN_KIND_ARRAY))
            continue;
        snprintf(
            why->reason, sizeof why->reason,
            "the journal cannot keep an item that holds a channel, a future or another handle, "
            "which would mean nothing to the next run; put data, or a channel's name");
        return RCHAN_UNSUPPORTED;
    }
    struct value_size size = value_measure(value);
    if (size.footprint + size.table_bytes <= MAX_ITEM_BYTES)
        return RCHAN_OK;
    snprintf(why->reason, sizeof why->reason,
             "an item of %zu bytes is past the journal's limit of 900 MB; write it to a file, and "
             "put the file's name",
             size.footprint);
    return RCHAN_LIMIT;
}

void journal_note_push(struct journal_channel *channel, const rchan_value *value, bool is_view) {
    RCHAN_AUTO rchan_value *item = is_view ? value_from_view(value) : retained(value);
    int64_t id = ++channel->journal->highest_id;
    if (!item || (channel->name && !buffer_append(&channel->ids, &id, sizeof id))) {
        journal_note_no_memory(channel);
        return;
    }
    if (channel->name)
        record(channel, (struct change){CHANGE_ADD, .value = item, .id = id});
    if (channel->statement)
        record(channel,
               (struct change){CHANGE_STATEMENT, .value = item, .statement = channel->statement});
}

/* A channel without a name has no ids. One that lacks an id because memory ran out is stopping. */
int64_t journal_pop_id(struct journal_channel *channel) {
    struct buffer *ids = &channel->ids;
    int64_t id = 0;
    if (channel->ids_start == ids->size)
        return 0;
    memcpy(&id, ids->bytes + channel->ids_start, sizeof id);
    channel->ids_start += sizeof id;
    if (channel->ids_start >= ids->size / 2) {
        ids->size -= channel->ids_start;
        memmove(ids->bytes, ids->bytes + channel->ids_start, ids->size);
        channel->ids_start = 0;
    }
    return id;
}

int64_t journal_note_put_back(struct journal_channel *channel, const rchan_value *value) {
    if (!channel->name)
        return 0;
    int64_t id = --channel->journal->lowest_id;
    record(channel, (struct change){CHANGE_ADD, .value = (rchan_value *)value, .id = id});
    return id;
}

void journal_note_removal(struct journal_channel *channel, int64_t id) {
    if (id)
        record(channel, (struct change){CHANGE_REMOVE, .id = id});
}

void journal_note_set_aside(struct journal_channel *channel, int64_t id, int attempts) {
    if (id)
        record(channel, (struct change){CHANGE_SET_ASIDE, .attempts = attempts, .id = id});
}

bool journal_match_input(struct journal_channel *channel, const rchan_value *value) {
    return channel->inputs.entries.size && input_set_remove(&channel->inputs, input_hash_of(value));
}

void journal_note_input(struct journal_channel *channel, const rchan_value *value) {
    if (channel->name)
        record(channel, (struct change){CHANGE_INPUT, .hash = input_hash_of(value)});
}

/* Committing. */

const struct group *journal_begin_commit(struct journal *journal) {
    ASSERT(!journal->is_committing);
    if (!journal->has_changes)
        return NULL;
    journal->committing = journal->open;
    journal->open = (struct group){0};
    journal->has_changes = false;
    journal->is_committing = true;
    return &journal->committing;
}

static void free_group(struct group *group) {
    for (size_t i = 0; i < group_length(group); i++)
        rchan_release(group_change(group, i)->value);
    free(group->changes.bytes);
    message_free_all(&group->replies);
    *group = (struct group){0};
}

/* Sends the group's replies or, if the journal has stopped, failures in their place. */
static void end_group(const struct journal *journal, struct core *core, struct group *group) {
    for (struct message *reply = group->replies, *next = NULL; reply; reply = next) {
        next = reply->next;
        owner_send_reply(core, reply, journal->failure ? RCHAN_IO : RCHAN_OK, journal->failure);
    }
    group->replies = NULL;
    free_group(group);
}

void journal_end_commit(struct journal *journal, struct core *core) {
    ASSERT(journal->is_committing && !journal->committing.is_incomplete);
    journal->is_committing = false;
    end_group(journal, core, &journal->committing);
}

void journal_stop(struct journal *journal, struct core *core, const char *reason) {
    if (journal->failure)
        return;
    snprintf(journal->reason, sizeof journal->reason, "%s", reason);
    journal->failure = journal->reason;
    journal->has_changes = journal->is_committing = false;
    end_group(journal, core, &journal->committing);
    end_group(journal, core, &journal->open);
    for (struct journal_channel *channel = journal->channels; channel; channel = channel->next) {
        struct object *object = object_find_created(core, channel->object);
        if (object)
            queue_serve(core, object);
    }
}

void journal_free_restored(struct journal *journal) {
    for (struct journal_channel *channel = journal->channels; channel; channel = channel->next) {
        if (channel->restored)
            queue_free_items(channel->restored);
        free(channel->restored);
        channel->restored = NULL;
    }
}

void journal_free(struct journal *journal) {
    journal_free_restored(journal);
    free_group(&journal->committing);
    free_group(&journal->open);
    HASH_CLEAR(hh, journal->by_name);
    for (struct journal_channel *channel = journal->channels, *next = NULL; channel;
         channel = next) {
        next = channel->next;
        free(channel->inputs.entries.bytes);
        free(channel->ids.bytes);
        free(channel->name);
        free(channel);
    }
    *journal = (struct journal){.on_change = journal->on_change};
}
