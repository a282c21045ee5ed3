#include "channels/queue_items.h"

#include "channels/reserve.h"
#include "channels/support.h"

/* Items. */

/* Takes ownership of the value. */
static void wrap(struct queue *queue, struct item *item, rchan_value *value) {
    *item = (struct item){.value = value};
    queue->record_bytes += item_bytes(value);
}

/* Frees the item, and gives its value to the caller. */
static rchan_value *unwrap(struct queue *queue, struct item *item) {
    rchan_value *value = item->value;
    queue->record_bytes -= item_bytes(value);
    if (item->history)
        failed_items_forget(&queue->failed, &item->history);
    free(item);
    return value;
}

/* Works as unwrap does, for an item that has been taken or finished. */
static rchan_value *remove_item(struct queue *queue, struct item *item) {
    if (queue->journal)
        journal_note_removal(queue->journal, item->id);
    return unwrap(queue, item);
}

static void free_list(struct queue *queue, struct item *item) {
    for (struct item *next = NULL; item; item = next) {
        next = item->next;
        rchan_release(unwrap(queue, item));
    }
}

bool queue_push(struct queue *queue, const rchan_value *value, bool is_view) {
    bool is_stored = item_buffer_push(&queue->buffer, value, is_view);
    queue->length += is_stored;
    if (queue->journal && is_stored)
        journal_note_push(queue->journal, value, is_view);
    return is_stored;
}

void queue_roll_back(struct queue *queue) {
    if (queue->journal && queue->buffer.count > queue->marked_count)
        journal_note_no_memory(queue->journal);
    queue->length -= queue->buffer.count - queue->marked_count;
    item_buffer_truncate(&queue->buffer, queue->marked_count);
}

static struct item *pop_returned(struct queue *queue) {
    struct item *item = queue->returned;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(queue->returned, item);
    queue->length--;
    if (item->history)
        failed_items_remove(&queue->failed, item->history);
    return item;
}

rchan_value *queue_pop(struct queue *queue) {
    if (queue->returned)
        return remove_item(queue, pop_returned(queue));
    rchan_value *value = item_buffer_pop(&queue->buffer);
    queue->length -= value != NULL;
    if (queue->journal && value)
        journal_note_removal(queue->journal, journal_pop_id(queue->journal));
    return value;
}

/* Removes the buffer's first item, and gives it a `struct item`. Returns NULL when out of memory.
 */
static struct item *pop_buffered(struct queue *queue) {
    struct item *item = malloc(sizeof *item);
    rchan_value *value = item ? item_buffer_pop(&queue->buffer) : NULL;
    if (!value) {
        free(item);
        return NULL;
    }
    queue->length--;
    wrap(queue, item, value);
    if (queue->journal)
        item->id = journal_pop_id(queue->journal);
    return item;
}

static struct item *pop_item(struct queue *queue) {
    return queue->returned ? pop_returned(queue) : pop_buffered(queue);
}

void queue_bring_forward(struct queue *queue, struct item *item) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(queue->returned, item);
    DL_PREPEND(queue->returned, item);
}

/* The failed items that are passed over go to the end of `returned`, so that no later call has to
 * pass over them again. */
bool queue_bring_new_forward(struct queue *queue) {
    if (queue->length == queue->failed.count + queue->buffer.count) {
        if (!queue->returned)
            return true;
        struct item *item = pop_buffered(queue);
        if (!item)
            return false;
        DL_PREPEND(queue->returned, item);
        queue->length++;
    }
    while (is_failed(queue->returned)) {
        struct item *item = queue->returned;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
        DL_DELETE(queue->returned, item);
        DL_APPEND(queue->returned, item);
    }
    return true;
}

bool queue_put_back(struct queue *queue, rchan_value *const *values, size_t count) {
    struct item *items = NULL;
    for (size_t i = 0; i < count; i++) {
        struct item *item = malloc(sizeof *item);
        if (!item) {
            free_list(queue, items);
            return false;
        }
        wrap(queue, item, retained(values[i]));
        DL_APPEND(items, item);
    }
    struct item *item = items;
    for (size_t i = 0; queue->journal && i < count; i++) {
        item = item->prev; /* The first item's `prev` is the last. */
        item->id = journal_note_put_back(queue->journal, item->value);
    }
    DL_CONCAT(items, queue->returned);
    queue->returned = items;
    queue->length += count;
    return true;
}

bool queue_restore_set_aside(struct queue *queue, const rchan_value *value, int attempts) {
    struct item *item = malloc(sizeof *item);
    if (!item)
        return false;
    wrap(queue, item, retained(value));
    item->attempts = attempts;
    DL_APPEND(queue->set_aside, item);
    return true;
}

void queue_move_items(struct queue *to, struct queue *from) {
    ASSERT(queue_is_drained(to) && !to->set_aside && !from->returned);
    item_buffer_clear(&to->buffer);
    to->buffer = from->buffer;
    to->length = from->length;
    to->set_aside = from->set_aside;
    to->record_bytes = from->record_bytes;
    *from = (struct queue){0};
}

void queue_update_reserve(struct queue *queue) {
    size_t bytes = queue->record_bytes + queue->buffer.bytes;
    reserve_change(queue->bytes, bytes);
    queue->bytes = bytes;
}

void queue_free_items(struct queue *queue) {
    while (queue->takers.table)
        queue_remove_process(queue, queue->takers.table->id.process);
    ASSERT(!queue->leases);
    ASSERT(count_items(queue->returned) + queue->buffer.count == queue->length);
    free_list(queue, queue->returned);
    free_list(queue, queue->set_aside);
    item_buffer_clear(&queue->buffer);
}

/* Leases. */

static void note_returned(struct queue *queue, struct item *item) {
    if (item->history)
        failed_items_add(&queue->failed, item->history, item->attempts + 1 >= queue->lease_limit);
}

struct item *queue_find_lease(const struct queue *queue, int64_t number, int process) {
    struct item *first = NULL;
    HASH_FIND_BYHASHVALUE(hh, queue->leases, &number, sizeof number, (unsigned)number, first);
    return first && first->taker->id.process == process ? first : NULL;
}

static struct taker_id taker_id_of(const struct message *request) {
    return (struct taker_id){request->from, (int)queue_fields_of(request).take.slot};
}

struct taker *queue_get_taker(struct queue *queue, const struct message *request) {
    return takers_get(&queue->takers, taker_id_of(request));
}

bool queue_has_lease(const struct queue *queue, const struct message *request) {
    if (request->code == QUEUE_LEASE) {
        const struct taker *taker = takers_find(&queue->takers, taker_id_of(request));
        return taker && taker->leases;
    }
    for (const struct taker *taker = queue->takers.table; taker; taker = taker->hh.next)
        if (taker->id.process == request->from && taker->leases)
            return true;
    return false;
}

struct item *queue_begin_lease(struct queue *queue, const struct message *request) {
    struct taker *taker = queue_get_taker(queue, request);
    struct item *first = taker ? pop_item(queue) : NULL;
    if (!first)
        return NULL;
    ASSERT(!first->taker && !first->followers);
    first->lease_number = ++queue->last_lease_number;
    HASH_ADD_BYHASHVALUE(hh, queue->leases, lease_number, sizeof first->lease_number,
                         (unsigned)first->lease_number, first);
    if (!first->hh.tbl) {
        DL_PREPEND(queue->returned, first);
        note_returned(queue, first);
        queue->length++;
        return NULL;
    }
    first->taker = taker;
    first->attempts++;
    queue->lessee_may_wait |= !taker->leases;
    taker->leases++;
    takers_prune(&queue->takers);
    return first;
}

struct item *queue_extend_lease(struct queue *queue, struct item *first) {
    struct item *item = pop_item(queue);
    if (!item)
        return NULL;
    item->attempts++;
    DL_APPEND(first->followers, item);
    return item;
}

void queue_end_lease(struct queue *queue, struct item *first, size_t finished,
                     struct item *successor, enum attempt attempt) {
    ASSERT(queue->leases && first->taker);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the table's shape. */
    HASH_DELETE(hh, queue->leases, first);
    struct taker *taker = first->taker;
    taker->leases--;
    taker->seen_ms = clock_coarse_ms();
    if (finished)
        takers_note_success(&queue->takers, taker);
    else if (attempt == ONE_ATTEMPT)
        taker->streak++;
    first->taker = NULL;
    first->next = first->followers;
    first->followers = NULL;
    size_t index = 0;
    for (struct item *item = first, *next = NULL; item; item = next, index++) {
        next = item->next;
        ASSERT(item->attempts > 0);
        if (attempt == NO_ATTEMPT)
            item->attempts--;
        if (index < finished) {
            if (item->history)
                history_confirm_failures(item->history, &queue->takers);
            rchan_release(remove_item(queue, item));
        } else if (attempt == LAST_ATTEMPT || item->attempts >= queue->lease_limit) {
            if (item->history)
                failed_items_forget(&queue->failed, &item->history);
            DL_APPEND(queue->set_aside, item);
            if (queue->journal)
                journal_note_set_aside(queue->journal, item->id, item->attempts);
        } else {
            if (attempt == ONE_ATTEMPT)
                history_add(&item->history, item, taker, !index);
            note_returned(queue, item);
            DL_PREPEND_ELEM(queue->returned, successor, item);
            queue->length++;
        }
    }
}

/* The leases are visited oldest first, and each returns just ahead of the same item. So a dead
 * process's items return in the order in which it leased them.
 *
 * The journal is not told of an item that this sets aside, because what killed the process may be
 * about to kill the master too. The next run tries that item again. */
void queue_remove_process(struct queue *queue, int process) {
    size_t leases = 0;
    for (struct taker *taker = queue->takers.table; taker; taker = taker->hh.next) {
        if (taker->id.process == process)
            leases += taker->leases;
    }
    struct item *head = queue->returned;
    struct journal_channel *journal = queue->journal;
    queue->journal = NULL;
    for (struct item *first = queue->leases, *next = NULL; leases; first = next) {
        ASSERT(first);
        next = first->hh.next;
        if (first->taker->id.process == process) {
            queue_return_lease(queue, first, head);
            leases--;
        }
    }
    queue->journal = journal;
    for (struct taker *taker = queue->takers.table, *next = NULL; taker; taker = next) {
        next = taker->hh.next;
        if (taker->id.process == process)
            takers_remove(&queue->takers, taker);
    }
}
