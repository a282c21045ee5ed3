#include "channels/parallel/task_table.h"

#include "channels/support.h"

#include <sys/param.h>

/* With neither `retries` nor `on_error`, an item whose workers die is tried this often in all. */
enum { DEFAULT_ATTEMPTS_AFTER_DEATHS = 3 };

/* Workers often die together. A delay lets the other deaths be noticed before the retry. Without it
 * an item could use up its attempts on workers that are dead already. */
enum { MIN_DELAY_AFTER_DEATH_MS = 100 };

rchan_status tasks_open(struct task_table *tasks, size_t count, const rchan_pmap_options *options) {
    *tasks = (struct task_table){.options = *options};
    for (size_t i = 0; options->retry_delays_ms && i < options->retries; i++)
        if (options->retry_delays_ms[i] < 0)
            return rchan_fail_with(RCHAN_INVALID, "retry delay %zu is negative", i);
    if (options->retry_delays_ms && !options->retries)
        return rchan_fail_with(RCHAN_INVALID,
                               "there are retry delays, but `retries` does not say how many");
    return list_builder_new(&tasks->results, count);
}

void tasks_abort_if(struct task_table *tasks, rchan_status status) {
    if (!status || tasks->status)
        return;
    tasks->status = status;
    tasks->error = strdup(*rchan_error() ? rchan_error() : rchan_status_name(status));
}

/* The items that wait to run. */

int64_t tasks_next_due(const struct task_table *tasks) {
    if (tasks->status)
        return DEADLINE_NEVER;
    if (tasks->next_new < tasks->results->count)
        return 0;
    return tasks->requeued ? tasks->requeued->due : DEADLINE_NEVER;
}

static void free_first_requeued(struct task_table *tasks) {
    struct batch *batch = tasks->requeued;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(tasks->requeued, batch);
    free(batch);
}

struct batch tasks_next_batch(struct task_table *tasks, size_t max_items) {
    struct batch *requeued = tasks->requeued;
    size_t new_items = tasks->results->count - tasks->next_new;
    if (!requeued || (new_items && deadline_remaining_ms(requeued->due))) {
        struct batch batch = {.first = tasks->next_new, .count = MIN(new_items, max_items)};
        tasks->next_new += batch.count;
        return batch;
    }
    struct batch batch = *requeued;
    batch.count = MIN(batch.count, max_items);
    requeued->first += batch.count;
    requeued->count -= batch.count;
    if (!requeued->count)
        free_first_requeued(tasks);
    return batch;
}

void tasks_requeue(struct task_table *tasks, struct batch batch) {
    if (!batch.count)
        return;
    struct batch *copy = malloc(sizeof *copy);
    if (!copy) {
        tasks_abort_if(tasks, fail_memory());
        return;
    }
    *copy = batch;
    /* A retry is usually due last, so the search for its place starts at the end. */
    struct batch *before = tasks->requeued ? tasks->requeued->prev : NULL;
    while (before && before->due > batch.due)
        before = before == tasks->requeued ? NULL : before->prev;
    DL_APPEND_ELEM(tasks->requeued, before, copy);
}

/* The outcomes of items. */

void tasks_succeed(struct task_table *tasks, size_t index, const rchan_value *result) {
    const rchan_pmap_options *options = &tasks->options;
    tasks->results->at[index] = retained(result);
    tasks->done++;
    if (!options->progress || tasks->status)
        return;
    if (*rchan_error())
        rchan_fail("%s", ""); /* so that a failure with no message does not get a stale one */
    tasks_abort_if(tasks, options->progress(index, result, tasks->done, tasks->results->count,
                                            options->context));
}

/* An item is not retried if no worker was left to run it. */
static bool should_retry(const rchan_pmap_options *options, const rchan_pmap_failure *failure) {
    bool is_allowed = false;
    if (options->retries || options->on_error)
        is_allowed = (size_t)failure->attempts <= options->retries;
    else if (failure->status == RCHAN_DIED)
        is_allowed = failure->attempts < DEFAULT_ATTEMPTS_AFTER_DEATHS;
    if (!is_allowed || !failure->worker)
        return false;
    return !options->retry_check || options->retry_check(failure, options->context);
}

static void schedule_retry(struct task_table *tasks, const rchan_pmap_failure *failure) {
    const int *delays_ms = tasks->options.retry_delays_ms;
    int delay_ms = delays_ms ? delays_ms[failure->attempts - 1] : 0;
    if (failure->status == RCHAN_DIED)
        delay_ms = MAX(delay_ms, MIN_DELAY_AFTER_DEATH_MS);
    tasks_requeue(tasks, (struct batch){.first = failure->index,
                                        .count = 1,
                                        .attempts = failure->attempts,
                                        .due = deadline_after(delay_ms)});
}

/* Gets a substitute result from the user's `on_error`. Fails as the item did if there is none. */
static rchan_status call_error_handler(struct task_table *tasks,
                                       const rchan_pmap_failure *failure) {
    const rchan_pmap_options *options = &tasks->options;
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_fail("%s", failure->error); /* so that a handler can just return the status */
    if (!options->on_error)
        return failure->status;
    TRY(options->on_error(failure, &result, options->context));
    if (!result)
        TRY(rchan_pack(&result));
    if (!has_type(result, HANDLE_VALUE))
        return rchan_fail("the handler's result is not an rchan_value; make one with rchan_pack");
    tasks_succeed(tasks, failure->index, result);
    return RCHAN_OK;
}

void tasks_fail(struct task_table *tasks, rchan_pmap_failure failure) {
    if (tasks->status)
        return;
    if (failure.status == RCHAN_NOT_FOUND) { /* no retry or handler can help an unknown function */
        tasks_abort_if(tasks, rchan_fail_with(failure.status, "%s", failure.error));
        return;
    }
    if (should_retry(&tasks->options, &failure)) {
        schedule_retry(tasks, &failure);
        return;
    }
    rchan_status status = call_error_handler(tasks, &failure);
    if (status && failure.attempts > 1)
        rchan_fail("item %zu, after %d attempts: %s", failure.index, failure.attempts,
                   rchan_error());
    else if (status)
        rchan_fail("item %zu: %s", failure.index, rchan_error());
    tasks_abort_if(tasks, status);
}

/* Replaces each result with the tuple (index, result), and lists those. */
static rchan_status list_partial(rchan_value **out, struct list_builder *results) {
    for (size_t i = 0; i < results->count; i++) {
        RCHAN_AUTO rchan_value *result = results->at[i];
        results->at[i] = NULL;
        if (result)
            TRY(rchan_pack(&results->at[i], i, result));
    }
    return list_builder_finish(out, results);
}

rchan_status tasks_close(struct task_table *tasks, rchan_value **out) {
    RCHAN_AUTO struct list_builder *results = tasks->results;
    while (tasks->requeued)
        free_first_requeued(tasks);
    if (!tasks->status)
        return out ? list_builder_finish(out, results) : RCHAN_OK;
    if (tasks->options.partial)
        list_partial(tasks->options.partial, results);
    rchan_fail("%s", tasks->error ? tasks->error : "out of memory");
    free(tasks->error);
    return tasks->status;
}
