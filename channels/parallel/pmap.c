/* The caller's side of a pmap. One thread keeps a request for an idle worker and a call for each
 * batch under way, and acts on whichever is answered first. ledger.c decides what is to be run. */
#include "abi/sized.h"
#include "channels/parallel/batch.h"
#include "channels/parallel/task_table.h"
#include "channels/parallel/pool.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/driver/request.h"
#include "runtime/driver/cancel.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/sleeper.h"

#include <utlist.h>

/* A batch of automatic size is at most this share of what is left for each worker, so that the last
 * ones are small and all finish together. */
enum { BATCHES_LEFT_PER_WORKER = 2, GROWTH = 4 };

/* Nothing wakes a map that is only waiting out a retry's delay. */
enum { SHUTDOWN_CHECK_MS = 100 };

struct batch {
    struct pending_request call;
    struct batch *prev, *next;
    struct lot lot;
    int worker;
};

struct map {
    const char *function;
    const rchan_value *list;
    const rchan_pool *pool;
    struct task_table task_table;
    size_t given_size; /* 0 for automatic */
    size_t size;       /* of the next automatic batch */

    struct waits_for waits_for;
    struct pending_request take;
    bool is_taking;
    struct batch *batches;  /* under way */
    struct batch *finished; /* answered, and not yet recorded */
};

static void ask(struct map *map, struct pending_request *pending_request, struct message draft) {
    core_lock(&process.core);
    sleeper_ask(&map->waits_for, pending_request, &draft);
    core_unlock(&process.core);
}

static size_t choose_size(const struct map *map, size_t workers) {
    if (map->given_size)
        return map->given_size;
    size_t left = map->task_table.results->count - map->task_table.done;
    size_t share = left / (BATCHES_LEFT_PER_WORKER * workers) + 1;
    return share < map->size ? share : map->size;
}

static void learn_pace(struct map *map, size_t items, double seconds) {
    double fitting = (double)items * BATCH_SECONDS / (seconds + 1e-9);
    size_t most = GROWTH * items > map->size ? GROWTH * items : map->size;
    map->size = fitting < (double)most ? (size_t)fitting + 1 : most;
}

static rchan_status pack_batch(rchan_value **out, const struct map *map, struct lot lot,
                               const struct message *loan) {
    RCHAN_AUTO struct row *row = NULL;
    RCHAN_AUTO rchan_value *items = NULL;
    RCHAN_AUTO rchan_value *args = NULL;
    rchan_status status = row_new(&row, lot.count);
    for (size_t i = 0; !status && i < lot.count; i++)
        status = rchan_value_at(map->list, lot.first + i, &row->at[i]);
    if (status || (status = list_builder_finish(&items, row)) ||
        (status = rchan_pack(&args, map->function, items, !map->given_size)))
        return status;
    return loan_pack_call(out, map->pool, loan, BATCH_FUNCTION, args);
}

static rchan_status send_batch(struct map *map, const struct message *loan) {
    RCHAN_AUTO rchan_value *args = NULL;
    struct lot lot = ledger_draw(&map->task_table, choose_size(map, loan->numbers[LOAN_MEMBERS]));
    rchan_status status = pack_batch(&args, map, lot, loan);
    struct batch *batch = status ? NULL : malloc(sizeof *batch);
    if (!batch)
        return status ? status : fail_memory();
    *batch = (struct batch){.lot = lot, .worker = (int)loan->numbers[LOAN_WORKER]};
    DL_APPEND(map->batches, batch);
    ask(map, &batch->call,
        (struct message){MESSAGE_CALL, .code = CALL_REPLY, .text = POOL_FUNCTION, .value = args,
                         .to = batch->worker});
    return RCHAN_OK;
}

static const char *error_of(const struct request *request) {
    return request->error ? request->error : rchan_status_name(request->status);
}

/* Each item that has no worker to run it fails, and can still go to the handler. */
static void use_loan(struct map *map, const struct request *take) {
    struct task_table *task_table = &map->task_table;
    map->is_taking = false;
    if (take->reply) {
        bool wanted = !task_table->status && !map->finished; /* a finished batch may end the map */
        if (wanted)
            tasks_abort_if(task_table, send_batch(map, take->reply));
        if (!wanted || task_table->status)
            assignment_cancel(map->pool, take->reply);
        return;
    }
    if (take->status == RCHAN_TIMEOUT) /* it was withdrawn */
        return;
    if (take->status != RCHAN_DIED)
        tasks_abort_if(task_table, process_report(take->status, take->error));
    while (tasks_next_due(task_table) != DEADLINE_NEVER) {
        struct lot lot = ledger_draw(task_table, 1);
        ledger_fail(task_table,
                    (rchan_pmap_failure){lot.first, lot.attempts, 0, RCHAN_DIED, error_of(take)});
    }
}

static rchan_status record_outcome(struct map *map, const struct batch *batch,
                                   const rchan_value *outcomes, size_t i) {
    RCHAN_AUTO rchan_value *content = NULL;
    RCHAN_AUTO const char *error = NULL;
    int failure = RCHAN_OK;
    size_t index = batch->lot.first + i;
    rchan_status status = rchan_value_at(outcomes, i, &failure, &content);
    if (!status && !failure)
        tasks_succeed(&map->task_table, index, content);
    else if (!status && !(status = rchan_unpack(content, &error)))
        ledger_fail(&map->task_table, (rchan_pmap_failure){index, batch->lot.attempts + 1,
                                                       batch->worker, failure, error});
    return status;
}

static rchan_status record_batch(struct map *map, const struct batch *batch) {
    const struct request *call = &batch->call.request;
    struct lot lot = batch->lot;
    if (call->status == RCHAN_DIED) {
        for (size_t i = 0; i < lot.count; i++)
            ledger_fail(&map->task_table,
                        (rchan_pmap_failure){lot.first + i, lot.attempts + 1, batch->worker,
                                             RCHAN_DIED, error_of(call)});
        return RCHAN_OK;
    }
    RCHAN_AUTO rchan_value *outcomes = NULL;
    double seconds = 0;
    rchan_status status = call->status ? process_report(call->status, call->error)
                                       : rchan_unpack(call->reply->value, &seconds, &outcomes);
    size_t ran = rchan_value_length(outcomes);
    for (size_t i = 0; !status && i < ran; i++)
        status = record_outcome(map, batch, outcomes, i);
    if (ran < lot.count) /* it met a slow item, and those that follow may be slow too */
        map->size = 1;
    else
        learn_pace(map, ran, seconds);
    tasks_requeue(
        &map->task_table,
        (struct lot){.first = lot.first + ran, .count = lot.count - ran, .attempts = lot.attempts});
    return status;
}

static void unlist(struct batch **list, struct batch *batch) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(*list, batch);
}

static void free_call(struct batch **list, struct batch *batch) {
    unlist(list, batch);
    request_clear(&batch->call.request);
    free(batch);
}

/* The batches of a cancelled map run on, and their workers give themselves back. */
static void abandon_running(struct map *map) {
    core_lock(&process.core);
    for (struct batch *batch = map->batches, *next = NULL; batch; batch = next) {
        next = batch->next;
        if (batch->call.request.id) {
            request_abandon(&process.core, &batch->call.request);
            free_call(&map->batches, batch);
        }
    }
    core_unlock(&process.core);
}

/* A map that shutdown cuts short must not pass for one whose workers died. */
static void check_running(struct map *map) {
    if (process.leaving)
        tasks_abort_if(&map->task_table, rchan_fail_with(RCHAN_INVALID, "rchan is shutting down"));
}

static struct pending_request *await_answer(struct map *map, int64_t due, bool cancellable) {
    struct core *core = &process.core;
    if (!map->is_taking && !deadline_remaining_ms(due)) {
        map->is_taking = true;
        ask(map, &map->take,
            addressed((struct message){.code = POOL_TAKE, .undo = POOL_RETURN},
                      (const struct reference *)map->pool));
    }
    if (due != DEADLINE_NEVER && deadline_remaining_ms(due) > SHUTDOWN_CHECK_MS)
        due = deadline_after(SHUTDOWN_CHECK_MS);
    core_lock(core);
    if (map->is_taking && (map->task_table.status || map->finished))
        request_cancel(core, &map->take.request);
    int64_t deadline = map->is_taking ? DEADLINE_NEVER : due;
    struct pending_request *answered = waiter_wait(&map->waits_for, deadline, cancellable);
    core_unlock(core);
    check_running(map);
    return answered;
}

/* A batch is recorded only while no worker is being asked for, since a callback may want one. */
static void step(struct map *map, int64_t due, bool cancellable) {
    struct pending_request *answered = await_answer(map, due, cancellable);
    if (answered == &map->take) {
        use_loan(map, &answered->request);
        request_clear(&answered->request);
    } else if (answered) {
        unlist(&map->batches, (struct batch *)answered);
        DL_APPEND(map->finished, (struct batch *)answered);
    }
    while (map->finished && !map->is_taking) {
        tasks_abort_if(&map->task_table, record_batch(map, map->finished));
        free_call(&map->finished, map->finished);
    }
}

static void run(struct map *map) {
    sleeper_init(&map->waits_for);
    for (;;) {
        bool cancelled = rchan_cancelled();
        if (cancelled) {
            tasks_abort_if(&map->task_table, cancel_check());
            abandon_running(map);
        }
        int64_t due = tasks_next_due(&map->task_table);
        if (due == DEADLINE_NEVER && !map->batches && !map->is_taking)
            break;
        step(map, due, !cancelled);
    }
    sleeper_destroy(&map->waits_for);
}

rchan_status rchan_pmap_sized(rchan_value **out, const char *function, const rchan_value *list,
                              const rchan_pmap_options *options, size_t options_size) {
    rchan_pmap_options known;
    if (sized_read(&known, sizeof known, options, options_size))
        return RCHAN_UNSUPPORTED;
    options = &known;
    if (!function || !list)
        return fail_null(function ? "the list" : "the function's name");
    if (rchan_value_kind(list) != RCHAN_KIND_LIST)
        return rchan_fail_with(RCHAN_TYPE,
                               "rchan_pmap needs a list of items; make one with rchan_list_new");
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO rchan_pool *own_pool = NULL;
    rchan_status status =
        options->pool ? pool_check(options->pool) : rchan_pool_new(&own_pool, NULL);
    struct map map = {function, list, options->pool ? options->pool : own_pool, .size = 1};
    map.given_size =
        options->batch_size ? options->batch_size : options->on_error && !options->retries;
    if (status || (status = tasks_open(&map.task_table, rchan_value_length(list), options)))
        return status;
    run(&map);
    return error_restore(&saved, tasks_close(&map.task_table, out));
}
