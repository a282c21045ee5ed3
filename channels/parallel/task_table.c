#include "channels/parallel/task_table.h"

#include "channels/parallel/list_builder.h"
#include "channels/support.h"

#include <sys/param.h>

/* With neither `retries` nor `on_error`, an item whose workers die is tried this often in all. */
enum { DEFAULT_ATTEMPTS_AFTER_DEATHS = 3 };

/* Workers often die together. A delay lets the other deaths be noticed before the retry. Without it
 * an item could use up its attempts on workers that are dead already. */
enum { MIN_DELAY_AFTER_DEATH_MS = 100 };

/* The results of consecutive items. */
struct run {
    size_t first;
    rchan_value *results; /* a list */
};

/* Consecutive items, in the list in which they were added. */
struct chunk {
    struct chunk *prev, *next;
    size_t first, unfinished;
    const rchan_value *list;
};

rchan_status tasks_open(struct task_table *tasks, const rchan_pmap_options *options,
                        bool wants_results) {
    *tasks = (struct task_table){*options, .keeps_results = wants_results || options->partial};
    for (size_t i = 0; options->retry_delays_ms && i < options->retries; i++)
        if (options->retry_delays_ms[i] < 0)
            return rchan_fail_with(RCHAN_INVALID, "retry delay %zu is negative", i);
    if (options->retry_delays_ms && !options->retries)
        return rchan_fail_with(RCHAN_INVALID,
                               "there are retry delays, but `retries` does not say how many");
    return RCHAN_OK;
}

void tasks_abort_if(struct task_table *tasks, rchan_status status) {
    if (!status || tasks->status)
        return;
    tasks->status = status;
    tasks->error = strdup(*rchan_error() ? rchan_error() : rchan_status_name(status));
    tasks->error_value = rchan_error_take_value();
}

/* The items. */

rchan_status tasks_add(struct task_table *tasks, const rchan_value *list) {
    ASSERT(tasks->next_new == tasks->count);
    size_t count = rchan_value_length(list);
    if (!count)
        return RCHAN_OK;
    struct chunk *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return fail_memory();
    *chunk = (struct chunk){.first = tasks->count, .unfinished = count, .list = retained(list)};
    DL_PREPEND(tasks->chunks, chunk);
    tasks->count += count;
    return RCHAN_OK;
}

/* The item must be unfinished. */
static struct chunk *chunk_of(const struct task_table *tasks, size_t item) {
    struct chunk *chunk = tasks->chunks;
    while (chunk->first > item)
        chunk = chunk->next;
    return chunk;
}

static void free_chunk(struct task_table *tasks, struct chunk *chunk) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(tasks->chunks, chunk);
    rchan_release(chunk->list);
    free(chunk);
}

rchan_status tasks_items(rchan_value **out, const struct task_table *tasks, struct batch batch) {
    const struct chunk *chunk = chunk_of(tasks, batch.first);
    return list_slice(out, chunk->list, batch.first - chunk->first, batch.count);
}

/* The items that wait to run. */

int64_t tasks_next_due(const struct task_table *tasks) {
    if (tasks->status)
        return DEADLINE_NEVER;
    if (tasks->next_new < tasks->count)
        return 0;
    return tasks->requeued ? tasks->requeued->due : DEADLINE_NEVER;
}

static void free_requeued(struct task_table *tasks, struct batch *batch) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(tasks->requeued, batch);
    free(batch);
}

size_t tasks_new_items(const struct task_table *tasks) {
    if (tasks->status || (tasks->requeued && !deadline_remaining_ms(tasks->requeued->due)))
        return 0;
    return tasks->count - tasks->next_new;
}

struct batch tasks_next_new_batch(struct task_table *tasks, size_t max_items) {
    size_t count = MIN(tasks->count - tasks->next_new, max_items);
    struct batch batch = {.first = tasks->next_new, .count = count};
    tasks->next_new += count;
    return batch;
}

struct batch tasks_next_batch(struct task_table *tasks, size_t max_items) {
    if (!tasks->requeued || tasks_new_items(tasks))
        return tasks_next_new_batch(tasks, max_items);
    return tasks_take_requeued(tasks, tasks->requeued, max_items);
}

struct batch tasks_take_requeued(struct task_table *tasks, struct batch *requeued,
                                 size_t max_items) {
    struct batch batch = *requeued;
    batch.count = MIN(batch.count, max_items);
    requeued->first += batch.count;
    requeued->count -= batch.count;
    if (!requeued->count)
        free_requeued(tasks, requeued);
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

static rchan_status report_progress(const struct task_table *tasks, size_t index,
                                    const rchan_value *result, size_t done) {
    if (*rchan_error())
        rchan_fail("%s", ""); /* so that a failure with no message does not get a stale one */
    return tasks->options.progress(index, result, done, tasks->count, tasks->options.context);
}

static rchan_status report_run(const struct task_table *tasks, struct run run) {
    size_t count = rchan_value_length(run.results);
    if (tasks->options.whole_batches)
        return report_progress(tasks, run.first, run.results, tasks->done + count);
    for (size_t i = 0; i < count; i++) {
        RCHAN_AUTO rchan_value *result = NULL;
        TRY(rchan_value_at(run.results, i, &result));
        TRY(report_progress(tasks, run.first + i, result, tasks->done + i + 1));
    }
    return RCHAN_OK;
}

static rchan_status keep_run(struct task_table *tasks, struct run run) {
    if (!buffer_reserve(&tasks->runs, sizeof run))
        return fail_memory();
    rchan_retain(run.results);
    memcpy(tasks->runs.bytes + tasks->runs.size, &run, sizeof run);
    tasks->runs.size += sizeof run;
    return RCHAN_OK;
}

void tasks_succeed(struct task_table *tasks, size_t first, const rchan_value *results) {
    struct run run = {first, (rchan_value *)results};
    size_t count = rchan_value_length(results);
    if (tasks->keeps_results)
        tasks_abort_if(tasks, keep_run(tasks, run));
    struct chunk *chunk = chunk_of(tasks, first);
    chunk->unfinished -= count;
    if (!chunk->unfinished)
        free_chunk(tasks, chunk);
    if (tasks->options.progress && !tasks->status)
        tasks_abort_if(tasks, report_run(tasks, run));
    tasks->done += count;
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

static void schedule_retry(struct task_table *tasks, const rchan_pmap_failure *failure,
                           struct failed_try *failed_on) {
    const int *delays_ms = tasks->options.retry_delays_ms;
    int delay_ms = delays_ms ? delays_ms[failure->attempts - 1] : 0;
    if (failure->status == RCHAN_DIED)
        delay_ms = MAX(delay_ms, MIN_DELAY_AFTER_DEATH_MS);
    tasks_requeue(tasks, (struct batch){.first = failure->index,
                                        .count = 1,
                                        .attempts = failure->attempts,
                                        .due = deadline_after(delay_ms),
                                        .failed_on = failed_on});
}

/* Gets a substitute result from the user's `on_error`. Fails as the item did if there is none. */
static rchan_status call_error_handler(struct task_table *tasks, const rchan_pmap_failure *failure,
                                       const rchan_value *value) {
    const rchan_pmap_options *options = &tasks->options;
    RCHAN_AUTO rchan_value *result = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    /* With the error set, a handler can just return the status. */
    rchan_fail_with_value(value, "%s", failure->error);
    if (!options->on_error)
        return failure->status;
    TRY(options->on_error(failure, &result, options->context));
    if (!result)
        TRY(rchan_pack(&result));
    if (!has_type(result, HANDLE_VALUE))
        return rchan_fail("the handler's result is not an rchan_value; make one with rchan_pack");
    TRY(list_of_values(&results, &result, 1));
    tasks_succeed(tasks, failure->index, results);
    return RCHAN_OK;
}

void tasks_fail(struct task_table *tasks, rchan_pmap_failure failure, const rchan_value *value,
                struct failed_try *failed_on) {
    if (tasks->status)
        return;
    if (should_retry(&tasks->options, &failure)) {
        schedule_retry(tasks, &failure, failed_on);
        return;
    }
    rchan_status status = call_error_handler(tasks, &failure, value);
    RCHAN_AUTO rchan_value *last_value = rchan_error_take_value();
    if (status && failure.attempts > 1)
        rchan_fail_with_value(last_value, "item %zu, after %d attempts: %s", failure.index,
                              failure.attempts, rchan_error());
    else if (status)
        rchan_fail_with_value(last_value, "item %zu: %s", failure.index, rchan_error());
    tasks_abort_if(tasks, status);
}

/* The end of the map. */

static int compare_runs(const void *a, const void *b) {
    size_t left = ((const struct run *)a)->first;
    size_t right = ((const struct run *)b)->first;
    return (left > right) - (left < right);
}

static rchan_status join_runs(rchan_value **out, const struct run *runs, size_t count) {
    RCHAN_AUTO struct list_builder *lists = NULL;
    TRY(list_builder_new(&lists, count));
    for (size_t i = 0; i < count; i++)
        lists->at[i] = retained(runs[i].results);
    return list_join(out, lists->at, count);
}

/* Lists the tuple (index, result) for each result. */
static rchan_status list_partial(rchan_value **out, const struct run *runs, size_t count) {
    LIST_AUTO struct growing_list pairs = {0};
    for (size_t run = 0; run < count; run++) {
        for (size_t i = 0; i < rchan_value_length(runs[run].results); i++) {
            RCHAN_AUTO rchan_value *result = NULL;
            RCHAN_AUTO rchan_value *pair = NULL;
            TRY(rchan_value_at(runs[run].results, i, &result));
            TRY(rchan_pack(&pair, runs[run].first + i, result));
            TRY(growing_list_append(&pairs, pair));
        }
    }
    return growing_list_pack(out, &pairs);
}

static rchan_status give_outcome(const struct task_table *tasks, rchan_value **out,
                                 const struct run *runs, size_t count) {
    if (!tasks->status) {
        ASSERT(tasks->done == tasks->count);
        return out ? join_runs(out, runs, count) : RCHAN_OK;
    }
    if (tasks->options.partial)
        list_partial(tasks->options.partial, runs, count);
    rchan_fail_with_value(tasks->error_value, "%s", tasks->error ? tasks->error : "out of memory");
    return tasks->status;
}

rchan_status tasks_close(struct task_table *tasks, rchan_value **out) {
    struct run *runs = (struct run *)tasks->runs.bytes;
    size_t count = tasks->runs.size / sizeof *runs;
    if (count)
        qsort(runs, count, sizeof *runs, compare_runs);
    rchan_status status = give_outcome(tasks, out, runs, count);
    for (size_t i = 0; i < count; i++)
        rchan_release(runs[i].results);
    while (tasks->requeued)
        free_requeued(tasks, tasks->requeued);
    while (tasks->chunks)
        free_chunk(tasks, tasks->chunks);
    rchan_release(tasks->error_value);
    free(runs);
    free(tasks->error);
    return status;
}
