/* rchan_pmap. The calling thread runs the whole map, in a loop:
 *
 * 1. While the task table (task_table.c) has items that are due, the thread keeps one POOL_TAKE
 *    pending, to ask the pool for an idle worker.
 * 2. When the pool assigns a worker, the thread sends it the next batch, as a call of
 *    BATCH_FUNCTION through the pool (pool.h). Any number of these calls can be pending.
 * 3. When a call is answered, the thread records each item's outcome in the task table, and uses
 *    the time that the batch took to choose the size of the next.
 * 4. The map ends when no item is waiting and no request is pending.
 *
 * Recording an outcome may run a user's callback, which may itself need a worker of the pool. So
 * the thread cancels its POOL_TAKE first, and records nothing until that has been answered.
 *
 * `struct map` belongs to the calling thread and needs no lock. The thread never holds the core's
 * lock while it runs a callback. */
#include "abi/sized.h"
#include "channels/parallel/pool.h"
#include "channels/parallel/task_table.h"
#include "channels/support.h"

#include <sys/param.h>

/* Its arguments are the user's function, a list of items, and whether it may stop early. Its result
 * is the seconds that it took, and a list of (status, result or error) for the items that ran. */
#define BATCH_FUNCTION "rchan.pmap.batch"

/* How long a batch of automatic size should take. That is long beside a round trip, and short
 * enough for progress to look smooth. */
enum { TARGET_BATCH_MS = 5 };

/* A batch of automatic size stops after this long. Its other items go back to the task table, for
 * idle workers to share. */
enum { MAX_BATCH_MS = 4 * TARGET_BATCH_MS };

/* A batch of automatic size is at most MAX_GROWTH times as long as one that has been timed. It also
 * leaves enough items for MIN_BATCHES_PER_WORKER batches on each worker, so that the last batches
 * are small and the workers finish together. */
enum { MAX_GROWTH = 4, MIN_BATCHES_PER_WORKER = 2 };

/* A map that only waits for a retry's delay has no request that a shutdown would fail, so it wakes
 * this often to check for one. */
enum { SHUTDOWN_CHECK_MS = 100 };

/* The worker's side. */

/* Fails only if the outcome cannot be packed. */
static rchan_status run_item(rchan_value **outcome, const char *function, const rchan_value *items,
                             size_t index) {
    RCHAN_AUTO rchan_value *item = NULL;
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_status status = rchan_value_at(items, index, &item);
    if (!status)
        status = function_run(function, item, &result);
    if (status)
        return rchan_pack(outcome, (int)status, rchan_error());
    return rchan_pack(outcome, (int)RCHAN_OK, result);
}

static rchan_status run_batch(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO const char *function = NULL;
    RCHAN_AUTO rchan_value *items = NULL;
    RCHAN_AUTO struct list_builder *outcomes = NULL;
    RCHAN_AUTO rchan_value *list = NULL;
    bool may_stop = false;
    TRY(rchan_unpack(args, &function, &items, &may_stop));
    TRY(list_builder_new(&outcomes, rchan_value_length(items)));
    int64_t start = clock_ns();
    int64_t deadline = deadline_after(may_stop ? MAX_BATCH_MS : RCHAN_FOREVER);
    for (size_t i = 0; i < outcomes->count; i++) {
        if (i > 0 && !deadline_remaining_ms(deadline))
            break;
        TRY(run_item(&outcomes->at[i], function, items, i));
    }
    TRY(list_builder_finish(&list, outcomes));
    return rchan_pack(result, (double)(clock_ns() - start) / 1e9, list);
}

__attribute__((constructor)) static void register_batch_function(void) {
    function_register_wrapper(BATCH_FUNCTION, run_batch);
}

/* The caller's side. */

struct batch_call {
    struct pending_request pending;
    struct batch_call *prev, *next;
    struct batch batch;
    int worker;
};

struct map {
    const char *function;
    const rchan_value *list;
    const rchan_pool *pool;
    struct task_table tasks;
    size_t fixed_size; /* of every batch, or 0 if the size is automatic */
    size_t auto_size;  /* how many items are thought to take TARGET_BATCH_MS */

    struct waiter *waiter;
    struct pending_request take;
    bool is_taking; /* `take` has been sent, and its answer has not been handled */
    struct batch_call *running;
    struct batch_call *answered; /* their outcomes have yet to be recorded */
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

static size_t choose_size(const struct map *map, size_t workers) {
    if (map->fixed_size)
        return map->fixed_size;
    size_t left = map->tasks.results->count - map->tasks.done;
    return MIN(left / (MIN_BATCHES_PER_WORKER * workers) + 1, map->auto_size);
}

static void update_auto_size(struct map *map, size_t items, double seconds) {
    double ideal = (double)items * (TARGET_BATCH_MS / 1e3) / (seconds + 1e-9);
    size_t limit = MAX(MAX_GROWTH * items, map->auto_size);
    map->auto_size = ideal < (double)limit ? (size_t)ideal + 1 : limit;
}

static rchan_status pack_batch(rchan_value **out, const struct map *map, struct batch batch) {
    RCHAN_AUTO struct list_builder *builder = NULL;
    RCHAN_AUTO rchan_value *items = NULL;
    TRY(list_builder_new(&builder, batch.count));
    for (size_t i = 0; i < batch.count; i++)
        TRY(rchan_value_at(map->list, batch.first + i, &builder->at[i]));
    TRY(list_builder_finish(&items, builder));
    return rchan_pack(out, map->function, items, !map->fixed_size);
}

static rchan_status send_batch(struct map *map, const struct message *assignment) {
    RCHAN_AUTO rchan_value *batch_args = NULL;
    RCHAN_AUTO rchan_value *args = NULL;
    union pool_fields fields = pool_fields_of(assignment);
    struct batch batch =
        tasks_next_batch(&map->tasks, choose_size(map, fields.assignment.pool_size));
    TRY(pack_batch(&batch_args, map, batch));
    TRY(assignment_pack_call(&args, map->pool, assignment, BATCH_FUNCTION, batch_args));
    struct batch_call *call = malloc(sizeof *call);
    if (!call)
        return fail_memory();
    *call = (struct batch_call){.batch = batch, .worker = (int)fields.assignment.worker};
    DL_APPEND(map->running, call);
    waiter_send(map->waiter, &call->pending,
                (struct message){MESSAGE_CALL, .code = CALL_REPLY, .text = POOL_FUNCTION,
                                 .value = args, .to = call->worker});
    return RCHAN_OK;
}

/* No batch is sent while an answered one is unrecorded, because that one may end the map. */
static bool wants_worker(const struct map *map) { return !map->tasks.status && !map->answered; }

/* The pool has no worker left, or its owner has died. Each waiting item fails by itself, so that
 * the user's `on_error` can still give it a result. */
static void fail_waiting_items(struct task_table *tasks, const char *error) {
    while (tasks_next_due(tasks) != DEADLINE_NEVER) {
        struct batch item = tasks_next_batch(tasks, 1);
        tasks_fail(tasks, (rchan_pmap_failure){item.first, item.attempts, 0, RCHAN_DIED, error});
    }
}

/* RCHAN_TIMEOUT means that the map has cancelled the take, and needs no action. */
static void on_take_answered(struct map *map) {
    struct request *take = &map->take.request;
    map->is_taking = false;
    if (take->reply) {
        if (wants_worker(map))
            tasks_abort_if(&map->tasks, send_batch(map, take->reply));
        /* Gives the worker back to the pool if no batch went to it. A failed send aborts the map,
         * so after that no worker is wanted either. */
        if (!wants_worker(map))
            assignment_cancel(map->pool, take->reply);
    } else if (take->status == RCHAN_DIED) {
        fail_waiting_items(&map->tasks, error_of(take));
    } else if (take->status != RCHAN_TIMEOUT) {
        tasks_abort_if(&map->tasks, status_of(take));
    }
    request_clear(take);
}

/* Recording outcomes. */

static void record_failure(struct map *map, const struct batch_call *call, size_t i,
                           rchan_status status, const char *error) {
    tasks_fail(&map->tasks, (rchan_pmap_failure){call->batch.first + i, call->batch.attempts + 1,
                                                 call->worker, status, error});
}

static rchan_status record_item(struct map *map, const struct batch_call *call,
                                const rchan_value *outcomes, size_t i) {
    RCHAN_AUTO rchan_value *result_or_error = NULL;
    RCHAN_AUTO const char *error = NULL;
    int status = RCHAN_OK;
    TRY(rchan_value_at(outcomes, i, &status, &result_or_error));
    if (!status) {
        tasks_succeed(&map->tasks, call->batch.first + i, result_or_error);
        return RCHAN_OK;
    }
    TRY(rchan_unpack(result_or_error, &error));
    record_failure(map, call, i, status, error);
    return RCHAN_OK;
}

/* A failure of this function ends the map. The failure of an item does not make it fail. */
static rchan_status record_batch(struct map *map, const struct batch_call *call) {
    const struct request *request = &call->pending.request;
    struct batch batch = call->batch;
    if (request->status == RCHAN_DIED) {
        for (size_t i = 0; i < batch.count; i++)
            record_failure(map, call, i, RCHAN_DIED, error_of(request));
        return RCHAN_OK;
    }
    RCHAN_AUTO rchan_value *outcomes = NULL;
    double seconds = 0;
    TRY(status_of(request));
    TRY(rchan_unpack(request->reply->value, &seconds, &outcomes));
    size_t ran = rchan_value_length(outcomes);
    for (size_t i = 0; i < ran; i++)
        TRY(record_item(map, call, outcomes, i));
    if (ran == batch.count) {
        update_auto_size(map, ran, seconds);
        return RCHAN_OK;
    }
    map->auto_size = 1; /* the batch met a slow item, and the following ones may be slow too */
    tasks_requeue(&map->tasks, (struct batch){.first = batch.first + ran,
                                              .count = batch.count - ran,
                                              .attempts = batch.attempts});
    return RCHAN_OK;
}

/* The loop. */

static void remove_call(struct batch_call **list, struct batch_call *call) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(*list, call);
}

static void free_call(struct batch_call **list, struct batch_call *call) {
    remove_call(list, call);
    request_clear(&call->pending.request);
    free(call);
}

/* A cancelled map does not wait for its batches. They run on, and each worker returns itself to the
 * pool. A call that has been answered already stays listed until waiter_next gives it. */
static void abandon_running(struct map *map) {
    struct core *core = owner_lock();
    for (struct batch_call *call = map->running, *next = NULL; call; call = next) {
        next = call->next;
        if (call->pending.request.id) {
            request_abandon(core, &call->pending.request);
            free_call(&map->running, call);
        }
    }
    owner_send_and_unlock(core);
}

static void send_take(struct map *map) {
    struct object_id pool = proxy_id(map->pool);
    map->is_taking = true;
    waiter_send(map->waiter, &map->take,
                (struct message){MESSAGE_OPERATE, .code = POOL_TAKE, .object = pool,
                                 .undo = POOL_RETURN, .to = pool.owner});
}

/* Asks for a worker if a batch is due. Then waits for any request to be answered, and returns it.
 * Returns NULL if the wait ended for another reason. */
static struct pending_request *await_answer(struct map *map, int64_t due, bool cancellable) {
    int until_due_ms = deadline_remaining_ms(due);
    if (!map->is_taking && until_due_ms == 0)
        send_take(map);
    int timeout_ms = map->is_taking ? RCHAN_FOREVER : MIN(until_due_ms, SHUTDOWN_CHECK_MS);
    struct pending_request *cancel = map->is_taking && !wants_worker(map) ? &map->take : NULL;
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
        int64_t due = tasks_next_due(&map->tasks);
        if (due == DEADLINE_NEVER && !map->running && !map->is_taking)
            return;
        struct pending_request *answered = await_answer(map, due, !is_cancelled);
        if (answered == &map->take) {
            on_take_answered(map);
        } else if (answered) {
            struct batch_call *call = (struct batch_call *)answered;
            remove_call(&map->running, call);
            DL_APPEND(map->answered, call);
        }
        while (map->answered && !map->is_taking) {
            tasks_abort_if(&map->tasks, record_batch(map, map->answered));
            free_call(&map->answered, map->answered);
        }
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
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO rchan_pool *own_pool = NULL;
    RCHAN_AUTO struct waiter *waiter = NULL;
    TRY(known.pool ? pool_check(known.pool) : rchan_pool_new(&own_pool, NULL));
    TRY(waiter_new(&waiter));
    struct map map = {function,
                      list,
                      known.pool ? known.pool : own_pool,
                      .fixed_size = known.batch_size,
                      .auto_size = 1,
                      .waiter = waiter};
    /* With no retries, one death would pass every item of its batch to `on_error`. */
    if (!known.batch_size && known.on_error && !known.retries)
        map.fixed_size = 1;
    TRY(tasks_open(&map.tasks, rchan_value_length(list), &known));
    run(&map);
    return error_restore(&saved, tasks_close(&map.tasks, out));
}
