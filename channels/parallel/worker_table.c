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
    worker->probe = (struct probe_timer){0};
    for (; failed_on; failed_on = failed_on->next) {
        struct worker *other = failed_on->worker;
        if (other->successes == failed_on->successes && ++other->confirmed == LONG_STREAK)
            rest(other);
    }
}

/* Keeps the first line of an error. If that line begins a Python traceback, the traceback is
 * replaced by its exception, which is the first line after it that is not indented. */
static void keep_error(struct worker *worker, const char *error) {
    static const char heading[] = "Traceback (most recent call last):\n";
    size_t length = strcspn(error, "\n");
    const char *traceback = strstr(error, heading);
    const char *cause = "";
    if (traceback && traceback < error + length) {
        length = traceback - error;
        for (; traceback; traceback = strstr(cause, heading)) /* A chain ends with the latest. */
            cause = traceback + strlen(heading);
        while (*cause == ' ' && strchr(cause, '\n'))
            cause = strchr(cause, '\n') + 1;
    }
    snprintf(worker->error, sizeof worker->error, "%.*s%.*s", (int)length, error,
             (int)strcspn(cause, "\n"), cause);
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
    keep_error(worker, error);
    if (worker->rest_ms && !deadline_remaining_ms(worker->rests_until))
        rest(worker);
    return RCHAN_OK;
}

/* Choosing items. */

/* From the best to the worst. A streak is of failures. */
enum health {
    SUCCEEDING,
    SHORT_STREAK_AFTER_SUCCESS,
    ON_FIRST_BATCH, /* it is worth waiting for, as its answer will show whether it works */
    UNTRIED,
    SHORT_STREAK_ONLY,
    LONG_STREAK_AFTER_SUCCESS,
    LONG_STREAK_ONLY,
    WAS_RESTED, /* since its last success */
    HEALTH_LEVELS,
    WORST_HEALTHY = SHORT_STREAK_ONLY,
};

static enum health health_of(const struct worker *worker) {
    if (worker->rest_ms)
        return WAS_RESTED;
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

/* How many available workers have each level of health. */
struct health_counts {
    size_t of[HEALTH_LEVELS];
};

/* Returns HEALTH_LEVELS if there is no worker. */
static enum health best_health(const struct health_counts *counts) {
    enum health health = SUCCEEDING;
    while (health < HEALTH_LEVELS && !counts->of[health])
        health++;
    return health;
}

/* What the rules depend on, at one moment. */
struct situation {
    const struct task_table *tasks;
    struct health_counts counts;
    enum health best;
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
        situation.counts.of[health_of(worker)] += is_available(worker);
    situation.best = best_health(&situation.counts);
    return situation;
}

static bool is_due(const struct situation *situation, const struct batch *batch) {
    return batch && batch->due <= situation->now;
}

static bool has_new_items(const struct situation *situation) {
    return situation->tasks->next_new < situation->tasks->count;
}

static bool is_last_attempt(const struct situation *situation, const struct batch *item) {
    return (size_t)item->attempts >= situation->tasks->options.retries;
}

static int64_t hold_end(const struct situation *situation, const struct batch *item,
                        bool has_failed_it) {
    return item->due + hold_ms(is_last_attempt(situation, item), has_failed_it) * MILLISECOND_NS;
}

/* Rules 1, 2 and 5. */
static bool may_retry(const struct situation *situation, const struct worker *worker,
                      const struct batch *item) {
    struct health_counts others = situation->counts;
    bool has_failed_it = false;
    for (const struct failed_try *failed = item->failed_on; failed; failed = failed->next) {
        others.of[health_of(failed->worker)] -= is_available(failed->worker);
        has_failed_it |= failed->worker == worker;
    }
    if (health_of(worker) != WAS_RESTED &&
        hold_end(situation, item, has_failed_it) <= situation->now)
        return true;
    enum health best = best_health(&others);
    if (best >= WAS_RESTED)
        best = situation->best;
    else if (has_failed_it)
        return false;
    bool needs_best = is_last_attempt(situation, item) && situation->has_many_failures;
    bool has_short_streak = worker->streak && worker->streak < LONG_STREAK;
    if (needs_best && has_short_streak && has_new_items(situation))
        return false;
    return health_of(worker) <= (needs_best ? best : MAX(best, WORST_HEALTHY));
}

/* Rule 3. */
static bool is_stopped(const struct situation *situation, const struct worker *worker) {
    return health_of(worker) > WORST_HEALTHY && situation->best <= WORST_HEALTHY &&
           is_due(situation, situation->tasks->requeued);
}

static int64_t probe_due(const struct worker *worker) {
    return probe_due_ms(worker->probe) * MILLISECOND_NS;
}

/* Rules 3 and 4, for items that no worker has failed. */
static bool may_start(const struct situation *situation, const struct worker *worker) {
    if (health_of(worker) == WAS_RESTED)
        return situation->best >= WAS_RESTED || worker->rests_until <= situation->now;
    return !is_stopped(situation, worker) || probe_due(worker) <= situation->now;
}

/* Returns whether the worker may have a batch now. *requeued is that batch, or NULL for new items.
 * The pool can assign a worker before its last batch has been recorded, which could change its
 * health, so such a worker waits if its health matters. */
static bool choose(struct batch **requeued, const struct situation *situation,
                   const struct worker *worker) {
    const struct task_table *tasks = situation->tasks;
    bool has_new = has_new_items(situation);
    *requeued = NULL;
    if (worker->unrecorded && (worker->streak || is_due(situation, tasks->requeued)))
        return false;
    if (has_new && health_of(worker) == UNTRIED)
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
    if (!workers->failures) {
        probe_note_new_item(&worker->probe, clock_coarse_ms(), false);
        return tasks_next_batch(tasks, max_items);
    }
    worker->is_member = true; /* The pool may have yet to tell of it. */
    worker->is_absent = false;
    struct situation situation = situation_of(workers, tasks);
    struct batch *requeued = NULL;
    if (!choose(&requeued, &situation, worker))
        return (struct batch){0};
    if (worker->streak >= LONG_STREAK && !tasks->options.batch_size)
        max_items = 1;
    if (!requeued || !requeued->failed_on)
        probe_note_new_item(&worker->probe, clock_ms(), is_stopped(&situation, worker));
    return requeued ? tasks_take_requeued(tasks, requeued, max_items)
                    : tasks_next_new_batch(tasks, max_items);
}

static void lower_if_ahead(int64_t *stale_at, const struct situation *situation, int64_t time) {
    if (time > situation->now)
        *stale_at = MIN(*stale_at, time);
}

/* Lowers *stale_at to when a batch that `choose` considers becomes due, or its hold ends. */
static void lower_for_batches(int64_t *stale_at, const struct situation *situation) {
    const struct batch *batch = situation->tasks->requeued;
    for (int i = 0; i < LOOKAHEAD && batch; i++, batch = batch->next) {
        lower_if_ahead(stale_at, situation, batch->due);
        lower_if_ahead(stale_at, situation, hold_end(situation, batch, false));
        lower_if_ahead(stale_at, situation, hold_end(situation, batch, true));
    }
}

rchan_status workers_to_avoid(rchan_value **out, int64_t *stale_at, struct worker_table *workers,
                              const struct task_table *tasks) {
    LIST_AUTO struct growing_list ids = {0};
    struct situation situation = situation_of(workers, tasks);
    for (struct worker *worker = workers->list; worker; worker = worker->next) {
        RCHAN_AUTO rchan_value *id = NULL;
        if (!is_available(worker))
            continue;
        worker->is_awaited = choose(&(struct batch *){0}, &situation, worker);
        if (worker->is_awaited)
            continue;
        if (health_of(worker) == WAS_RESTED)
            lower_if_ahead(stale_at, &situation, worker->rests_until);
        else if (is_stopped(&situation, worker))
            lower_if_ahead(stale_at, &situation, probe_due(worker));
        TRY(rchan_pack(&id, worker->id));
        TRY(growing_list_append(&ids, id));
    }
    if (!ids.length)
        return RCHAN_OK;
    lower_for_batches(stale_at, &situation);
    return growing_list_pack(out, &ids);
}

void workers_give_up_awaited(struct worker_table *workers) {
    for (struct worker *worker = workers->list; worker; worker = worker->next)
        worker->is_absent |= worker->is_member && worker->is_awaited;
}
