/* The state of an ordinary channel: its items, and the leases on them. Nothing here knows of
 * requests, which queue.c answers. Every call but queue_free_items needs the core's lock held.
 *
 * An item is always in exactly one place, and moves like this:
 *
 *     its putter's request -> queued -> the reply to a take
 *                             queued -> leased -> finished, and freed
 *                                       leased -> queued again, at the head
 *                                       leased -> set aside, if given up or unfinished too often
 *
 * An item that has never been leased is an entry of an item buffer. It gets a `struct item`
 * when it is leased or put back. The queue is the list of such items, followed by the buffer.
 *
 * If the channel is journaled, these calls tell the journal of each item that comes, goes or is set
 * aside. */
#pragma once

#include "channels/failed_items.h"
#include "channels/item_buffer.h"
#include "channels/journal/changes.h"
#include "channels/pipeline_counts.h"
#include "channels/queue.h"

struct item {
    struct item *prev, *next;
    rchan_value *value;
    int64_t id;                   /* in the journal, or 0 */
    int attempts;                 /* how many leases count against it, including the present one */
    struct item_history *history; /* NULL until a lease on it has failed */

    /* The first item of a lease stands for the whole lease. These are used only in that item. */
    struct taker *taker;
    int64_t lease_number;
    struct item *followers; /* the lease's other items */
    UT_hash_handle hh;
};

struct queue {
    size_t capacity;
    size_t length; /* of the next two together; it passes the capacity if leases return to a full
                      queue */
    struct item *returned;
    struct item_buffer buffer;
    size_t marked_count; /* of the buffer, at the last queue_mark */
    struct item *set_aside;
    struct item *leases; /* a hash table of first items, by lease_number, its own hash */
    int64_t last_lease_number, lease_limit;
    struct takers takers;
    struct failed_items failed; /* those of `returned` */
    bool lessee_may_wait;       /* a parked taker or reader may have a lease */
    bool holds_back;            /* retries.c keeps the items from the takers that are parked */
    size_t bytes;               /* what its items count against the memory reserve */
    size_t record_bytes;        /* the part of that for the items that have a `struct item` */
    struct pipeline_counts pipelines;
    struct pattern type;
    bool gets_notices; /* it was made by rchan_notices */
    struct close_state closed;
    struct binding *bindings;
    struct journal_channel *journal; /* NULL unless the channel is journaled */
    struct object *next_changed;     /* in queue.c's list of the channels that must be served */
    bool has_changed;
};

/* Items. */

/* An estimate of the memory that an item takes with a `struct item`, and with malloc's records. */
static inline size_t item_bytes(const rchan_value *value) {
    return value_measure(value).footprint + 2 * sizeof(struct item);
}

static inline size_t count_items(const struct item *item) {
    size_t count = 0;
    for (; item; item = item->next)
        count++;
    return count;
}

static inline bool is_failed(const struct item *item) {
    return item->history && item->history->group;
}

static inline bool queue_is_drained(const struct queue *queue) {
    return !queue->length && !queue->leases;
}

/* Returns the first item, which may be `view`. The queue must not be empty. */
static inline const rchan_value *queue_front(const struct queue *queue, rchan_value *view) {
    return queue->returned ? queue->returned->value : item_buffer_front(&queue->buffer, view);
}

/* Returns why the channel cannot store a value or a view, or RCHAN_OK. Pass the status and *why to
 * fail_refused. */
static inline rchan_status queue_check_item(const struct queue *queue, const rchan_value *value,
                                            struct mismatch *why) {
    if (!pattern_fits(queue->type.letters, value, why))
        return RCHAN_TYPE;
    return queue->journal ? journal_check_item(queue->journal, value, why) : RCHAN_OK;
}

static inline void fail_refused(struct core *core, struct message *request, rchan_status status,
                                const struct mismatch *why) {
    owner_fail(core, request, status, status == RCHAN_TYPE ? WRONG_TYPE : "%s", why->reason);
}

/* Returns whether the channel's journal has stopped, so that no operation on it may succeed. */
static inline bool queue_has_stopped(const struct queue *queue) {
    return queue->journal && queue->journal->journal->failure;
}

static inline void fail_stopped(struct core *core, const struct queue *queue,
                                struct message *request) {
    request->raw = (struct raw_fields){0};
    owner_fail(core, request, RCHAN_IO, "%s", queue->journal->journal->failure);
}

/* Adds a value or a view to the tail. Returns false when out of memory. */
bool queue_push(struct queue *queue, const rchan_value *value, bool is_view);

/* queue_roll_back removes the items that were pushed since queue_mark. No item may leave the queue
 * in between. */
static inline void queue_mark(struct queue *queue) { queue->marked_count = queue->buffer.count; }
void queue_roll_back(struct queue *queue);

/* Removes the first item. When out of memory it returns NULL, and leaves the item queued. */
rchan_value *queue_pop(struct queue *queue);

/* Adds values to the head in order, even if the queue is full or closed. When out of memory it adds
 * none, and returns false. */
bool queue_put_back(struct queue *queue, rchan_value *const *values, size_t count);

/* Adds an item that an earlier run set aside. Returns false when out of memory. */
bool queue_restore_set_aside(struct queue *queue, const rchan_value *value, int attempts);

/* Moves the items that were pushed or restored to a queue that has no items. */
void queue_move_items(struct queue *to, struct queue *from);

/* Moves one of `returned` to the head. */
void queue_bring_forward(struct queue *queue, struct item *item);

/* Moves the first item that is not a failed one to the head. There must be such an item. Returns
 * false when out of memory. */
bool queue_bring_new_forward(struct queue *queue);

/* Tells the memory reserve of any change in the size of the items. */
void queue_update_reserve(struct queue *queue);

/* Frees every item, whether it is queued, leased or set aside. */
void queue_free_items(struct queue *queue);

/* Leases. A lease is passed as its first item. */

/* Returns the lease with that number if that process has it, and otherwise NULL. */
struct item *queue_find_lease(const struct queue *queue, int64_t number, int process);

/* Returns whether the sender of a request has a lease: for a QUEUE_LEASE in the same slot, and for
 * any other request in any slot. */
bool queue_has_lease(const struct queue *queue, const struct message *request);

/* Finds or adds the taker that sent a QUEUE_LEASE. Returns NULL when out of memory. */
struct taker *queue_get_taker(struct queue *queue, const struct message *request);

/* These move the queue's first item into a new lease, or to the end of a lease, and return that
 * item. When out of memory they return NULL, and leave it queued. */
struct item *queue_begin_lease(struct queue *queue, const struct message *request);
struct item *queue_extend_lease(struct queue *queue, struct item *first);

/* How a lease counts towards the limit of the items that it leaves unfinished. */
enum attempt { NO_ATTEMPT, ONE_ATTEMPT, LAST_ATTEMPT };

/* Ends a lease, and frees its first `finished` items. The others return to the queue just ahead of
 * `successor`, which is one of `returned` or NULL, even if the queue is full or closed. An item
 * that has had its last attempt is set aside instead. The taker has a success if any item is
 * finished, and otherwise a failure if `attempt` is ONE_ATTEMPT. */
void queue_end_lease(struct queue *queue, struct item *first, size_t finished,
                     struct item *successor, enum attempt attempt);

static inline void queue_return_lease(struct queue *queue, struct item *first,
                                      struct item *successor) {
    queue_end_lease(queue, first, 0, successor, ONE_ATTEMPT);
}

/* Returns the leases of a process that has gone, and forgets its takers. */
void queue_remove_process(struct queue *queue, int process);

/* queue_describe.c has this `describe` callback of the kind. */
void queue_describe(const struct object *object, struct json_t *json, bool is_brief);
