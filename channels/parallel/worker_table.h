/* The workers of one pmap: how each has fared, and so which items it may be given. A broken worker
 * often fails at once, so it is always the first to be idle. Without these rules it would use up
 * the attempts of most items.
 *
 * 1. A worker gets back an item that it failed only if every other member has failed it too, or
 *    has been rested since its last success.
 * 2. An item's last attempt goes to a worker with the best record among those that may have it. A
 *    worker that has failed only its last one or two items first takes new ones, which show
 *    whether it works.
 * 3. A worker that has failed several items in a row gets no new one while a retry is due, if any
 *    member has a better record. The retries show whether the items or the worker are at fault.
 *    Now and then it still gets one new item, as a probe.
 * 4. A worker is rested once others have finished several items that it failed in a row, and is
 *    afterwards tried with a new item. A success clears its record, and a failure doubles its rest.
 *    If every member has been rested since its last success, none has to wait.
 * 5. Once an item's hold has ended (retry_times.h), rules 1 and 2 keep it only from the workers
 *    that have been rested since their last success.
 *
 * Some member is always allowed each item. The rules apply only once a failed item is to be
 * retried. Only the thread that called rchan_pmap uses the table. */
#pragma once

#include "channels/parallel/task_table.h"
#include "channels/retry_times.h"

#include <rchan/object.h>

struct worker {
    struct worker *next;
    int id;

    /* pmap.c keeps these. */
    int unrecorded;          /* how many of its batches are running or answered */
    rchan_object *run_queue; /* NULL until a batch has brought one back */
    bool is_quick;           /* its latest batch took less than MAX_BATCH_MS, and none is late */

    bool is_member;  /* the pool has listed it, so it is alive and not reserved */
    bool is_awaited; /* the latest list of workers to avoid left it out */
    bool is_absent;  /* the map has stopped waiting for it, until the pool next assigns it */

    size_t successes;
    size_t streak;    /* how many items it has failed since its latest success */
    size_t confirmed; /* how many of those another worker has finished */
    int rest_ms; /* the length of its latest rest, or 0 if it has had none since that success */
    int64_t rests_until;
    struct probe_timer probe;
    bool is_named;   /* on stderr */
    char error[200]; /* its latest failure, in one line */
};

/* It starts zeroed. */
struct worker_table {
    struct worker *list;
    struct failed_try *tries; /* those of all the items */
    size_t failures;          /* the rules apply once this is not 0 */
    int64_t members_version;  /* the pool's number for the list of members, or 0 before the first */
};

void workers_free(struct worker_table *workers);

/* Finds or adds a worker. */
rchan_status workers_find(struct worker **out, struct worker_table *workers, int id);

/* Takes in the pool's list of the workers that it can assign. */
rchan_status workers_set_members(struct worker_table *workers, const rchan_value *ids,
                                 int64_t version);

/* These record an item's outcome on a worker. `failed_on` is the item's list of failed tries, to
 * which workers_note_failure adds. The table owns those lists. */
void workers_note_success(struct worker *worker, const struct failed_try *failed_on);
rchan_status workers_note_failure(struct worker_table *workers, struct worker *worker,
                                  struct failed_try **failed_on, const char *error);

/* Removes the next batch for a worker that the pool has assigned. The batch is empty if the worker
 * may have none now. */
struct batch workers_next_batch(const struct worker_table *workers, struct worker *worker,
                                struct task_table *tasks, size_t max_items);

/* Lists the ids of the members that may have no batch now, or leaves *out NULL if there are none.
 * It lowers *stale_at to the time at which the list may change by itself. */
rchan_status workers_to_avoid(rchan_value **out, int64_t *stale_at, struct worker_table *workers,
                              const struct task_table *tasks);

/* Stops counting on the members that the latest such list left out. */
void workers_give_up_awaited(struct worker_table *workers);
