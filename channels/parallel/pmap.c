/* rchan_pmap. The calling thread runs the whole map, in a loop:
 *
 * 1. While the task table (task_table.c) has items that are due, the thread keeps one POOL_TAKE
 *    pending, to ask the pool for a worker.
 * 2. When the pool assigns a worker, the thread sends it the next batch, as a call of
 *    BATCH_FUNCTION (batch.h) through the pool (pool.h). Any number of these calls can be pending.
 * 3. When a call is answered, the thread records its outcomes in the task table, and uses the time
 *    that the batch took to choose the size of the next.
 * 4. The map ends when no item is waiting and no request is pending.
 *
 * If there is a channel of more items, the thread keeps a take from it pending whenever every item
 * so far has been in a batch, until the channel ends or the map fails.
 *
 * While batches are short, the thread also prefetches: it sends a busy worker a second batch, so
 * that the worker does not wait for a round trip between batches. A worker's first batch brings
 * back a run queue (run_queue.h), and its short ones go through that. A prefetched batch is
 * recalled if it has not started after MAX_BATCH_MS, or if the map fails. If the worker dies
 * before it has answered the batch ahead, the death does not count against the prefetched one.
 *
 * Once an item has failed and is to be retried, the worker table (worker_table.h) says which worker
 * may have which item. Each POOL_TAKE then lists the workers to avoid, and is cancelled and sent
 * again when that list may have changed.
 *
 * Recording an outcome may run a user's callback, which may itself need a worker of the pool. So
 * the thread cancels its POOL_TAKE first, and records nothing until that has been answered.
 *
 * `struct map` belongs to the calling thread and needs no lock. The thread never holds the core's
 * lock while it runs a callback. */
#include "abi/sized.h"
#include "channels/channel.h"
#include "channels/parallel/batch.h"
#include "channels/parallel/pool.h"
#include "channels/parallel/worker_table.h"
#include "channels/support.h"

#include <rchan/object.h>

#include <sys/param.h>

/* How long a batch of automatic size should take. That is long beside a round trip, and short
 * enough for progress to look smooth. */
enum { TARGET_BATCH_MS = MAX_BATCH_MS / 4 };

/* A batch of automatic size is at most MAX_GROWTH times as long as one that has been timed. It also
 * leaves enough items for MIN_BATCHES_PER_WORKER batches on each worker, so that the last batches
 * are small and the workers finish together. */
enum { MAX_GROWTH = 16, MIN_BATCHES_PER_WORKER = 2 };

/* The last batches stop shrinking at 1 / MAX_SHRINKAGE of the automatic size, because a round trip
 * then costs more than an uneven finish does. */
enum { MAX_SHRINKAGE = 16 };

/* A map that only waits for a retry's delay has no request that a shutdown would fail, so it wakes
 * this often to check for one. */
enum { SHUTDOWN_CHECK_MS = 100 };

/* A worker that is busy for another caller may itself be waiting for this map. So a map that has
 * nothing running waits only this long for such workers, before it turns to those that it avoids,
 * even for a last attempt and even if they have been rested. */
enum { BUSY_ELSEWHERE_MS = HOLD_MS };

enum { MAX_ITEMS_PER_TAKE = 4096 };

struct batch_call {
    struct pending_request pending;
    struct batch_call *prev, *next;
    struct batch batch;
    rchan_pool *pool; /* the call holds a count on it, because it can outlive a cancelled map */
    union pool_fields assignment;
    struct worker *worker;
    bool is_in_run_queue;

    /* These are for a prefetched batch. */
    bool is_behind; /* the worker has not answered the batch ahead of it */
    bool is_recalled;
    int64_t recall_at;
};

struct map {
    const char *function;
    const rchan_pool *pool;
    struct task_table tasks;
    size_t fixed_size; /* of every batch, or 0 if the size is automatic */
    size_t auto_size;  /* how many items are thought to take TARGET_BATCH_MS */
    size_t pool_size;  /* at the latest assignment */
    bool may_prefetch; /* the options allow it */
    struct worker_table workers;

    struct waiter *waiter;
    struct pending_request take;
    bool is_taking;                /* `take` has been sent, and its answer has not been handled */
    struct batch_call *take_after; /* the batch behind which `take` offers to prefetch, or NULL */
    int64_t take_stale_at;         /* when its list of workers to avoid may change */
    int64_t gives_up_at; /* when the map stops waiting for workers that are busy elsewhere */
    struct batch_call *running;
    struct batch_call *answered; /* their outcomes have yet to be recorded */

    const rchan_channel *more; /* NULL once it has ended */
    struct pending_request refill;
    bool is_refilling; /* `refill` has been sent, and its answer has not been handled */
    bool is_refill_cancelled;
};

static const char *error_of(const struct request *request) {
    return request->error ? request->error : rchan_status_name(request->status);
}

/* Returns the request's status and, if that is a failure, sets this thread's error. */
static rchan_status status_of(const struct request *request) {
    if (request->status)
        rchan_fail("%s", error_of(request));
    return request->status;
}

/* Sending batches. */

static size_t choose_size(const struct map *map) {
    if (map->fixed_size)
        return map->fixed_size;
    size_t batches = MIN_BATCHES_PER_WORKER * map->pool_size;
    size_t share = (map->tasks.count - map->tasks.done) / batches;
    size_t least = MIN(map->auto_size, map->tasks.count / batches) / MAX_SHRINKAGE;
    return MIN(MAX(share, least) + 1, map->auto_size);
}

static void update_auto_size(struct map *map, size_t items, double seconds) {
    double ideal = (double)items * (TARGET_BATCH_MS / 1e3) / (seconds + 1e-9);
    size_t limit = MAX(MAX_GROWTH * items, map->auto_size);
    map->auto_size = ideal < (double)limit ? (size_t)ideal + 1 : limit;
}

/* The last few items are kept for whichever workers become idle first. */
static bool has_items_to_prefetch(const struct map *map) {
    return map->may_prefetch && tasks_new_items(&map->tasks) > map->pool_size;
}

/* Returns a running batch behind which another should be sent, or NULL. A retry has none behind it,
 * so that a death is never counted against it for another item's fault. */
static struct batch_call *find_batch_to_follow(const struct map *map) {
    if (!has_items_to_prefetch(map))
        return NULL;
    for (struct batch_call *call = map->running; call; call = call->next)
        if (call->is_in_run_queue && call->worker->is_quick && call->worker->unrecorded == 1 &&
            !call->worker->streak && !call->batch.attempts && !call->is_behind)
            return call;
    return NULL;
}

static rchan_status pack_batch(rchan_value **out, const struct map *map, struct batch batch,
                               const struct worker *worker, const struct message *assignment) {
    RCHAN_AUTO rchan_value *items = NULL;
    RCHAN_AUTO rchan_value *args = NULL;
    bool may_stop = !map->fixed_size;
    bool wants_queue = !worker->run_queue && !worker->unrecorded && has_items_to_prefetch(map);
    TRY(tasks_items(&items, &map->tasks, batch));
    TRY(rchan_pack(&args, map->function, map->tasks.options.whole_batches, may_stop, wants_queue,
                   items));
    return assignment_pack_call(out, map->pool, assignment, BATCH_FUNCTION, args);
}

static struct message message_for(const struct batch_call *call, rchan_value *args) {
    const struct worker *worker = call->worker;
    if (call->is_in_run_queue)
        return (struct message){MESSAGE_OPERATE, .code = POOL_RUN,
                                .object = proxy_id(worker->run_queue), .value = args,
                                .to = worker->id};
    return (struct message){MESSAGE_CALL, .code = CALL_REPLY, .text = POOL_FUNCTION, .value = args,
                            .to = worker->id};
}

/* Succeeds, but leaves *was_sent false, if the worker may have none of the waiting items. */
static rchan_status send_batch(bool *was_sent, struct map *map, const struct message *assignment) {
    RCHAN_AUTO rchan_value *args = NULL;
    union pool_fields fields = pool_fields_of(assignment);
    struct worker *worker = NULL;
    TRY(workers_find(&worker, &map->workers, (int)fields.assignment.worker));
    map->pool_size = fields.assignment.pool_size;
    bool is_prefetch = map->take_after && map->take_after->worker == worker;
    struct batch batch =
        is_prefetch ? tasks_next_new_batch(&map->tasks, choose_size(map))
                    : workers_next_batch(&map->workers, worker, &map->tasks, choose_size(map));
    if (!batch.count)
        return RCHAN_OK;
    TRY(pack_batch(&args, map, batch, worker, assignment));
    struct batch_call *call = malloc(sizeof *call);
    if (!call)
        return fail_memory();
    *call = (struct batch_call){.batch = batch,
                                .pool = retained(map->pool),
                                .assignment = fields,
                                .worker = worker,
                                .is_in_run_queue = worker->run_queue && worker->is_quick,
                                .is_behind = is_prefetch,
                                .recall_at = deadline_after(MAX_BATCH_MS)};
    worker->unrecorded++;
    map->gives_up_at = DEADLINE_NEVER;
    DL_APPEND(map->running, call);
    waiter_send(map->waiter, &call->pending, message_for(call, args));
    *was_sent = true;
    return RCHAN_OK;
}

/* No batch is sent while an answered one is unrecorded, because that one may end the map. */
static bool wants_worker(const struct map *map) { return !map->tasks.status && !map->answered; }

/* The pool has no worker left, or its owner has died. Each waiting item fails by itself, so that
 * the user's `on_error` can still give it a result. */
static void fail_waiting_items(struct task_table *tasks, const char *error) {
    while (tasks_next_due(tasks) != DEADLINE_NEVER) {
        struct batch item = tasks_next_batch(tasks, 1);
        tasks_fail(tasks, (rchan_pmap_failure){item.first, item.attempts, 0, RCHAN_DIED, error},
                   NULL, NULL);
    }
}

/* The worker goes back to the pool if no batch goes to it. */
static void on_assigned(struct map *map, const struct message *assignment) {
    bool was_sent = false;
    if (wants_worker(map))
        tasks_abort_if(&map->tasks, send_batch(&was_sent, map, assignment));
    if (!was_sent)
        proxy_notify(map->pool, assignment_return(pool_fields_of(assignment)));
}

/* RCHAN_TIMEOUT means that the map has cancelled the take, and needs no action. */
static void on_take_answered(struct map *map) {
    struct request *take = &map->take.request;
    map->is_taking = false;
    if (take->reply && pool_fields_of(take->reply).assignment.worker) {
        on_assigned(map, take->reply);
    } else if (take->reply) {
        int64_t version = pool_fields_of(take->reply).members.version;
        tasks_abort_if(&map->tasks,
                       workers_set_members(&map->workers, take->reply->value, version));
    } else if (take->status == RCHAN_DIED) {
        fail_waiting_items(&map->tasks, error_of(take));
    } else if (take->status != RCHAN_TIMEOUT) {
        tasks_abort_if(&map->tasks, status_of(take));
    }
    request_clear(take);
}

/* Recording outcomes. */

static void record_failure(struct map *map, const struct batch_call *call, size_t i,
                           rchan_status status, const char *error, const rchan_value *value) {
    struct failed_try *failed_on = call->batch.failed_on;
    if (map->tasks.options.retries && call->pending.request.reply)
        tasks_abort_if(&map->tasks,
                       workers_note_failure(&map->workers, call->worker, &failed_on, error));
    tasks_fail(&map->tasks,
               (rchan_pmap_failure){call->batch.first + i, call->batch.attempts + 1,
                                    call->worker->id, status, error},
               value, failed_on);
}

/* Records the outcomes from `from` up to but not including `to`, which are all results. */
static rchan_status record_results(struct map *map, const struct batch_call *call,
                                   const rchan_value *outcomes, size_t from, size_t to) {
    RCHAN_AUTO rchan_value *results = NULL;
    if (from == to)
        return RCHAN_OK;
    TRY(list_slice(&results, outcomes, from, to - from));
    workers_note_success(call->worker, call->batch.failed_on);
    tasks_succeed(&map->tasks, call->batch.first + from, results);
    return RCHAN_OK;
}

static rchan_status fail_malformed(const struct batch_call *call) {
    return rchan_fail_with(RCHAN_INVALID, "process %d gave a malformed answer to a batch",
                           call->worker->id);
}

static rchan_status record_outcomes(struct map *map, const struct batch_call *call,
                                    const rchan_value *outcomes, const rchan_value *failures) {
    size_t ran = rchan_value_length(outcomes);
    size_t next = 0;
    if (rchan_value_kind(outcomes) != RCHAN_KIND_LIST || ran > call->batch.count)
        return fail_malformed(call);
    for (size_t i = 0; i < rchan_value_length(failures); i++) {
        RCHAN_AUTO const char *error = NULL;
        RCHAN_AUTO rchan_value *value = NULL;
        size_t position = 0;
        int status = RCHAN_OK;
        TRY(rchan_value_at(failures, i, &position, &status, &error, &value));
        if (position < next || position >= ran || !status)
            return fail_malformed(call);
        TRY(record_results(map, call, outcomes, next, position));
        record_failure(map, call, position, status, error,
                       rchan_value_kind(value) == RCHAN_KIND_NIL ? NULL : value);
        next = position + 1;
    }
    return record_results(map, call, outcomes, next, ran);
}

/* Requeues the items of a batch from `position` on, which did not run. */
static void requeue_from(struct map *map, struct batch batch, size_t position) {
    tasks_requeue(&map->tasks, (struct batch){.first = batch.first + position,
                                              .count = batch.count - position,
                                              .attempts = batch.attempts,
                                              .due = batch.due,
                                              .failed_on = batch.failed_on});
}

/* A batch has met a slow item, and the following ones may be slow too. */
static void expect_slow_items(struct map *map, struct worker *worker) {
    map->auto_size = 1;
    worker->is_quick = false;
}

static rchan_status record_reply(struct map *map, const struct batch_call *call) {
    RCHAN_AUTO rchan_value *outcomes = NULL;
    RCHAN_AUTO rchan_value *failures = NULL;
    RCHAN_AUTO rchan_value *run_queue = NULL;
    double seconds = 0;
    TRY(rchan_unpack(call->pending.request.reply->value, &seconds, &run_queue, &failures,
                     &outcomes));
    if (rchan_value_kind(run_queue) != RCHAN_KIND_NIL && !call->worker->run_queue)
        TRY(rchan_unpack(run_queue, &call->worker->run_queue));
    TRY(record_outcomes(map, call, outcomes, failures));
    size_t ran = rchan_value_length(outcomes);
    call->worker->is_quick = seconds < MAX_BATCH_MS / 1e3;
    if (ran < call->batch.count)
        expect_slow_items(map, call->worker);
    else if (rchan_value_length(failures) < ran) /* Failures say little about an item's time. */
        update_auto_size(map, ran, seconds);
    requeue_from(map, call->batch, ran);
    return RCHAN_OK;
}

/* A failure of this function ends the map. The failure of an item does not make it fail. */
static rchan_status record_batch(struct map *map, const struct batch_call *call) {
    const struct request *request = &call->pending.request;
    if (request->reply)
        return record_reply(map, call);
    if (request->status == RCHAN_TIMEOUT) { /* it was recalled */
        expect_slow_items(map, call->worker);
        requeue_from(map, call->batch, 0);
    } else if (request->status != RCHAN_DIED) {
        return status_of(request);
    } else if (call->is_behind) {
        requeue_from(map, call->batch, 0);
    } else {
        for (size_t i = 0; i < call->batch.count; i++)
            record_failure(map, call, i, RCHAN_DIED, error_of(request), NULL);
    }
    return RCHAN_OK;
}

/* Taking more items. */

/* Sends a take if one is needed, or cancels it if the map has failed. */
static void refill(struct map *map) {
    const struct task_table *tasks = &map->tasks;
    if (tasks->status && map->is_refilling && !map->is_refill_cancelled) {
        map->is_refill_cancelled = true;
        struct core *core = owner_lock();
        request_cancel(core, &map->refill.request);
        owner_send_and_unlock(core);
    }
    if (tasks->status || !map->more || map->is_refilling || tasks->next_new < tasks->count)
        return;
    struct object_id channel = proxy_id(map->more);
    map->is_refilling = true;
    waiter_send(map->waiter, &map->refill,
                (struct message){MESSAGE_OPERATE, .code = QUEUE_TAKE, .object = channel,
                                 QUEUE_FIELDS(.take = {MAX_ITEMS_PER_TAKE}), .to = channel.owner});
}

static rchan_status add_taken_items(struct map *map, const struct message *reply) {
    RCHAN_AUTO rchan_value *list = NULL;
    TRY(list_of_values(&list, reply->values, reply->value_count));
    return tasks_add(&map->tasks, list);
}

static void on_refill_answered(struct map *map) {
    struct request *take = &map->refill.request;
    map->is_refilling = false;
    if (map->workers.failures) /* A worker that is avoided may be allowed a new item. */
        map->take_stale_at = 0;
    if (take->status == RCHAN_CLOSED)
        map->more = NULL;
    else
        tasks_abort_if(&map->tasks,
                       take->reply ? add_taken_items(map, take->reply) : status_of(take));
    request_clear(take);
}

/* The loop. */

static void remove_call(struct batch_call **list, struct batch_call *call) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(*list, call);
}

static void free_call(struct batch_call *call) {
    request_clear(&call->pending.request);
    rchan_release(call->pool);
    free(call);
}

/* A request that has failed may not have reached the function that ends its assignment. The pool
 * ignores a second POOL_RETURN. */
static void on_batch_answered(struct map *map, struct batch_call *call) {
    rchan_status status = call->pending.request.status;
    if (status)
        proxy_notify(map->pool, assignment_return(call->assignment));
    remove_call(&map->running, call);
    DL_APPEND(map->answered, call);
    if (status == RCHAN_DIED)
        return;
    for (struct batch_call *later = map->running; later; later = later->next)
        if (later->worker == call->worker)
            later->is_behind = false;
}

static void record_answered(struct map *map) {
    while (map->answered) {
        struct batch_call *call = map->answered;
        tasks_abort_if(&map->tasks, record_batch(map, call));
        call->worker->unrecorded--;
        remove_call(&map->answered, call);
        free_call(call);
    }
}

/* This runs under the core's lock, possibly after the map has returned. */
static void on_abandoned_batch_answered(struct core *core, struct request *request) {
    struct batch_call *call = (struct batch_call *)request;
    if (request->status)
        owner_notify(core, call->pool, assignment_return(call->assignment));
    free_call(call);
}

/* A cancelled map does not wait for its batches. Those that have started run on, and the others are
 * recalled. A call that has been answered already stays listed until waiter_next gives it. */
static void abandon_running(struct map *map) {
    struct core *core = owner_lock();
    for (struct batch_call *call = map->running, *next = NULL; call; call = next) {
        next = call->next;
        if (call->pending.request.id) {
            remove_call(&map->running, call);
            call->pending.request.complete = on_abandoned_batch_answered;
            request_cancel(core, &call->pending.request);
        }
    }
    owner_send_and_unlock(core);
}

/* Recalls each prefetched batch that has waited too long, and returns when the next will have. */
static int64_t recall_batches(struct map *map) {
    int64_t now = clock_ns();
    int64_t next = DEADLINE_NEVER;
    for (struct batch_call *call = map->running; call; call = call->next) {
        if (!call->is_behind || call->is_recalled)
            continue;
        if (!map->tasks.status && call->recall_at > now) {
            next = MIN(next, call->recall_at);
            continue;
        }
        call->is_recalled = true;
        struct core *core = owner_lock();
        request_cancel(core, &call->pending.request);
        owner_send_and_unlock(core);
    }
    return next;
}

static void send_take(struct map *map) {
    struct object_id pool = proxy_id(map->pool);
    RCHAN_AUTO rchan_value *avoided = NULL;
    bool watches = map->workers.failures;
    map->take_stale_at = DEADLINE_NEVER;
    if (watches)
        tasks_abort_if(&map->tasks,
                       workers_to_avoid(&avoided, &map->take_stale_at, &map->workers, &map->tasks));
    if (!avoided || map->running)
        map->gives_up_at = DEADLINE_NEVER;
    else if (map->gives_up_at == DEADLINE_NEVER)
        map->gives_up_at = deadline_after(BUSY_ELSEWHERE_MS);
    map->is_taking = true;
    map->take_after = find_batch_to_follow(map);
    int64_t after_serial = map->take_after ? map->take_after->assignment.assignment.serial : 0;
    union pool_fields fields = {.take = {.after_serial = after_serial,
                                         .watches_members = watches,
                                         .members_version = map->workers.members_version}};
    waiter_send(map->waiter, &map->take,
                (struct message){MESSAGE_OPERATE, .code = POOL_TAKE, .object = pool,
                                 .value = avoided, .raw = fields.raw, .undo = POOL_RETURN,
                                 .to = pool.owner});
}

/* Returns when the pending take must be cancelled: 0 if that is now. */
static int64_t take_deadline(struct map *map) {
    if (!deadline_remaining_ms(map->gives_up_at)) {
        workers_give_up_awaited(&map->workers);
        map->gives_up_at = DEADLINE_NEVER;
        map->take_stale_at = 0;
    }
    int64_t deadline = MIN(map->take_stale_at, map->gives_up_at);
    return wants_worker(map) && deadline_remaining_ms(deadline) ? deadline : 0;
}

/* Asks for a worker if a batch is due. Then waits for any request to be answered, and returns it.
 * Returns NULL if the wait ended for another reason. */
static struct pending_request *await_answer(struct map *map, int64_t due, bool cancellable) {
    if (!map->is_taking && !deadline_remaining_ms(due))
        send_take(map);
    int64_t deadline = recall_batches(map);
    if (!map->is_taking && due != DEADLINE_NEVER)
        deadline = MIN(deadline, MIN(due, deadline_after(SHUTDOWN_CHECK_MS)));
    int64_t cancel_at = map->is_taking ? take_deadline(map) : DEADLINE_NEVER;
    struct pending_request *cancel = cancel_at ? NULL : &map->take;
    int timeout_ms = deadline_remaining_ms(cancel ? deadline : MIN(deadline, cancel_at));
    struct pending_request *answered = NULL;
    /* A shutdown fails the map here, before its workers' exits can be taken for deaths. */
    tasks_abort_if(&map->tasks,
                   waiter_next(map->waiter, &answered, cancel, timeout_ms, cancellable));
    return answered;
}

static void run(struct map *map) {
    for (;;) {
        bool is_cancelled = rchan_cancelled();
        if (is_cancelled) {
            tasks_abort_if(&map->tasks, cancel_check());
            abandon_running(map);
        }
        refill(map);
        int64_t due = tasks_next_due(&map->tasks);
        if (due == DEADLINE_NEVER && !map->running && !map->is_taking && !map->is_refilling)
            return;
        struct pending_request *answered = await_answer(map, due, !is_cancelled);
        if (answered == &map->take)
            on_take_answered(map);
        else if (answered == &map->refill)
            on_refill_answered(map);
        else if (answered)
            on_batch_answered(map, (struct batch_call *)answered);
        if (!map->is_taking)
            record_answered(map);
    }
}

rchan_status rchan_pmap_sized(rchan_value **out, const char *function, const rchan_value *list,
                              const rchan_pmap_options *options, size_t options_size) {
    rchan_pmap_options known;
    TRY(sized_read(&known, sizeof known, options, options_size));
    if (!function || !list)
        return fail_null(function ? "the list" : "the function's name");
    if (rchan_value_kind(list) != RCHAN_KIND_LIST)
        return rchan_fail_with(RCHAN_TYPE,
                               "rchan_pmap needs a list of items; make one with rchan_list_new");
    if (known.more)
        TRY(channel_check(known.more));
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO rchan_pool *own_pool = NULL;
    RCHAN_AUTO struct waiter *waiter = NULL;
    TRY(known.pool ? pool_check(known.pool) : rchan_pool_new(&own_pool, NULL));
    TRY(waiter_new(&waiter));
    struct map map = {function,
                      known.pool ? known.pool : own_pool,
                      .fixed_size = known.batch_size,
                      .auto_size = 1,
                      .waiter = waiter,
                      .gives_up_at = DEADLINE_NEVER,
                      .more = known.more};
    /* If a prefetched batch kills its worker, the answer to the batch before it can be lost, and
     * the death then counts against that one. The callbacks that act on a failure must not be
     * misled. */
    map.may_prefetch = !known.on_error && !known.retry_check;
    /* With no retries, one death would pass every item of its batch to `on_error`. */
    if (!known.batch_size && known.on_error && !known.retries)
        map.fixed_size = 1;
    TRY(tasks_open(&map.tasks, &known, out));
    TRY(tasks_add(&map.tasks, list));
    run(&map);
    workers_free(&map.workers);
    return error_restore(&saved, tasks_close(&map.tasks, out));
}
