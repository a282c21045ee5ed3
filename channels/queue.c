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
 * queue_items.h keeps the items and the leases, and tells how an item moves between them. Once a
 * lease has failed, retries.c decides which taker gets which item, and may keep a taker waiting.
 *
 * A rendezvous has a capacity of 0. Its item stays in the putter's request until a taker is
 * waiting, and then passes through the queue within one serve_waiters.
 *
 * A journaled channel works in the same way, but the journal holds its replies back until the
 * changes are committed: see journal/changes.h.
 *
 * A close fails the waiting putters at once. The takers get the remaining items first, and are told
 * of the close only when no lease could bring an item back. A taker that has a lease of its own is
 * told as soon as the queue is empty, since it would otherwise wait for itself. */
#include "channels/queue.h"

#include "channels/binding.h"
#include "channels/lease_puts.h"
#include "channels/queue_items.h"
#include "channels/reserve.h"
#include "channels/retries.h"
#include "channels/support.h"

#include <sys/param.h>

/* The wait queues. A reader waits for an item without taking it: it is a fetch or a wait. A joiner
 * waits until the queue is drained, and an end waiter until it is closed as well. */
enum { PUTTERS, TAKERS, READERS, JOINERS, END_WAITERS };

enum { DEFAULT_LEASE_LIMIT = 3, MAX_LEASE_BYTES = 1 << 20 };

/* How many items a pipelined putter may have on their way. That is enough for millions of items a
 * second when a round trip takes a millisecond or two. */
enum { PIPELINE_WINDOW = 8192 };

/* Limits on what error messages show. */
enum { MAX_NAMED_ITEMS = 16, NAME_BYTES = 120 };

static struct object_kind queue_kind;

/* The channels that an operation on another has changed, and that serve_waiters has yet to serve.
 * It is empty whenever the core's lock is free. */
static struct object *changed_channels;

static void note_change(struct object *object) {
    struct queue *queue = object->state;
    if (queue->has_changed)
        return;
    queue->has_changed = true;
    queue->next_changed = changed_channels;
    changed_channels = object;
}

static struct message *unpark_first(struct object *object, int wait_queue) {
    return object_unpark(object, wait_queue, object->wait_queues[wait_queue]);
}

/* Returns whether a take would get an item now. In a rendezvous that is the first putter's. */
static bool has_next(const struct object *object) {
    const struct queue *queue = object->state;
    return queue->length || object->wait_queues[PUTTERS];
}

/* Returns that item, which may be `view`. */
static const rchan_value *next_value(const struct object *object, rchan_value *view) {
    const struct queue *queue = object->state;
    return queue->length ? queue_front(queue, view) : object->wait_queues[PUTTERS]->values[0];
}

/* Checks what must hold between any two requests. Each check takes constant time. */
static void assert_invariants(const struct object *object) {
    const struct queue *queue = object->state;
    struct message *const *waiting = object->wait_queues;
    ASSERT((queue->length == queue->buffer.count) == !queue->returned);
    ASSERT(HASH_COUNT(queue->leases) <= queue->last_lease_number);
    ASSERT(!waiting[PUTTERS] || queue->length >= queue->capacity);
    ASSERT(!waiting[PUTTERS] || !queue->closed.status);
    ASSERT(!waiting[TAKERS] || !has_next(object) || queue->holds_back);
    ASSERT(!waiting[READERS] || !has_next(object));
    if (queue->closed.status && queue_is_drained(queue))
        ASSERT(!waiting[TAKERS] && !waiting[READERS] && !waiting[JOINERS] && !waiting[END_WAITERS]);
}

/* Leases. */

/* Returns the first item of the lease that a request names. Returns NULL unless `object` is a queue
 * and the request's sender has that lease on it. */
static struct item *find_lease(struct object *object, const struct message *request) {
    const struct queue *queue = queue_of(object);
    if (!queue)
        return NULL;
    return queue_find_lease(queue, queue_fields_of(request).lease.number, request->from);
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

static int64_t window_of(const struct queue *queue) {
    return queue->capacity ? PIPELINE_WINDOW : 0;
}

static void answer_put(struct core *core, const struct queue *queue, struct message *putter) {
    putter->put.window = window_of(queue);
    reply_value(core, putter, NULL);
}

/* An item that a waiting taker gets at once needs none of the memory reserve. */
static bool may_store(const struct object *object, const rchan_value *value, bool is_result) {
    const struct queue *queue = object->state;
    return (object->wait_queues[TAKERS] && !queue->length) ||
           reserve_allows(item_bytes(value), is_result);
}

/* Returns whether the put's values are to be matched against those of earlier runs. */
static bool has_inputs(const struct queue *queue, const struct message *putter) {
    return queue->journal && putter->code == OPERATION_PUT && !putter->put.pipeline &&
           queue_fields_of(putter).inputs.are_inputs;
}

/* Stores a putter's values until one finds `max_length` items in the queue, or is refused, or
 * memory runs out. Returns how many it stored or, as inputs of an earlier run, left out. on_put has
 * checked the first. */
static size_t store_values(struct queue *queue, struct message *putter, size_t max_length) {
    struct mismatch why;
    bool are_inputs = has_inputs(queue, putter);
    union queue_fields fields = queue_fields_of(putter);
    size_t stored = 0;
    for (; stored < putter->value_count; stored++) {
        const rchan_value *value = putter->values[stored];
        if (stored && queue_check_item(queue, value, &why))
            break;
        if (are_inputs && journal_match_input(queue->journal, value)) {
            fields.inputs.left_out++;
            continue;
        }
        if (queue->length >= max_length || !queue_push(queue, value, false))
            break;
        if (are_inputs)
            journal_note_input(queue->journal, value);
    }
    putter->raw = fields.raw;
    return stored;
}

/* Inputs that are left out need no room, so a put that starts with some is answered at once.
 * Returns whether it was. */
static bool leave_out_inputs(struct core *core, struct queue *queue, struct message *putter) {
    size_t left_out = has_inputs(queue, putter) ? store_values(queue, putter, 0) : 0;
    if (!left_out)
        return false;
    putter->put.stored = (int64_t)left_out;
    answer_put(core, queue, putter);
    return true;
}

static void serve_values(struct core *core, struct object *object, struct pipeline_count *pipeline,
                         size_t max_length) {
    struct queue *queue = object->state;
    struct message *putter = unpark_first(object, PUTTERS);
    size_t stored =
        may_store(object, putter->values[0], false) ? store_values(queue, putter, max_length) : 0;
    if (!stored) {
        fail_out_of_memory(core, putter);
        return;
    }
    if (pipeline)
        pipeline->stored += (int64_t)stored;
    putter->put.stored = (int64_t)stored;
    answer_put(core, queue, putter);
}

static void finish_lease(struct object *jobs, struct item *job) {
    queue_end_lease(jobs->state, job, SIZE_MAX, NULL, ONE_ATTEMPT);
    note_change(jobs);
}

static void serve_reply(struct core *core, struct object *object) {
    struct message *putter = unpark_first(object, PUTTERS);
    struct object *jobs = find_jobs(core, putter);
    struct item *job = jobs ? find_lease(jobs, putter) : NULL;
    if (!job) {
        owner_fail(core, putter, RCHAN_INVALID, LEASE_FINISHED);
    } else if (queue_has_stopped(jobs->state)) {
        fail_stopped(core, jobs->state, putter);
    } else if (!may_store(object, putter->values[0], true)) {
        fail_out_of_memory(core, putter);
    } else if (lease_puts_store(core, jobs, object->state, putter, note_change)) {
        finish_lease(jobs, job);
        putter->put.stored = 1;
        answer_put(core, object->state, putter);
    }
}

/* Stores the items of a pipelined list until the queue has `max_length` items. The request stays
 * parked until all are stored, or one is refused. */
static void serve_list(struct core *core, struct object *object, struct pipeline_count *pipeline,
                       size_t max_length) {
    struct queue *queue = object->state;
    struct message *putter = object->wait_queues[PUTTERS];
    struct cursor *rest = &pipeline->rest;
    struct mismatch mismatch;
    if (!putter->put.stored) {
        *rest = cursor_of(putter->value);
        cursor_next(rest, &(struct token){0});
    }
    bool has_memory = may_store(object, putter->value, false);
    for (; rest->at < rest->end && queue->length < max_length; putter->put.stored++) {
        rchan_value item = {(char *)rest->at};
        cursor_skip(rest);
        item.size = rest->at - item.bytes;
        rchan_status status = queue_check_item(queue, &item, &mismatch);
        if (status) {
            fail_refused(core, unpark_first(object, PUTTERS), status, &mismatch);
            return;
        }
        if (!has_memory || !queue_push(queue, &item, true)) {
            fail_out_of_memory(core, unpark_first(object, PUTTERS));
            return;
        }
        pipeline->stored++;
    }
    if (rest->at == rest->end)
        answer_put(core, queue, unpark_first(object, PUTTERS));
}

static bool is_pipelined(const struct message *putter) {
    return putter->code == OPERATION_PUT_LIST ||
           (putter->code == OPERATION_PUT && putter->put.pipeline);
}

static void serve_first_putter(struct core *core, struct object *object, size_t max_length) {
    struct queue *queue = object->state;
    const struct message *putter = object->wait_queues[PUTTERS];
    ASSERT(queue->length < max_length && !queue->closed.status);
    if (putter->code == QUEUE_REPLY) {
        serve_reply(core, object);
        return;
    }
    if (!is_pipelined(putter)) {
        serve_values(core, object, NULL, max_length);
        return;
    }
    struct pipeline_count *pipeline = pipeline_count_of(&queue->pipelines, putter);
    if (!pipeline)
        fail_out_of_memory(core, unpark_first(object, PUTTERS));
    else if (pipeline->stored - putter->put.stored != putter->put.first)
        owner_fail(core, unpark_first(object, PUTTERS), RCHAN_FAILED,
                   "an earlier pipelined item was refused");
    else if (putter->code == OPERATION_PUT_LIST)
        serve_list(core, object, pipeline, max_length);
    else
        serve_values(core, object, pipeline, max_length);
}

/* Serving takers. */

/* A taker gets as many items as it asked for, as far as they fit in `max_bytes` and in one message,
 * and always at least one. */
struct batch_size {
    size_t count, max_bytes;
    size_t bytes, table_bytes;
};

/* A packed item grows to about this size as it is taken or leased. So a long batch is cut short if
 * there is no memory for that beyond the reserve. */
enum { BATCH_ITEM_BYTES = 512, UNCHECKED_BATCH = 8192 };

/* Prepares the reply, and returns false if that failed the request. */
static bool begin_batch(struct core *core, const struct queue *queue, struct message *taker) {
    size_t wanted = queue_fields_of(taker).take.max_items;
    size_t count = MAX(MIN(wanted, queue->length), 1);
    if (count > UNCHECKED_BATCH && !reserve_has_room(count * BATCH_ITEM_BYTES))
        count = UNCHECKED_BATCH;
    return owner_begin_reply(core, taker, count);
}

/* Returns whether the queue's first item belongs in the batch too. */
static bool batch_admits_next(struct batch_size *batch, const struct queue *queue,
                              const struct message *taker) {
    rchan_value view;
    if (batch->count == taker->value_count || taker->value_count == 1)
        return !batch->count;
    const rchan_value *next = queue_front(queue, &view);
    batch->bytes += next->size;
    batch->table_bytes += value_measure(next).table_bytes;
    return !batch->count ||
           (batch->bytes <= batch->max_bytes && batch->table_bytes <= VALUE_MAX_TABLE_BYTES);
}

static void answer_take(struct core *core, struct queue *queue, struct message *taker) {
    struct batch_size batch = {.max_bytes = SIZE_MAX};
    if (!begin_batch(core, queue, taker))
        return;
    while (batch_admits_next(&batch, queue, taker) &&
           (taker->values[batch.count] = queue_pop(queue)))
        batch.count++;
    taker->value_count = batch.count;
    if (batch.count)
        reply_as_is(core, taker, RCHAN_OK);
    else
        owner_fail(core, taker, RCHAN_NO_MEMORY, NULL);
}

static void grant_lease(struct core *core, struct queue *queue, struct message *taker) {
    struct batch_size batch = {.max_bytes = MAX_LEASE_BYTES};
    if (!begin_batch(core, queue, taker))
        return;
    struct item *first = NULL;
    while (batch.count < taker->value_count &&
           (!retries_apply(queue) || retries_bring_forward(queue, taker)) &&
           batch_admits_next(&batch, queue, taker)) {
        struct item *item =
            first ? queue_extend_lease(queue, first) : queue_begin_lease(queue, taker);
        if (!item)
            break;
        taker->values[batch.count++] = retained(item->value);
        first = first ? first : item;
    }
    if (!first) {
        owner_fail(core, taker, RCHAN_NO_MEMORY, NULL);
        return;
    }
    taker->value_count = batch.count;
    taker->raw = (union queue_fields){.grant = {first->lease_number, first->attempts}}.raw;
    reply_as_is(core, taker, RCHAN_OK);
}

/* Returns the first taker that may have an item now, or NULL. */
static struct message *next_taker(struct core *core, struct object *object) {
    struct queue *queue = object->state;
    queue->holds_back = object->wait_queues[TAKERS] && retries_apply(queue);
    if (!queue->holds_back)
        return has_next(object) ? object->wait_queues[TAKERS] : NULL;
    queue->lessee_may_wait = true;
    return retries_next_taker(core, object, TAKERS, has_next(object));
}

/* In a rendezvous this only moves the putter's item into the queue, and the next call answers the
 * taker. */
static void serve_taker(struct core *core, struct object *object, struct message *taker) {
    struct queue *queue = object->state;
    struct mismatch mismatch;
    rchan_value view;
    if (!pattern_fits(taker->text, next_value(object, &view), &mismatch))
        owner_fail(core, object_unpark(object, TAKERS, taker), RCHAN_TYPE,
                   "%s; the item stays in the channel", mismatch.reason);
    else if (!queue->length)
        serve_first_putter(core, object, 1);
    else if (taker->code == QUEUE_LEASE)
        grant_lease(core, queue, object_unpark(object, TAKERS, taker));
    else
        answer_take(core, queue, object_unpark(object, TAKERS, taker));
}

static void serve_first_reader(struct core *core, struct object *object) {
    struct message *reader = unpark_first(object, READERS);
    rchan_value view;
    const rchan_value *item = reader->code == OPERATION_FETCH ? next_value(object, &view) : NULL;
    RCHAN_AUTO rchan_value *value = item == &view ? value_from_view(item) : retained(item);
    if (item && !value)
        owner_fail(core, reader, RCHAN_NO_MEMORY, NULL);
    else
        reply_value(core, reader, value);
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
 * lease its item may return, so they go on waiting. The exception is a taker that has a lease
 * itself, which would otherwise wait for itself. */
static void end_wait_queue(struct core *core, struct object *object, int wait_queue) {
    const struct queue *queue = object->state;
    for (struct message *request = object->wait_queues[wait_queue], *next = NULL; request;
         request = next) {
        next = request->next;
        if (!queue->leases)
            fail_ended(core, queue, object_unpark(object, wait_queue, request));
        else if (queue_has_lease(queue, request))
            fail_closed(core, object_unpark(object, wait_queue, request), queue->closed);
    }
}

/* The channel is drained, or has been closed with a failure. */
static void serve_joiner(struct core *core, const struct queue *queue, struct message *joiner) {
    if (!queue_is_drained(queue))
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
    if (queue->closed.status && !queue->length && (!queue->leases || queue->lessee_may_wait)) {
        end_wait_queue(core, object, READERS);
        end_wait_queue(core, object, TAKERS);
        queue->lessee_may_wait = false;
    }
    bool has_failed = queue->closed.status && queue->closed.status != RCHAN_CLOSED;
    while (object->wait_queues[JOINERS] && (queue_is_drained(queue) || has_failed))
        serve_joiner(core, queue, unpark_first(object, JOINERS));
    while (object->wait_queues[END_WAITERS] && queue_is_drained(queue) && queue->closed.status)
        fail_ended(core, queue, unpark_first(object, END_WAITERS));
}

/* Readers come before takers, so that each reader sees an item before it is taken away. A list was
 * pipelined before its channel became a rendezvous, so its items pass through a queue of one. */
static void serve_channel(struct core *core, struct object *object) {
    struct queue *queue = object->state;
    for (int i = 0; queue_has_stopped(queue) && i < OBJECT_WAIT_QUEUES; i++)
        while (object->wait_queues[i])
            fail_stopped(core, queue, unpark_first(object, i));
    for (;;) {
        const struct message *putter = object->wait_queues[PUTTERS];
        size_t max_length = MAX(queue->capacity, putter && putter->code == OPERATION_PUT_LIST);
        struct message *taker = NULL;
        if (putter && queue->length < max_length)
            serve_first_putter(core, object, max_length);
        else if (object->wait_queues[READERS] && has_next(object))
            serve_first_reader(core, object);
        else if ((taker = next_taker(core, object)))
            serve_taker(core, object, taker);
        else
            break;
    }
    queue_update_reserve(queue);
    serve_end(core, object);
    assert_invariants(object);
}

static bool has_waiters(const struct object *object) {
    struct message *const *waiting = object->wait_queues;
    return waiting[PUTTERS] || waiting[TAKERS] || waiting[READERS] || waiting[JOINERS] ||
           waiting[END_WAITERS];
}

/* The core traces only the channel of the operation, so this traces the others. */
static void serve_waiters(struct core *core, struct object *object) {
    serve_channel(core, object);
    while (changed_channels) {
        struct object *changed = changed_channels;
        struct queue *queue = changed->state;
        changed_channels = queue->next_changed;
        queue->has_changed = false;
        if (has_waiters(changed))
            serve_channel(core, changed);
        else
            queue_update_reserve(queue);
        if (changed != object)
            owner_changed(core, changed);
    }
}

void queue_serve(struct core *core, struct object *object) {
    serve_waiters(core, object);
    owner_changed(core, object);
}

struct queue *queue_of(const struct object *object) {
    return object && object->kind == &queue_kind ? object->state : NULL;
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

static bool is_plain_list(const rchan_value *value) {
    return value && rchan_value_kind(value) == RCHAN_KIND_LIST && !value->attachment_count;
}

static void on_put(struct core *core, struct object *object, struct message *putter) {
    struct queue *queue = object->state;
    bool is_list = putter->code == OPERATION_PUT_LIST;
    struct mismatch why;
    if (is_pipelined(putter))
        putter->put.stored = 0;
    if (is_list ? !is_plain_list(putter->value) : !putter->value_count) {
        owner_fail(core, putter, RCHAN_INVALID, "there is nothing to put");
        return;
    }
    rchan_status status = is_list ? RCHAN_OK : queue_check_item(queue, putter->values[0], &why);
    if (queue->closed.status)
        fail_closed(core, putter, queue->closed);
    else if (status)
        fail_refused(core, putter, status, &why);
    else if (!leave_out_inputs(core, queue, putter))
        object_park(object, PUTTERS, putter);
}

/* Parks a taker or a reader, unless end_wait_queue would only fail it again. */
static void await_item(struct core *core, struct object *object, int wait_queue,
                       struct message *request) {
    const struct queue *queue = object->state;
    if (queue->closed.status && !queue->length && queue_has_lease(queue, request))
        fail_closed(core, request, queue->closed);
    else
        object_park(object, wait_queue, request);
}

static void on_put_back(struct core *core, struct queue *queue, struct message *request) {
    struct mismatch mismatch;
    for (size_t i = 0; i < request->value_count; i++) {
        rchan_status status = queue_check_item(queue, request->values[i], &mismatch);
        if (status) {
            owner_fail(core, request, status, "%s", mismatch.reason);
            return;
        }
    }
    if (queue_put_back(queue, request->values, request->value_count))
        reply_value(core, request, NULL);
    else
        owner_fail(core, request, RCHAN_NO_MEMORY, NULL);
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
    size_t kept = request->code == QUEUE_KEEP ? queue_fields_of(request).keep.count : 0;
    bool has_puts = request->value_count && (kept || request->code == QUEUE_DONE);
    if (has_puts && !lease_puts_store(core, object, NULL, request, note_change))
        return;
    if (request->code == QUEUE_DONE)
        queue_end_lease(queue, first, SIZE_MAX, NULL, ONE_ATTEMPT);
    else if (request->code == QUEUE_KEEP)
        queue_end_lease(queue, first, kept, queue->returned, NO_ATTEMPT);
    else if (request->code == QUEUE_GIVE_UP)
        queue_end_lease(queue, first, 0, NULL, LAST_ATTEMPT);
    else if (queue_fields_of(request).grant.attempt) /* The taker had no memory for the items. */
        queue_end_lease(queue, first, 0, queue->returned, NO_ATTEMPT);
    else
        queue_return_lease(queue, first, queue->returned);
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

/* The operations that never wait, and whose reply has no value. */
static void on_command(struct core *core, struct object *object, struct message *request) {
    struct queue *queue = object->state;
    switch (request->code) {
    case OPERATION_WINDOW:
        request->put.window = window_of(queue);
        break;
    case OPERATION_END_PIPELINE:
        pipeline_count_remove(&queue->pipelines, request);
        break;
    case OPERATION_ISREADY:
        request->readiness.is_ready = has_next(object);
        break;
    case QUEUE_LENGTH:
        request->raw = (union queue_fields){.answer = {(int64_t)queue->length}}.raw;
        break;
    case QUEUE_IS_CLOSED:
        request->raw = (union queue_fields){.answer = {queue->closed.status != RCHAN_OK}}.raw;
        break;
    case QUEUE_LEASE_LIMIT:
        queue->lease_limit = queue_fields_of(request).lease_limit.attempts;
        break;
    case QUEUE_CAPACITY:
        queue->capacity = queue_fields_of(request).resize.capacity;
        break;
    case QUEUE_CLOSE:
        queue_close(core, object, queue_fields_of(request).close.status, request->text);
        break;
    default:
        owner_fail(core, request, RCHAN_INVALID, "a channel has no such operation");
        return;
    }
    reply_value(core, request, NULL);
}

static void queue_operate(struct core *core, struct object *object, struct message *request) {
    struct queue *queue = object->state;
    if (queue_has_stopped(queue)) {
        fail_stopped(core, queue, request);
        return;
    }
    if (request->value && can_have_key(request)) {
        owner_fail(core, request, RCHAN_INVALID, "only a custom channel takes a key");
        return;
    }
    switch (request->code) {
    case OPERATION_PUT:
    case OPERATION_PUT_LIST:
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
    default:
        on_command(core, object, request);
    }
    serve_waiters(core, object);
}

/* The same operations without a request, for this process's own threads. A parked putter or taker
 * cannot be overtaken, since one is parked only while the queue is full, or has no item for it. A
 * journaled channel always needs a request, since its answer must wait for the commit. */

static bool queue_try_put(struct core *core, struct object *object, const rchan_value *value) {
    struct queue *queue = object->state;
    struct mismatch mismatch;
    if (queue->length >= queue->capacity || queue->closed.status || queue->journal ||
        !pattern_fits(queue->type.letters, value, &mismatch) || !may_store(object, value, false) ||
        !queue_push(queue, value, false))
        return false;
    serve_waiters(core, object);
    return true;
}

rchan_value *queue_try_take(struct core *core, struct object *object, const char *pattern) {
    struct queue *queue = queue_of(object);
    struct mismatch mismatch;
    rchan_value view;
    if (!queue || !queue->length || queue->journal ||
        !pattern_fits(pattern, queue_front(queue, &view), &mismatch))
        return NULL;
    rchan_value *value = queue_pop(queue);
    serve_waiters(core, object);
    return value;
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
    if (status || !queue_push(queue, notice, false))
        owner_out_of_memory(core);
}

static void queue_on_member_change(struct core *core, struct object *object, int id) {
    struct queue *queue = object->state;
    struct member_status member = owner_member(core, id);
    if (member.state == MEMBER_GONE) {
        queue_remove_process(queue, id);
        pipeline_counts_remove(&queue->pipelines, id);
    }
    if (queue->gets_notices && !queue->closed.status && is_public(id))
        push_notice(core, queue, id, member);
    serve_waiters(core, object); /* a returned item or a notice may have a taker */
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
    reserve_change(queue->bytes, 0);
    bindings_abandon(core, &queue->bindings);
}

static void queue_destroy(void *state) {
    struct queue *queue = state;
    queue_free_items(queue);
    pipeline_counts_remove(&queue->pipelines, 0);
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
        [QUEUE_GIVE_UP] = "give_up",     [QUEUE_LENGTH] = "length",
        [QUEUE_IS_CLOSED] = "is_closed",
    };
    queue_kind = (struct object_kind){.name = QUEUE_KIND,
                                      .create = queue_create,
                                      .operate = queue_operate,
                                      .try_put = queue_try_put,
                                      .on_member_change = queue_on_member_change,
                                      .before_free = queue_before_free,
                                      .destroy = queue_destroy,
                                      .describe = queue_describe};
    kind_register(&queue_kind, names);
}
