#include "channels/parallel/worker_table.h"

#include "channels/support.h"

#include <stdio.h>
#include <sys/param.h>

enum { LONG_STREAK = 3, FIRST_REST_MS = 250, LONGEST_REST_MS = 32000 };

/* Only this many requeued batches are considered at a time, so that a long queue is not slow. */
enum { LOOKAHEAD = 64 };

/* An item's latest failure on one worker. */
struct failed_try {
    struct failed_try *next, *next_in_table;
    struct worker *worker;
    size_t successes; /* the worker's at the time, which tells whether its streak has ended since */
};

void workers_free(struct worker_table *workers) {
    for (struct worker *worker = workers->list, *next = NULL; worker; worker = next) {
        next = worker->next;
        rchan_release(worker->run_queue);
        free(worker);
    }
    for (struct failed_try *failed = workers->tries, *next = NULL; failed; failed = next) {
        next = failed->next_in_table;
        free(failed);
    }
}

rchan_status workers_find(struct worker **out, struct worker_table *workers, int id) {
    LL_SEARCH_SCALAR(workers->list, *out, id, id);
    if (*out)
        return RCHAN_OK;
    *out = calloc(1, sizeof **out);
    if (!*out)
        return fail_memory();
    (*out)->id = id;
    LL_PREPEND(workers->list, *out);
    return RCHAN_OK;
}

rchan_status workers_set_members(struct worker_table *workers, const rchan_value *ids,
                                 int64_t version) {
    struct worker *worker = NULL;
    LL_FOREACH(workers->list, worker)
    worker->is_member = false;
    for (size_t i = 0; i < rchan_value_length(ids); i++) {
        int id = 0;
        TRY(rchan_value_at(ids, i, &id));
        TRY(workers_find(&worker, workers, id));
        worker->is_member = true;
    }
    workers->members_version = version;
    return RCHAN_OK;
}

/* Recording outcomes. */

static void rest(struct worker *worker) {
    worker->rest_ms = MIN(MAX(2 * worker->rest_ms, FIRST_REST_MS), LONGEST_REST_MS);
    worker->rests_until = deadline_after(worker->rest_ms);
    if (!worker->is_named)
        fprintf(stderr,
                "rchan: worker %d failed %zu items in a row that other workers then finished, so "
                "this map is resting it; its last error was: %s\n",
                worker->id, worker->confirmed, worker->error);
    worker->is_named = true;
}

void workers_note_success(struct worker *worker, const struct failed_try *failed_on) {
    worker->successes++;
    worker->streak = 0;
    worker->confirmed = 0;
    worker->rest_ms = 0;
    for (; failed_on; failed_on = failed_on->next) {
        struct worker *other = failed_on->worker;
        if (other->successes == failed_on->successes && ++other->confirmed == LONG_STREAK)
            rest(other);
    }
}

rchan_status workers_note_failure(struct worker_table *workers, struct worker *worker,
                                  struct failed_try **failed_on, const char *error) {
    struct failed_try *failed = NULL;
    LL_SEARCH_SCALAR(*failed_on, failed, worker, worker);
    if (!failed) {
        failed = malloc(sizeof *failed);
        if (!failed)
            return fail_memory();
        *failed = (struct failed_try){*failed_on, workers->tries, worker};
        *failed_on = workers->tries = failed;
    }
    failed->successes = worker->successes;
    workers->failures++;
    worker->streak++;
    snprintf(worker->error, sizeof worker->error, "%.*s", (int)strcspn(error, "\n"), error);
    if (worker->rest_ms && !deadline_remaining_ms(worker->rests_until))
        rest(worker);
    return RCHAN_OK;
}

/* Choosing items. */

/* A worker's record, from the best to the worst. A streak is of failures. */
enum rank {
    SUCCEEDING,
    SHORT_STREAK_AFTER_SUCCESS,
    ON_FIRST_BATCH, /* it is worth waiting for, as its answer will show whether it works */
    UNTRIED,
    SHORT_STREAK_ONLY,
    LONG_STREAK_AFTER_SUCCESS,
    LONG_STREAK_ONLY,
    FAULTY,
    RANKS,
    WORST_IN_GOOD_STANDING = SHORT_STREAK_ONLY,
};

static enum rank rank_of(const struct worker *worker) {
    if (worker->rest_ms)
        return FAULTY;
    if (worker->streak >= LONG_STREAK)
        return worker->successes ? LONG_STREAK_AFTER_SUCCESS : LONG_STREAK_ONLY;
    if (worker->streak)
        return worker->successes ? SHORT_STREAK_AFTER_SUCCESS : SHORT_STREAK_ONLY;
    if (worker->successes)
        return SUCCEEDING;
    return worker->unrecorded ? ON_FIRST_BATCH : UNTRIED;
}

static bool is_available(const struct worker *worker) {
    return worker->is_member && !worker->is_absent;
}

/* How many available workers have each rank. */
struct rank_counts {
    size_t of[RANKS];
};

/* Returns RANKS if there is no worker. */
static enum rank best_rank(const struct rank_counts *counts) {
    enum rank rank = SUCCEEDING;
    while (rank < RANKS && !counts->of[rank])
        rank++;
    return rank;
}

/* What the rules depend on, at one moment. */
struct situation {
    const struct task_table *tasks;
    struct rank_counts counts;
    enum rank best;
    int64_t now;
    /* After just one failure, a last attempt does not wait for a busy worker with a better record
     * while an untried one is idle. */
    bool has_many_failures;
};

static struct situation situation_of(const struct worker_table *workers,
                                     const struct task_table *tasks) {
    struct situation situation = {tasks, .now = clock_ns(),
                                  .has_many_failures = workers->failures > 1};
    for (const struct worker *worker = workers->list; worker; worker = worker->next)
        situation.counts.of[rank_of(worker)] += is_available(worker);
    situation.best = best_rank(&situation.counts);
    return situation;
}

static bool is_due(const struct situation *situation, const struct batch *batch) {
    return batch && batch->due <= situation->now;
}

static bool has_new_items(const struct situation *situation) {
    return situation->tasks->next_new < situation->tasks->count;
}

/* Rules 1 and 2. */
static bool may_retry(const struct situation *situation, const struct worker *worker,
                      const struct batch *item) {
    struct rank_counts others = situation->counts;
    bool has_failed_it = false;
    for (const struct failed_try *failed = item->failed_on; failed; failed = failed->next) {
        others.of[rank_of(failed->worker)] -= is_available(failed->worker);
        has_failed_it |= failed->worker == worker;
    }
    enum rank best = best_rank(&others);
    if (best >= FAULTY)
        best = situation->best;
    else if (has_failed_it)
        return false;
    bool is_last = (size_t)item->attempts >= situation->tasks->options.retries;
    bool needs_best = is_last && situation->has_many_failures;
    bool has_short_streak = worker->streak && worker->streak < LONG_STREAK;
    if (needs_best && has_short_streak && has_new_items(situation))
        return false;
    return rank_of(worker) <= (needs_best ? best : MAX(best, WORST_IN_GOOD_STANDING));
}

/* Rules 3 and 4, for items that no worker has failed. */
static bool may_start(const struct situation *situation, const struct worker *worker) {
    if (rank_of(worker) == FAULTY)
        return situation->best >= FAULTY || worker->rests_until <= situation->now;
    return rank_of(worker) <= WORST_IN_GOOD_STANDING || situation->best > WORST_IN_GOOD_STANDING ||
           !is_due(situation, situation->tasks->requeued);
}

/* Returns whether the worker may have a batch now. *requeued is that batch, or NULL for new items.
 * The pool can assign a worker before its last batch has been recorded, which could change its
 * rank, so such a worker waits if its rank matters. */
static bool choose(struct batch **requeued, const struct situation *situation,
                   const struct worker *worker) {
    const struct task_table *tasks = situation->tasks;
    bool has_new = has_new_items(situation);
    *requeued = NULL;
    if (worker->unrecorded && (worker->streak || is_due(situation, tasks->requeued)))
        return false;
    if (has_new && rank_of(worker) == UNTRIED)
        return true;
    bool starts = may_start(situation, worker);
    struct batch *batch = tasks->requeued;
    for (int i = 0; i < LOOKAHEAD && is_due(situation, batch); i++, batch = batch->next) {
        if (batch->failed_on ? may_retry(situation, worker, batch) : starts) {
            *requeued = batch;
            return true;
        }
    }
    return has_new && starts;
}

struct batch workers_next_batch(const struct worker_table *workers, struct worker *worker,
                                struct task_table *tasks, size_t max_items) {
    if (!workers->failures)
        return tasks_next_batch(tasks, max_items);
    worker->is_member = true; /* The pool may have yet to tell of it. */
    worker->is_absent = false;
    struct situation situation = situation_of(workers, tasks);
    struct batch *requeued = NULL;
    if (!choose(&requeued, &situation, worker))
        return (struct batch){0};
    if (worker->streak >= LONG_STREAK && !tasks->options.batch_size)
        max_items = 1;
    return requeued ? tasks_take_requeued(tasks, requeued, max_items)
                    : tasks_next_new_batch(tasks, max_items);
}

/* Returns when another of the batches that `choose` considers will become due. */
static int64_t next_due(const struct situation *situation) {
    const struct batch *batch = situation->tasks->requeued;
    for (int i = 0; i < LOOKAHEAD && batch; i++, batch = batch->next)
        if (!is_due(situation, batch))
            return batch->due;
    return DEADLINE_NEVER;
}

rchan_status workers_to_avoid(rchan_value **out, int64_t *stale_at, struct worker_table *workers,
                              const struct task_table *tasks) {
    __attribute__((cleanup(growing_list_free))) struct growing_list ids = {0};
    struct situation situation = situation_of(workers, tasks);
    for (struct worker *worker = workers->list; worker; worker = worker->next) {
        RCHAN_AUTO rchan_value *id = NULL;
        if (!is_available(worker))
            continue;
        worker->is_awaited = choose(&(struct batch *){0}, &situation, worker);
        if (worker->is_awaited)
            continue;
        if (worker->rest_ms && worker->rests_until > situation.now)
            *stale_at = MIN(*stale_at, worker->rests_until);
        TRY(rchan_pack(&id, worker->id));
        TRY(growing_list_append(&ids, id));
    }
    if (!ids.length)
        return RCHAN_OK;
    int64_t due = next_due(&situation);
    *stale_at = MIN(*stale_at, due);
    return growing_list_pack(out, &ids);
}

void workers_give_up_awaited(struct worker_table *workers) {
    for (struct worker *worker = workers->list; worker; worker = worker->next)
        worker->is_absent |= worker->is_member && worker->is_awaited;
}
