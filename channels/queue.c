/* The owner's side of a channel. It runs under the core's lock, for local and remote callers alike.
 *
 * A request that may have to wait joins one of four lines, and `settle` then answers all that can
 * be answered. Every change ends with `settle`, so no request waits that could go on. An item is
 * always in one place: with its putter, in the queue, under a lease, set aside, or in the reply to
 * its taker. */
#include "channels/queue.h"

#include "channels/binding.h"
#include "channels/queue_state.h"
#include "runtime/core/trace_hook.h"
#include "runtime/core/members.h"
#include "runtime/core/requests.h"

#include <utlist.h>

enum { PUTTERS, TAKERS, LINE_WATCHERS, JOINERS };
enum { DEFAULT_LEASE_LIMIT = 3, ITEMS_NAMED = 16, LEASE_BYTES = 1 << 20 };

static void serve_end(struct core *core, struct object *object);

static struct object_kind queue_kind;

static bool push(struct queue *queue, const rchan_value *value) {
    struct item *item = malloc(sizeof *item);
    if (!item)
        return false;
    *item = (struct item){.value = handle_share(value)};
    DL_APPEND(queue->items, item);
    queue->length++;
    return true;
}

static struct item *pop(struct queue *queue) {
    struct item *item = queue->items;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(queue->items, item);
    queue->length--;
    return item;
}

/* Frees the item, and gives its value to the caller. */
static rchan_value *unwrap(struct item *item) {
    rchan_value *value = item->value;
    free(item);
    return value;
}

static struct message *unpark_first(struct object *object, int line) {
    return object_unpark(object, line, object->lines[line]);
}

static void refuse(struct core *core, struct message *message, const char *why) {
    reply_failure(core, message, RCHAN_INVALID, text_copy(why));
}

/* Leases. */

static struct item *find_lease(struct object *object, const struct message *message) {
    if (!object || object->kind != &queue_kind)
        return NULL;
    struct queue *queue = object->state;
    struct item *item = table_find(&queue->leases, &message->numbers[0], sizeof item->lease);
    return item && item->holder == message->from ? item : NULL;
}

static bool holds_lease(const struct queue *queue, int process) {
    TABLE_EACH (struct item, item, &queue->leases)
        if (item->holder == process)
            return true;
    return false;
}

/* Drops the first `kept` items. The rest go back just ahead of `successor`, whatever the capacity
 * and even after a close. `forgiven` is 1 if this lease is not to count against them. */
static void end_lease(struct queue *queue, struct item *first, size_t kept, struct item *successor,
                      int forgiven) {
    table_remove(&queue->leases, first);
    first->next = first->followers;
    first->followers = NULL;
    for (struct item *item = first, *next = NULL; item; item = next) {
        next = item->next;
        if (kept && kept--) {
            rchan_release(unwrap(item));
        } else if ((item->attempts -= forgiven) >= queue->lease_limit) {
            DL_APPEND(queue->set_aside, item);
        } else {
            DL_PREPEND_ELEM(queue->items, successor, item);
            queue->length++;
        }
    }
}

static void finish_lease(struct core *core, struct object *object, struct item *item) {
    end_lease(object->state, item, SIZE_MAX, NULL, 0);
    serve_end(core, object);
    WITNESS(core, EVENT_CHANGE, .object = object);
}

static void undo_lease(struct queue *queue, struct item *item, struct item *successor) {
    end_lease(queue, item, 0, successor, 0);
}

static const char *name_set_aside(const struct queue *queue) {
    char names[ITEMS_NAMED * 128] = "";
    size_t count = 0;
    for (const struct item *item = queue->set_aside; item; item = item->next) {
        if (count++ >= ITEMS_NAMED)
            continue;
        char *end = stpcpy(names + strlen(names), count > 1 ? ", " : "");
        value_describe(item->value, end, 120);
    }
    return text_format("%zu %s set aside after %d unfinished %s: %s%s", count,
                       count == 1 ? "item was" : "items were", queue->set_aside->attempts,
                       queue->set_aside->attempts == 1 ? "lease" : "leases", names,
                       count > ITEMS_NAMED ? ", ..." : "");
}

static void show_set_aside(struct core *core, const struct queue *queue, struct message *message) {
    size_t count = 0;
    for (const struct item *item = queue->set_aside; item; item = item->next)
        count++;
    if (!message_reset(message, count)) {
        reply_failure(core, message, RCHAN_NO_MEMORY, NULL);
        return;
    }
    count = 0;
    for (const struct item *item = queue->set_aside; item; item = item->next)
        message->values[count++] = handle_share(item->value);
    reply_as_is(core, message, RCHAN_OK);
}

/* Putters. */

static struct object *jobs_of(struct core *core, const struct message *reply) {
    return object_find_created(
        core, (struct object_id){core->id, (int32_t)reply->numbers[1], reply->numbers[2]});
}

/* Stores the first putter's values, until the queue has `room` items or one is of the
 * wrong type. */
static void admit(struct core *core, struct object *object, size_t room) {
    struct queue *queue = object->state;
    struct message *putter = unpark_first(object, PUTTERS);
    struct object *jobs = putter->code == QUEUE_REPLY ? jobs_of(core, putter) : NULL;
    struct item *job = find_lease(jobs, putter);
    if (putter->code == QUEUE_REPLY && !job) {
        refuse(core, putter, LEASE_FINISHED);
        return;
    }
    size_t stored = 0;
    struct mismatch mismatch;
    while (stored < putter->value_count && queue->length < room &&
           (!stored || pattern_fits(queue->type.letters, putter->values[stored], &mismatch)) &&
           push(queue, putter->values[stored]))
        stored++;
    if (!stored) {
        reply_failure(core, putter, RCHAN_NO_MEMORY, NULL);
        return;
    }
    if (job)
        finish_lease(core, jobs, job);
    putter->numbers[0] = (int64_t)stored;
    reply_value(core, putter, NULL);
}

/* Takers. */

/* What a take would get: the first item or, on a rendezvous, the first putter's. */
static const rchan_value *next_value(const struct object *object) {
    const struct queue *queue = object->state;
    if (queue->items)
        return queue->items->value;
    return object->lines[PUTTERS] ? object->lines[PUTTERS]->values[0] : NULL;
}

/* As many of the first items as one message can carry, within `room` bytes, and at least one. */
static size_t batch_length(const struct queue *queue, size_t wanted, size_t room) {
    size_t count = 1;
    size_t bytes = queue->items->value->size;
    size_t table_bytes = value_table_bytes(queue->items->value);
    for (const struct item *item = queue->items->next; item && count < wanted; item = item->next) {
        if ((table_bytes += value_table_bytes(item->value)) > VALUE_MAX_TABLE_BYTES ||
            (bytes += item->value->size) > room)
            break;
        count++;
    }
    return count;
}

static void answer_take(struct core *core, struct queue *queue, struct message *taker) {
    size_t count = batch_length(queue, taker->numbers[0], SIZE_MAX);
    if (!message_reset(taker, count)) {
        reply_failure(core, taker, RCHAN_NO_MEMORY, NULL);
        return;
    }
    for (size_t i = 0; i < count; i++)
        taker->values[i] = unwrap(pop(queue));
    reply_as_is(core, taker, RCHAN_OK);
}

static void grant_lease(struct core *core, struct queue *queue, struct message *taker) {
    struct item *first = queue->items;
    size_t count = batch_length(queue, taker->numbers[0], LEASE_BYTES);
    first->lease = ++queue->last_lease;
    if (!message_reset(taker, count) ||
        !table_add(&queue->leases, first, &first->lease, sizeof first->lease)) {
        reply_failure(core, taker, RCHAN_NO_MEMORY, NULL);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        struct item *item = pop(queue);
        item->attempts++;
        taker->values[i] = handle_share(item->value);
        if (item != first)
            DL_APPEND(first->followers, item);
    }
    first->holder = taker->from;
    taker->numbers[0] = first->lease;
    taker->numbers[1] = first->attempts;
    reply_as_is(core, taker, RCHAN_OK);
}

static void serve_first_taker(struct core *core, struct object *object) {
    struct queue *queue = object->state;
    struct mismatch mismatch;
    if (!pattern_fits(object->lines[TAKERS]->text, next_value(object), &mismatch))
        reply_failure(core, unpark_first(object, TAKERS), RCHAN_TYPE,
                      text_format("%s; the item stays in the channel", mismatch.reason));
    else if (!queue->items)
        admit(core, object, 1);
    else if (object->lines[TAKERS]->code == QUEUE_LEASE)
        grant_lease(core, queue, unpark_first(object, TAKERS));
    else
        answer_take(core, queue, unpark_first(object, TAKERS));
}

/* The end. */

static void reply_closed(struct core *core, const struct queue *queue, struct message *message) {
    reply_ended(core, message, queue->closed, queue->close_error);
}

/* For a channel that is closed, empty, and has no lease out. */
static void reply_final(struct core *core, const struct queue *queue, struct message *message) {
    RCHAN_AUTO const char *names = queue->set_aside ? name_set_aside(queue) : NULL;
    if (queue->set_aside && queue->closed == RCHAN_CLOSED)
        reply_failure(core, message, RCHAN_FAILED, handle_share(names));
    else if (names && queue->close_error)
        reply_failure(core, message, queue->closed,
                      text_format("%s; and then %s", queue->close_error, names));
    else
        reply_closed(core, queue, message);
}

/* While a lease is out its item may return, so only a lease's holder is told of the end. */
static void end_line(struct core *core, struct object *object, int line) {
    const struct queue *queue = object->state;
    bool final = !table_count(&queue->leases);
    for (struct message *message = object->lines[line], *next = NULL; message; message = next) {
        next = message->next;
        if (final)
            reply_final(core, queue, object_unpark(object, line, message));
        else if (holds_lease(queue, message->from))
            reply_closed(core, queue, object_unpark(object, line, message));
    }
}

static void answer_joiner(struct core *core, struct object *object, struct message *joiner) {
    const struct queue *queue = object->state;
    bool finished = !queue->items && !table_count(&queue->leases);
    if (joiner->code == QUEUE_AWAIT_END && !(finished && queue->closed))
        return;
    object_unpark(object, JOINERS, joiner);
    if (joiner->code == QUEUE_AWAIT_END)
        reply_final(core, queue, joiner);
    else if (!finished)
        reply_closed(core, queue, joiner);
    else if (queue->set_aside)
        reply_failure(core, joiner, RCHAN_FAILED, name_set_aside(queue));
    else
        reply_value(core, joiner, NULL);
}

static void serve_end(struct core *core, struct object *object) {
    const struct queue *queue = object->state;
    if (queue->closed && !queue->items) {
        end_line(core, object, LINE_WATCHERS);
        end_line(core, object, TAKERS);
    }
    bool finished = !queue->items && !table_count(&queue->leases);
    bool failed = queue->closed && queue->closed != RCHAN_CLOSED;
    for (struct message *joiner = object->lines[JOINERS], *next = NULL;
         joiner && (finished || failed); joiner = next) {
        next = joiner->next;
        answer_joiner(core, object, joiner);
    }
}

static void settle(struct core *core, struct object *object) {
    const struct queue *queue = object->state;
    for (;;) {
        if (object->lines[PUTTERS] && queue->length < queue->capacity) {
            admit(core, object, queue->capacity);
        } else if (object->lines[LINE_WATCHERS] && next_value(object)) {
            struct message *watcher = unpark_first(object, LINE_WATCHERS);
            reply_value(core, watcher,
                        watcher->code == OPERATION_FETCH ? next_value(object) : NULL);
        } else if (object->lines[TAKERS] && next_value(object)) {
            serve_first_taker(core, object);
        } else {
            break;
        }
    }
    serve_end(core, object);
}

static void queue_close(struct core *core, struct object *object, rchan_status status,
                        const char *error) {
    struct queue *queue = object->state;
    if (queue->closed)
        return;
    queue->closed = status;
    queue->close_error = handle_share(error);
    while (object->lines[PUTTERS])
        reply_closed(core, queue, unpark_first(object, PUTTERS));
    serve_end(core, object);
    WITNESS(core, EVENT_CHANGE, .object = object);
}

/* The table of operations. */

static void on_put(struct core *core, struct object *object, struct message *putter) {
    const struct queue *queue = object->state;
    struct mismatch mismatch;
    if (!putter->value_count)
        refuse(core, putter, "there is nothing to put");
    else if (queue->closed)
        reply_closed(core, queue, putter);
    else if (!pattern_fits(queue->type.letters, putter->values[0], &mismatch))
        reply_failure(core, putter, RCHAN_TYPE,
                      text_format("the channel's type refuses the item: %s", mismatch.reason));
    else
        object_park(object, PUTTERS, putter);
}

static void receive_lease_end(struct core *core, struct object *object, struct message *message) {
    struct queue *queue = object->state;
    struct item *item = find_lease(object, message);
    if (!item) {
        refuse(core, message, LEASE_FINISHED);
        return;
    }
    if (message->code == QUEUE_DONE)
        finish_lease(core, object, item);
    else if (message->code == QUEUE_KEEP)
        end_lease(queue, item, message->numbers[1], queue->items, 1);
    else
        undo_lease(queue, item, queue->items);
    reply_value(core, message, NULL);
}

static void receive_prompt(struct core *core, struct object *object, struct message *message) {
    struct queue *queue = object->state;
    switch (message->code) {
    case OPERATION_ISREADY:
        message->numbers[0] = next_value(object) != NULL;
        break;
    case QUEUE_LEASE_LIMIT:
        queue->lease_limit = message->numbers[0];
        break;
    case QUEUE_CAPACITY:
        queue->capacity = message->numbers[0];
        break;
    case QUEUE_CLOSE:
        queue_close(core, object, message->numbers[0], message->text);
        break;
    default:
        refuse(core, message, "a channel has no such operation");
        return;
    }
    reply_value(core, message, NULL);
}

static void queue_operate(struct core *core, struct object *object, struct message *message) {
    struct queue *queue = object->state;
    if (message->value && is_reading(message)) {
        refuse(core, message, "only a custom channel takes a key");
        return;
    }
    switch (message->code) {
    case OPERATION_PUT:
    case QUEUE_REPLY:
        on_put(core, object, message);
        break;
    case QUEUE_TAKE:
    case QUEUE_LEASE:
        object_park(object, TAKERS, message);
        break;
    case OPERATION_FETCH:
    case OPERATION_WAIT:
        if (message->code == OPERATION_FETCH && !queue->capacity)
            refuse(core, message, "a rendezvous stores no item to fetch; take from it");
        else
            object_park(object, LINE_WATCHERS, message);
        break;
    case QUEUE_JOIN:
    case QUEUE_AWAIT_END:
        object_park(object, JOINERS, message);
        break;
    case QUEUE_DONE:
    case QUEUE_KEEP:
    case QUEUE_RETURN:
        receive_lease_end(core, object, message);
        break;
    case QUEUE_SET_ASIDE:
        show_set_aside(core, queue, message);
        break;
    case QUEUE_BIND:
        bindings_add(core, &queue->bindings, object, queue_close, message);
        break;
    default:
        receive_prompt(core, object, message);
    }
    settle(core, object);
}

static void push_notice(struct core *core, struct queue *queue, const struct peer *peer) {
    char joined[40];
    snprintf(joined, sizeof joined, "worker %d joined", peer->id);
    const char *event = peer->state == PEER_ALIVE ? "joined" : peer->left ? "left" : "died";
    RCHAN_AUTO rchan_value *notice = NULL;
    if (rchan_pack(&notice, event, peer->id, peer->epitaph ? peer->epitaph : joined) ||
        !push(queue, notice))
        core_halt_without_memory(core);
}

static void queue_on_member_change(struct core *core, struct object *object, const struct peer *peer) {
    struct queue *queue = object->state;
    struct item *head = queue->items;
    TABLE_EACH (struct item, item, &queue->leases)
        if (item->holder == peer->id && peer->state == PEER_GONE)
            undo_lease(queue, item, head);
    if (queue->gets_notices && !queue->closed && !is_guest(peer->id))
        push_notice(core, queue, peer);
    settle(core, object);
}

static void *queue_create(const struct message *message) {
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return NULL;
    queue->capacity = message->numbers[0];
    queue->gets_notices = message->numbers[1];
    queue->lease_limit = DEFAULT_LEASE_LIMIT;
    size_t letters = rchan_value_length(message->value);
    if (rchan_value_kind(message->value) == RCHAN_KIND_TEXT && letters <= RCHAN_MAX_ITEMS)
        memcpy(queue->type.letters, rchan_value_bytes(message->value), letters);
    return queue;
}

static void queue_before_free(struct core *core, struct object *object) {
    bindings_abandon(core, &((struct queue *)object->state)->bindings);
}

static void queue_destroy(void *state) {
    struct queue *queue = state;
    TABLE_EACH (struct item, item, &queue->leases)
        undo_lease(queue, item, NULL);
    DL_CONCAT(queue->items, queue->set_aside);
    while (queue->items)
        rchan_release(unwrap(pop(queue)));
    rchan_release(queue->close_error);
    free(queue);
}

__attribute__((constructor)) static void register_queue(void) {
    queue_kind = (struct object_kind){QUEUE_KIND,
                                      queue_create,
                                      queue_operate,
                                      .on_member_change = queue_on_member_change,
                                      .forget = queue_before_free,
                                      .destroy = queue_destroy,
                                      .describe = queue_describe};
    object_kind_register(&queue_kind);
}
