#include "channels/parallel/task_table.h"

#include "runtime/base/error.h"
#include "runtime/base/handle.h"
#include "runtime/base/thread.h"

#include <stdlib.h>
#include <utlist.h>

/* Workers often die together. The pause lets the others' deaths be noticed, or an item could use up
 * its attempts on workers that never start it. */
enum { DEFAULT_RUNS_AFTER_DEATHS = 3, PAUSE_AFTER_DEATH_MS = 100 };

rchan_status tasks_open(struct task_table *task_table, size_t count, const rchan_pmap_options *options) {
    *task_table = (struct task_table){.options = *options};
    for (size_t i = 0; options->retry_delays_ms && i < options->retries; i++)
        if (options->retry_delays_ms[i] < 0)
            return rchan_fail_with(RCHAN_INVALID, "retry delay %zu is negative", i);
    if (options->retry_delays_ms && !options->retries)
        return rchan_fail_with(RCHAN_INVALID,
                               "there are retry delays, but `retries` does not say how many");
    return row_new(&task_table->results, count);
}

void tasks_abort_if(struct task_table *task_table, rchan_status status) {
    if (!status || task_table->status)
        return;
    task_table->status = status;
    task_table->error = text_copy(*rchan_error() ? rchan_error() : rchan_status_name(status));
}

int64_t tasks_next_due(const struct task_table *task_table) {
    if (task_table->status)
        return DEADLINE_NEVER;
    if (task_table->fresh < task_table->results->count)
        return 0;
    return task_table->waiting ? task_table->waiting->due : DEADLINE_NEVER;
}

static void drop_first(struct task_table *task_table) {
    struct lot *lot = task_table->waiting;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(task_table->waiting, lot);
    free(lot);
}

struct lot ledger_draw(struct task_table *task_table, size_t most) {
    struct lot *waiting = task_table->waiting;
    size_t fresh = task_table->results->count - task_table->fresh;
    if (!waiting || (fresh && deadline_remaining_ms(waiting->due))) {
        struct lot lot = {.first = task_table->fresh, .count = fresh < most ? fresh : most};
        task_table->fresh += lot.count;
        return lot;
    }
    struct lot lot = *waiting;
    lot.count = lot.count < most ? lot.count : most;
    waiting->first += lot.count;
    if (!(waiting->count -= lot.count))
        drop_first(task_table);
    return lot;
}

void tasks_requeue(struct task_table *task_table, struct lot lot) {
    struct lot *copy = lot.count ? malloc(sizeof *copy) : NULL;
    if (!copy) {
        tasks_abort_if(task_table, lot.count ? fail_memory() : RCHAN_OK);
        return;
    }
    *copy = lot;
    struct lot *before = task_table->waiting ? task_table->waiting->prev : NULL;
    while (before && before->due > lot.due)
        before = before == task_table->waiting ? NULL : before->prev;
    DL_APPEND_ELEM(task_table->waiting, before, copy);
}

void tasks_succeed(struct task_table *task_table, size_t index, const rchan_value *result) {
    const rchan_pmap_options *options = &task_table->options;
    task_table->results->at[index] = handle_share(result);
    task_table->done++;
    if (!options->progress || task_table->status)
        return;
    error_clear();
    tasks_abort_if(task_table, options->progress(index, result, task_table->done, task_table->results->count,
                                           options->context));
}

static bool deserves_retry(const rchan_pmap_options *options, const rchan_pmap_failure *failure) {
    bool has_policy = options->retries || options->on_error;
    bool allowed =
        has_policy ? (size_t)failure->attempts <= options->retries
                   : failure->status == RCHAN_DIED && failure->attempts < DEFAULT_RUNS_AFTER_DEATHS;
    return failure->worker && allowed &&
           (!options->retry_check || options->retry_check(failure, options->context));
}

static rchan_status hand_to_handler(struct task_table *task_table, const rchan_pmap_failure *failure) {
    const rchan_pmap_options *options = &task_table->options;
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_fail("%s", failure->error); /* so that a handler can just return the status */
    rchan_status status =
        options->on_error ? options->on_error(failure, &result, options->context) : failure->status;
    if (!status && result && handle_type(result) != HANDLE_VALUE)
        status = rchan_fail("the handler's result is not an rchan_value; make one with rchan_pack");
    if (status || (!result && (status = rchan_pack(&result))))
        return status;
    tasks_succeed(task_table, failure->index, result);
    return RCHAN_OK;
}

void ledger_fail(struct task_table *task_table, rchan_pmap_failure failure) {
    const int *delays = task_table->options.retry_delays_ms;
    if (task_table->status)
        return;
    if (failure.status == RCHAN_NOT_FOUND) { /* no retry or handler mends a wrong name */
        tasks_abort_if(task_table, rchan_fail_with(failure.status, "%s", failure.error));
        return;
    }
    if (deserves_retry(&task_table->options, &failure)) {
        int delay = delays ? delays[failure.attempts - 1] : 0;
        if (failure.status == RCHAN_DIED && delay < PAUSE_AFTER_DEATH_MS)
            delay = PAUSE_AFTER_DEATH_MS;
        tasks_requeue(task_table, (struct lot){.first = failure.index,
                                             .count = 1,
                                             .attempts = failure.attempts,
                                             .due = deadline_after(delay)});
        return;
    }
    rchan_status status = hand_to_handler(task_table, &failure);
    if (status && failure.attempts > 1)
        rchan_fail("item %zu, after %d attempts: %s", failure.index, failure.attempts,
                   rchan_error());
    else if (status)
        rchan_fail("item %zu: %s", failure.index, rchan_error());
    tasks_abort_if(task_table, status);
}

static rchan_status list_partial(rchan_value **out, struct row *results) {
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < results->count; i++) {
        RCHAN_AUTO rchan_value *result = results->at[i];
        results->at[i] = NULL;
        if (result)
            status = rchan_pack(&results->at[i], i, result);
    }
    return status ? status : list_builder_finish(out, results);
}

rchan_status tasks_close(struct task_table *task_table, rchan_value **out) {
    RCHAN_AUTO struct row *results = task_table->results;
    RCHAN_AUTO const char *error = task_table->error;
    while (task_table->waiting)
        drop_first(task_table);
    if (!task_table->status)
        return out ? list_builder_finish(out, results) : RCHAN_OK;
    if (task_table->options.partial)
        list_partial(task_table->options.partial, results);
    return rchan_fail_with(task_table->status, "%s", error ? error : "out of memory");
}
