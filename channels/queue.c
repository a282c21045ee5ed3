/* The owner's side of an ordinary channel: a first-in, first-out queue with leases.
 *
 * Every function here but queue_destroy runs under the core's lock, for local and remote callers
 * alike, and none waits. A request goes through three steps:
 *
 * 1. queue_operate answers it at once if it can never have to wait. Otherwise it parks the request
 *    in one of five wait queues, even if it could be answered now, so that requests keep their
 *    order.
 * 2. serve_waiters answers every parked request that can proceed. It runs after each operation, and
 *    after each join or death, so no request waits that could be answered.
 * 3. A request that is still parked is answered by a later serve_waiters. The core removes it if it
 *    times out or its sender dies.
 *
 * An item is always in exactly one place, and moves like this:
 *
 *     its putter's request -> queued -> the reply to a take
 *                             queued -> leased -> finished, and freed
 *                                       leased -> queued again, at the head
 *                                       leased -> set aside, if given up or unfinished too often
 *
 * A rendezvous has a capacity of 0. Its item stays in the putter's request until a taker is
 * waiting, and then passes through the queue within one serve_waiters.
 *
 * A close fails the waiting putters at once. The takers get the remaining items first, and are told
 * of the close only when no lease could bring an item back. A taker that has a lease of its own is
 * told as soon as the queue is empty, since it would otherwise wait for itself. */
#include "channels/queue.h"

#include "channels/binding.h"
#include "channels/reserve.h"
#include "channels/support.h"

#include <jansson.h>
#include <sys/param.h>

/* The wait queues. A reader waits for an item without taking it: it is a fetch or a wait. A joiner
 * waits until the queue is drained, and an end waiter until it is closed as well. */
enum { PUTTERS, TAKERS, READERS, JOINERS, END_WAITERS };

enum { DEFAULT_LEASE_LIMIT = 3, MAX_LEASE_BYTES = 1 << 20 };

/* Limits on what error messages and descriptions show. */
enum { MAX_NAMED_ITEMS = 16, NAME_BYTES = 120, MAX_SHOWN_ENTRIES = 8, PREVIEW_BYTES = 80 };

/* A process that has had a lease, and is still alive. */
struct lessee {
    int process;
    size_t leases;
    UT_hash_handle hh;
};

struct item {
    struct item *prev, *next;
    rchan_value *value;
    size_t bytes; /* from item_bytes */
    int attempts; /* how many leases count against it, including the present one */

    /* The first item of a lease stands for the whole lease. These are used only in that item. */
    struct lessee *taker;
    int64_t lease_number;
    struct item *followers; /* the lease's other items */
    UT_hash_handle hh;
};

struct queue {
    size_t capacity;
    size_t length; /* of `items`; it passes the capacity if leases return to a full queue */
    struct item *items, *set_aside;
    struct item *leases; /* a hash table of first items, by lease_number */
    int64_t last_lease_number, lease_limit;
    struct lessee *lessees; /* a hash table, by process */
    bool lessee_may_wait;   /* a parked taker or reader may be from a process that has a lease */
    size_t bytes;           /* what its items count against the memory reserve */
    struct pattern type;
    bool gets_notices; /* it was made by rchan_notices */
    struct close_state closed;
    struct binding *bindings;
};

static struct object_kind queue_kind;

static void serve_end(struct core *core, struct object *object);

static struct message *unpark_first(struct object *object, int wait_queue) {
    return object_unpark(object, wait_queue, object->wait_queues[wait_queue]);
}

/* Items. */

/* An estimate of the memory that a stored item takes, with its records and malloc's own. */
static size_t item_bytes(const rchan_value *value) {
    return value_measure(value).footprint + 2 * sizeof(struct item);
}

/* Returns false when out of memory. */
static bool push(struct queue *queue, const rchan_value *value) {
    struct item *item = malloc(sizeof *item);
    if (!item)
        return false;
    *item = (struct item){.value = retained(value), item_bytes(value)};
    DL_APPEND(queue->items, item);
    queue->length++;
    queue->bytes += item->bytes;
    reserve_add(item->bytes);
    return true;
}

static struct item *pop(struct queue *queue) {
    struct item *item = queue->items;
    ASSERT(item && queue->length > 0);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(queue->items, item);
    queue->length--;
    return item;
}

/* Frees the item, and gives its value to the caller. */
static rchan_value *unwrap(struct queue *queue, struct item *item) {
    rchan_value *value = item->value;
    queue->bytes -= item->bytes;
    reserve_remove(item->bytes);
    free(item);
    return value;
}

static size_t count_items(const struct item *item) {
    size_t count = 0;
    for (; item; item = item->next)
        count++;
    return count;
}

/* Returns the value that a take would get, or NULL. In a rendezvous that is the first putter's. */
static const rchan_value *next_value(const struct object *object) {
    const struct queue *queue = object->state;
    if (queue->items)
        return queue->items->value;
    const struct message *putter = object->wait_queues[PUTTERS];
    return putter ? putter->values[0] : NULL;
}

static bool is_drained(const struct queue *queue) { return !queue->items && !queue->leases; }

/* Checks what must hold between any two requests. Each check takes constant time. */
static void assert_invariants(const struct object *object) {
    const struct queue *queue = object->state;
    struct message *const *waiting = object->wait_queues;
    ASSERT((queue->length == 0) == !queue->items);
    ASSERT((queue->length == 1) == (queue->items && !queue->items->next));
    ASSERT(HASH_COUNT(queue->leases) <= queue->last_lease_number);
    ASSERT(!waiting[PUTTERS] || queue->length >= queue->capacity);
    ASSERT(!waiting[PUTTERS] || !queue->closed.status);
    ASSERT(!waiting[TAKERS] || !next_value(object));
    ASSERT(!waiting[READERS] || !next_value(object));
    if (queue->closed.status && is_drained(queue))
        ASSERT(!waiting[TAKERS] && !waiting[READERS] && !waiting[JOINERS] && !waiting[END_WAITERS]);
}

/* Leases. */

/* Returns the first item of the lease that a request names. Returns NULL unless `object` is a queue
 * and the request's sender has that lease on it. */
static struct item *find_lease(struct object *object, const struct message *request) {
    if (object->kind != &queue_kind)
        return NULL;
    const struct queue *queue = object->state;
    int64_t number = queue_fields_of(request).lease.number;
    struct item *first = NULL;
    HASH_FIND(hh, queue->leases, &number, sizeof number, first);
    return first && first->taker->process == request->from ? first : NULL;
}

static struct lessee *find_lessee(const struct queue *queue, int process) {
    struct lessee *lessee = NULL;
    HASH_FIND(hh, queue->lessees, &process, sizeof process, lessee);
    return lessee;
}

/* Like find_lessee, but adds the process if it is missing. Returns NULL when out of memory. */
static struct lessee *get_lessee(struct queue *queue, int process) {
    struct lessee *lessee = find_lessee(queue, process);
    if (lessee)
        return lessee;
    lessee = calloc(1, sizeof *lessee);
    if (!lessee)
        return NULL;
    lessee->process = process;
    HASH_ADD(hh, queue->lessees, process, sizeof process, lessee);
    if (lessee->hh.tbl) /* uthash leaves it NULL when it runs out of memory */
        return lessee;
    free(lessee);
    return NULL;
}

static bool has_lease(const struct queue *queue, int process) {
    const struct lessee *lessee = find_lessee(queue, process);
    return lessee && lessee->leases;
}

/* How a lease counts towards the limit of the items that it leaves unfinished. */
enum attempt { NO_ATTEMPT, ONE_ATTEMPT, LAST_ATTEMPT };

/* Ends a lease, and frees its first `finished` items. The others return to the queue just ahead of
 * `successor`, even if the queue is full or closed. An item that has had its last attempt is set
 * aside instead. */
static void end_lease(struct queue *queue, struct item *first, size_t finished,
                      struct item *successor, enum attempt attempt) {
    ASSERT(queue->leases && first->taker);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the table's shape. */
    HASH_DELETE(hh, queue->leases, first);
    first->taker->leases--;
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
            rchan_release(unwrap(queue, item));
        } else if (attempt == LAST_ATTEMPT || item->attempts >= queue->lease_limit) {
            DL_APPEND(queue->set_aside, item);
        } else {
            DL_PREPEND_ELEM(queue->items, successor, item);
            queue->length++;
        }
    }
}

static void return_lease(struct queue *queue, struct item *first, struct item *successor) {
    end_lease(queue, first, 0, successor, ONE_ATTEMPT);
}

/* `object` need not be the one whose operation is running, so this serves and traces it itself. */
static void finish_lease(struct core *core, struct object *object, struct item *first) {
    end_lease(object->state, first, SIZE_MAX, NULL, ONE_ATTEMPT);
    serve_end(core, object);
    owner_changed(core, object);
}

/* Fails a request with an error that names the items that were set aside. If `earlier_error` is not
 * NULL, the message starts with it. */
static void fail_set_aside(struct core *core, const struct queue *queue, struct message *request,
                           rchan_status status, const char *earlier_error) {
    char names[MAX_NAMED_ITEMS * (NAME_BYTES + 2)] = "";
    size_t count = 0;
    int attempts = queue->set_aside->attempts;
    bool attempts_differ = false;
    for (const struct item *item = queue->set_aside; item; item = item->next, count++) {
        attempts_differ |= item->attempts != attempts;
        attempts = MAX(attempts, item->attempts);
        if (count >= MAX_NAMED_ITEMS)
            continue;
        char *end = stpcpy(names + strlen(names), count ? ", " : "");
        value_describe(item->value, end, NAME_BYTES);
    }
    owner_fail(core, request, status, "%s%s%zu %s set aside after %s%d unfinished %s: %s%s",
               earlier_error ? earlier_error : "", earlier_error ? "; and then " : "", count,
               count == 1 ? "item was" : "items were", attempts_differ ? "up to " : "", attempts,
               attempts == 1 ? "lease" : "leases", names, count > MAX_NAMED_ITEMS ? ", ..." : "");
}

/* Serving putters. */

/* Returns the channel whose lease a QUEUE_REPLY finishes, or NULL. It has the same owner as the
 * channel that takes the result, which is what lets the two steps happen as one. */
static struct object *find_jobs(struct core *core, const struct message *putter) {
    union queue_fields fields = queue_fields_of(putter);
    return object_find_created(core, (struct object_id){putter->object.owner,
                                                        (int32_t)fields.lease.jobs_creator,
                                                        fields.lease.jobs_sequence});
}

/* Stores a putter's values until the queue has `max_length` items, a value has the wrong type, or
 * memory runs out. Returns how many it stored. on_put has checked the type of the first. */
static size_t store_values(struct queue *queue, const struct message *putter, size_t max_length) {
    struct mismatch mismatch;
    size_t stored = 0;
    for (; stored < putter->value_count && queue->length < max_length; stored++) {
        const rchan_value *value = putter->values[stored];
        if (stored && !pattern_fits(queue->type.letters, value, &mismatch))
            break;
        if (!push(queue, value))
            break;
    }
    return stored;
}

static void serve_first_putter(struct core *core, struct object *object, size_t max_length) {
    struct queue *queue = object->state;
    ASSERT(queue->length < max_length && !queue->closed.status);
    struct message *putter = unpark_first(object, PUTTERS);
    struct object *jobs = putter->code == QUEUE_REPLY ? find_jobs(core, putter) : NULL;
    struct item *job = jobs ? find_lease(jobs, putter) : NULL;
    if (putter->code == QUEUE_REPLY && !job) {
        owner_fail(core, putter, RCHAN_INVALID, LEASE_FINISHED);
        return;
    }
    bool may_store =
        object->wait_queues[TAKERS] || reserve_allows(item_bytes(putter->values[0]), job);
    size_t stored = may_store ? store_values(queue, putter, max_length) : 0;
    if (!stored) {
        owner_fail(core, putter, RCHAN_NO_MEMORY,
                   "process %d, which owns the channel, is out of memory for more items; "
                   "what it has stored is kept",
                   putter->object.owner);
        return;
    }
    if (job)
        finish_lease(core, jobs, job);
    putter->put.stored = (int64_t)stored;
    reply_value(core, putter, NULL);
}

/* Serving takers. */

/* Returns how many items a taker gets: as many as it asked for, as far as they fit in `max_bytes`
 * and in one message, and always at least one. */
static size_t batch_length(const struct queue *queue, const struct message *taker,
                           size_t max_bytes) {
    size_t wanted = queue_fields_of(taker).take.max_items;
    if (wanted <= 1)
        return 1;
    size_t count = 0;
    size_t bytes = 0;
    size_t table_bytes = 0;
    for (const struct item *item = queue->items; item && count < wanted;
         item = item->next, count++) {
        bytes += item->value->size;
        table_bytes += value_measure(item->value).table_bytes;
        if (bytes > max_bytes || table_bytes > VALUE_MAX_TABLE_BYTES)
            break;
    }
    return count ? count : 1;
}

static void answer_take(struct core *core, struct queue *queue, struct message *taker) {
    size_t count = batch_length(queue, taker, SIZE_MAX);
    if (!owner_begin_reply(core, taker, count))
        return;
    for (size_t i = 0; i < count; i++)
        taker->values[i] = unwrap(queue, pop(queue));
    reply_as_is(core, taker, RCHAN_OK);
}

static void grant_lease(struct core *core, struct queue *queue, struct message *taker) {
    struct item *first = queue->items;
    ASSERT(!first->taker && !first->followers);
    size_t count = batch_length(queue, taker, MAX_LEASE_BYTES);
    if (!owner_begin_reply(core, taker, count))
        return;
    struct lessee *lessee = get_lessee(queue, taker->from);
    first->lease_number = ++queue->last_lease_number;
    if (lessee)
        HASH_ADD(hh, queue->leases, lease_number, sizeof first->lease_number, first);
    if (!lessee || !first->hh.tbl) {
        owner_fail(core, taker, RCHAN_NO_MEMORY, NULL);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        struct item *item = pop(queue);
        item->attempts++;
        taker->values[i] = retained(item->value);
        if (item != first)
            DL_APPEND(first->followers, item);
    }
    first->taker = lessee;
    queue->lessee_may_wait |= !lessee->leases;
    lessee->leases++;
    taker->raw = (union queue_fields){.grant = {first->lease_number, first->attempts}}.raw;
    reply_as_is(core, taker, RCHAN_OK);
}

/* In a rendezvous this only moves the putter's item into the queue, and the next call answers the
 * taker. */
static void serve_first_taker(struct core *core, struct object *object) {
    struct queue *queue = object->state;
    const struct message *taker = object->wait_queues[TAKERS];
    struct mismatch mismatch;
    if (!pattern_fits(taker->text, next_value(object), &mismatch))
        owner_fail(core, unpark_first(object, TAKERS), RCHAN_TYPE,
                   "%s; the item stays in the channel", mismatch.reason);
    else if (!queue->items)
        serve_first_putter(core, object, 1);
    else if (taker->code == QUEUE_LEASE)
        grant_lease(core, queue, unpark_first(object, TAKERS));
    else
        answer_take(core, queue, unpark_first(object, TAKERS));
}

/* Serving the requests that wait when the channel ends. */

/* Fails a request on a channel that is closed and drained. Items that were set aside turn a clean
 * close into a failure. */
static void fail_ended(struct core *core, const struct queue *queue, struct message *request) {
    struct close_state closed = queue->closed;
    if (queue->set_aside && closed.status == RCHAN_CLOSED)
        fail_set_aside(core, queue, request, RCHAN_FAILED, NULL);
    else if (queue->set_aside && closed.error)
        fail_set_aside(core, queue, request, closed.status, closed.error);
    else
        fail_closed(core, request, closed);
}

/* Tells the takers or the readers of a closed and empty channel that it has ended. While there is a
 * lease its item may return, so they go on waiting. The exception is a process that has a lease
 * itself, which would otherwise wait for itself. */
static void end_wait_queue(struct core *core, struct object *object, int wait_queue) {
    const struct queue *queue = object->state;
    for (struct message *request = object->wait_queues[wait_queue], *next = NULL; request;
         request = next) {
        next = request->next;
        if (!queue->leases)
            fail_ended(core, queue, object_unpark(object, wait_queue, request));
        else if (has_lease(queue, request->from))
            fail_closed(core, object_unpark(object, wait_queue, request), queue->closed);
    }
}

/* The channel is drained, or has been closed with a failure. */
static void serve_joiner(struct core *core, const struct queue *queue, struct message *joiner) {
    if (!is_drained(queue))
        fail_closed(core, joiner, queue->closed);
    else if (queue->set_aside)
        fail_set_aside(core, queue, joiner, RCHAN_FAILED, NULL);
    else
        reply_value(core, joiner, NULL);
}

/* Answers the parked requests that can proceed because the channel is closed or drained. It runs
 * after each operation, so it visits the requests only if some of them may get an answer. */
static void serve_end(struct core *core, struct object *object) {
    struct queue *queue = object->state;
    if (queue->closed.status && !queue->items && (!queue->leases || queue->lessee_may_wait)) {
        end_wait_queue(core, object, READERS);
        end_wait_queue(core, object, TAKERS);
        queue->lessee_may_wait = false;
    }
    bool has_failed = queue->closed.status && queue->closed.status != RCHAN_CLOSED;
    while (object->wait_queues[JOINERS] && (is_drained(queue) || has_failed))
        serve_joiner(core, queue, unpark_first(object, JOINERS));
    while (object->wait_queues[END_WAITERS] && is_drained(queue) && queue->closed.status)
        fail_ended(core, queue, unpark_first(object, END_WAITERS));
}

/* Readers come before takers, so that each reader sees an item before it is taken away. */
static void serve_waiters(struct core *core, struct object *object) {
    const struct queue *queue = object->state;
    for (;;) {
        if (object->wait_queues[PUTTERS] && queue->length < queue->capacity) {
            serve_first_putter(core, object, queue->capacity);
        } else if (object->wait_queues[READERS] && next_value(object)) {
            struct message *reader = unpark_first(object, READERS);
            reply_value(core, reader, reader->code == OPERATION_FETCH ? next_value(object) : NULL);
        } else if (object->wait_queues[TAKERS] && next_value(object)) {
            serve_first_taker(core, object);
        } else {
            break;
        }
    }
    serve_end(core, object);
}

/* The operations. */

/* A binding calls this too, outside any operation, so it serves and traces the channel itself. */
static void queue_close(struct core *core, struct object *object, rchan_status status,
                        const char *error) {
    struct queue *queue = object->state;
    if (!record_close(&queue->closed, status, error))
        return;
    queue->lessee_may_wait = true;
    while (object->wait_queues[PUTTERS])
        fail_closed(core, unpark_first(object, PUTTERS), queue->closed);
    serve_end(core, object);
    assert_invariants(object);
    owner_changed(core, object);
}

static void on_put(struct core *core, struct object *object, struct message *putter) {
    const struct queue *queue = object->state;
    struct mismatch mismatch;
    if (!putter->value_count)
        owner_fail(core, putter, RCHAN_INVALID, "there is nothing to put");
    else if (queue->closed.status)
        fail_closed(core, putter, queue->closed);
    else if (!pattern_fits(queue->type.letters, putter->values[0], &mismatch))
        owner_fail(core, putter, RCHAN_TYPE, "the channel's type refuses the item: %s",
                   mismatch.reason);
    else
        object_park(object, PUTTERS, putter);
}

/* Parks a taker or a reader, unless end_wait_queue would only fail it again. */
static void await_item(struct core *core, struct object *object, int wait_queue,
                       struct message *request) {
    const struct queue *queue = object->state;
    if (queue->closed.status && !queue->items && has_lease(queue, request->from))
        fail_closed(core, request, queue->closed);
    else
        object_park(object, wait_queue, request);
}

/* The items go to the head in order, even if the queue is full or closed. Either all go or none. */
static void on_put_back(struct core *core, struct queue *queue, struct message *request) {
    struct queue returned = {0};
    struct mismatch mismatch;
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < request->value_count; i++) {
        if (!pattern_fits(queue->type.letters, request->values[i], &mismatch))
            status = RCHAN_TYPE;
        else if (!push(&returned, request->values[i]))
            status = RCHAN_NO_MEMORY;
    }
    if (status) {
        while (returned.items)
            rchan_release(unwrap(&returned, pop(&returned)));
        owner_fail(core, request, status, status == RCHAN_TYPE ? "%s" : NULL, mismatch.reason);
        return;
    }
    DL_CONCAT(returned.items, queue->items);
    queue->items = returned.items;
    queue->length += returned.length;
    queue->bytes += returned.bytes;
    reply_value(core, request, NULL);
}

static void on_read(struct core *core, struct object *object, struct message *reader) {
    const struct queue *queue = object->state;
    if (reader->code == OPERATION_FETCH && !queue->capacity)
        owner_fail(core, reader, RCHAN_INVALID,
                   "a rendezvous stores no item to fetch; take from it");
    else
        await_item(core, object, READERS, reader);
}

static void on_lease_end(struct core *core, struct object *object, struct message *request) {
    struct queue *queue = object->state;
    struct item *first = find_lease(object, request);
    if (!first) {
        owner_fail(core, request, RCHAN_INVALID, LEASE_FINISHED);
        return;
    }
    if (request->code == QUEUE_DONE)
        finish_lease(core, object, first);
    else if (request->code == QUEUE_KEEP)
        end_lease(queue, first, queue_fields_of(request).keep.count, queue->items, NO_ATTEMPT);
    else if (request->code == QUEUE_GIVE_UP)
        end_lease(queue, first, 0, NULL, LAST_ATTEMPT);
    else if (queue_fields_of(request).grant.attempt) /* The taker had no memory for the items. */
        end_lease(queue, first, 0, queue->items, NO_ATTEMPT);
    else
        return_lease(queue, first, queue->items);
    reply_value(core, request, NULL);
}

static void on_set_aside(struct core *core, const struct queue *queue, struct message *request) {
    if (!owner_begin_reply(core, request, count_items(queue->set_aside)))
        return;
    size_t i = 0;
    for (const struct item *item = queue->set_aside; item; item = item->next)
        request->values[i++] = retained(item->value);
    reply_as_is(core, request, RCHAN_OK);
}

static void queue_operate(struct core *core, struct object *object, struct message *request) {
    struct queue *queue = object->state;
    if (request->value && can_have_key(request)) {
        owner_fail(core, request, RCHAN_INVALID, "only a custom channel takes a key");
        return;
    }
    switch (request->code) {
    case OPERATION_PUT:
    case QUEUE_REPLY:
        on_put(core, object, request);
        break;
    case QUEUE_TAKE:
    case QUEUE_LEASE:
        await_item(core, object, TAKERS, request);
        break;
    case OPERATION_FETCH:
    case OPERATION_WAIT:
        on_read(core, object, request);
        break;
    case QUEUE_JOIN:
    case QUEUE_AWAIT_END:
        object_park(object, request->code == QUEUE_JOIN ? JOINERS : END_WAITERS, request);
        break;
    case QUEUE_DONE:
    case QUEUE_KEEP:
    case QUEUE_GIVE_UP:
    case QUEUE_RETURN:
        on_lease_end(core, object, request);
        break;
    case QUEUE_PUT_BACK:
        on_put_back(core, queue, request);
        break;
    case QUEUE_SET_ASIDE:
        on_set_aside(core, queue, request);
        break;
    case QUEUE_BIND:
        bindings_add(core, &queue->bindings, object, queue_close, request);
        break;
    case OPERATION_ISREADY:
        request->readiness.is_ready = next_value(object) != NULL;
        reply_value(core, request, NULL);
        break;
    case QUEUE_LEASE_LIMIT:
        queue->lease_limit = queue_fields_of(request).lease_limit.attempts;
        reply_value(core, request, NULL);
        break;
    case QUEUE_CAPACITY:
        queue->capacity = queue_fields_of(request).resize.capacity;
        reply_value(core, request, NULL);
        break;
    case QUEUE_CLOSE:
        queue_close(core, object, queue_fields_of(request).close.status, request->text);
        reply_value(core, request, NULL);
        break;
    default:
        owner_fail(core, request, RCHAN_INVALID, "a channel has no such operation");
    }
    serve_waiters(core, object);
    assert_invariants(object);
}

/* Joins and deaths. */

static void push_notice(struct core *core, struct queue *queue, int id,
                        struct member_status member) {
    char joined[40];
    snprintf(joined, sizeof joined, "worker %d joined", id);
    const char *event = member.state == MEMBER_ALIVE ? "joined" : member.has_left ? "left" : "died";
    RCHAN_AUTO rchan_value *notice = NULL;
    rchan_status status =
        rchan_pack(&notice, event, id, member.exit_reason ? member.exit_reason : joined);
    if (status || !push(queue, notice))
        owner_out_of_memory(core);
}

/* The leases are visited oldest first, and each returns just ahead of the same item. So a dead
 * process's items return in the order in which it leased them. */
static void remove_lessee(struct queue *queue, struct lessee *lessee) {
    struct item *head = queue->items;
    for (struct item *first = queue->leases, *next = NULL; lessee->leases; first = next) {
        ASSERT(first);
        next = first->hh.next;
        if (first->taker == lessee)
            return_lease(queue, first, head);
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the table's shape. */
    HASH_DELETE(hh, queue->lessees, lessee);
    free(lessee);
}

static void queue_on_member_change(struct core *core, struct object *object, int id) {
    struct queue *queue = object->state;
    struct member_status member = owner_member(core, id);
    struct lessee *lessee = find_lessee(queue, id);
    if (lessee && member.state == MEMBER_GONE)
        remove_lessee(queue, lessee);
    if (queue->gets_notices && !queue->closed.status && !is_guest(id))
        push_notice(core, queue, id, member);
    serve_waiters(core, object); /* a returned item or a notice may have a taker */
    assert_invariants(object);
}

/* Descriptions, for `rchan status` and for traces. Their keys are part of the trace format. */

static json_t *describe_item(const struct item *item) {
    char preview[PREVIEW_BYTES];
    value_describe(item->value, preview, sizeof preview);
    return json_string(preview);
}

static json_t *describe_leases(const struct queue *queue, size_t limit) {
    json_t *leases = json_array();
    for (const struct item *first = queue->leases; first && json_array_size(leases) < limit;
         first = first->hh.next)
        json_array_append_new(leases,
                              json_pack("{si si so}", "process", first->taker->process, "attempt",
                                        first->attempts, "item", describe_item(first)));
    return leases;
}

static size_t list_footprint(const struct item *item) {
    size_t bytes = 0;
    for (; item; item = item->next)
        bytes += value_measure(item->value).footprint;
    return bytes;
}

static void queue_describe(const struct object *object, json_t *json, bool is_brief) {
    const struct queue *queue = object->state;
    json_t *items = json_array();
    for (const struct item *item = queue->items; item && json_array_size(items) < MAX_SHOWN_ENTRIES;
         item = item->next)
        json_array_append_new(items, describe_item(item));
    bool is_bounded = queue->capacity < INT64_MAX;
    json_object_set_new(json, "length", json_integer((json_int_t)queue->length));
    json_object_set_new(json, "capacity",
                        is_bounded ? json_integer((json_int_t)queue->capacity) : json_null());
    json_object_set_new(json, "items", items);
    json_object_set_new(json, "leases",
                        describe_leases(queue, is_brief ? MAX_SHOWN_ENTRIES : SIZE_MAX));
    json_object_set_new(json, "closed", json_boolean(queue->closed.status));
    json_object_set_new(json, "error", text_to_json(queue->closed.error));
    if (is_brief)
        return;
    size_t bytes = list_footprint(queue->items) + list_footprint(queue->set_aside);
    for (const struct item *first = queue->leases; first; first = first->hh.next)
        bytes += value_measure(first->value).footprint + list_footprint(first->followers);
    json_object_set_new(json, "bytes", json_integer((json_int_t)bytes));
    json_object_set_new(json, "set_aside", json_integer((json_int_t)count_items(queue->set_aside)));
}

/* Creation and destruction. */

static void *queue_create(const struct message *request) {
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return NULL;
    queue->capacity = queue_fields_of(request).create.capacity;
    queue->gets_notices = queue_fields_of(request).create.gets_notices;
    queue->lease_limit = DEFAULT_LEASE_LIMIT;
    size_t letters = rchan_value_length(request->value);
    if (rchan_value_kind(request->value) == RCHAN_KIND_TEXT && letters <= RCHAN_MAX_ITEMS)
        memcpy(queue->type.letters, rchan_value_bytes(request->value), letters);
    return queue;
}

static void queue_before_free(struct core *core, struct object *object) {
    struct queue *queue = object->state;
    reserve_remove(queue->bytes);
    bindings_abandon(core, &queue->bindings);
}

/* Returns how many items it freed. */
static size_t free_items(struct item *item) {
    size_t count = 0;
    for (struct item *next = NULL; item; item = next, count++) {
        next = item->next;
        rchan_release(item->value);
        free(item);
    }
    return count;
}

static void queue_destroy(void *state) {
    struct queue *queue = state;
    while (queue->leases)
        return_lease(queue, queue->leases, NULL);
    while (queue->lessees)
        remove_lessee(queue, queue->lessees);
    size_t freed = free_items(queue->items);
    ASSERT(freed == queue->length);
    free_items(queue->set_aside);
    rchan_release(queue->closed.error);
    free(queue);
}

__attribute__((constructor)) static void register_queue(void) {
    static const char *const names[MAX_OPERATION_CODES] = {
        [QUEUE_TAKE] = "take",           [QUEUE_LEASE] = "lease",
        [QUEUE_DONE] = "done",           [QUEUE_RETURN] = "return",
        [QUEUE_REPLY] = "reply",         [QUEUE_LEASE_LIMIT] = "lease_limit",
        [QUEUE_JOIN] = "join",           [QUEUE_CLOSE] = "close",
        [QUEUE_BIND] = "bind",           [QUEUE_KEEP] = "keep",
        [QUEUE_CAPACITY] = "capacity",   [QUEUE_SET_ASIDE] = "set_aside",
        [QUEUE_AWAIT_END] = "await_end", [QUEUE_PUT_BACK] = "put_back",
        [QUEUE_GIVE_UP] = "give_up",
    };
    queue_kind = (struct object_kind){.name = QUEUE_KIND,
                                      .create = queue_create,
                                      .operate = queue_operate,
                                      .on_member_change = queue_on_member_change,
                                      .before_free = queue_before_free,
                                      .destroy = queue_destroy,
                                      .describe = queue_describe};
    kind_register(&queue_kind, names);
}
