/* The task table of one pmap: which items have yet to run, and what became of those that have run.
 * It applies the options for retries and errors, and calls the user's callbacks. It knows nothing
 * of workers. Only the thread that called rchan_pmap uses it. */
#pragma once

#include "common/buffer.h"

#include <rchan/pmap.h>

/* Consecutive items of the list, which are sent to a worker together. */
struct batch {
    struct batch *prev, *next;
    size_t first, count;
    int attempts;                 /* how often each item has been tried already */
    int64_t due;                  /* the time before which it should not be retried */
    struct failed_try *failed_on; /* for a retry: where the function failed; see worker_table.h */
};

struct task_table {
    rchan_pmap_options options;
    bool keeps_results;
    struct chunk *chunks;   /* the lists that have unfinished items, the latest first */
    size_t count;           /* of the items so far */
    size_t done;            /* how many items have a result */
    size_t next_new;        /* the first item that has never been in a batch */
    struct batch *requeued; /* the items to run again, earliest `due` first */
    struct buffer runs;     /* the results, as runs of consecutive items, in order of arrival */

    /* These are set once the map has failed. No item is started afterwards. */
    rchan_status status;
    char *error;
    rchan_value *error_value;
};

rchan_status tasks_open(struct task_table *tasks, const rchan_pmap_options *options,
                        bool wants_results);

/* Adds the items of a list. No earlier item may still be new, so that no batch spans two lists. */
rchan_status tasks_add(struct task_table *tasks, const rchan_value *list);

/* Makes the list of a batch's items. */
rchan_status tasks_items(rchan_value **out, const struct task_table *tasks, struct batch batch);

/* Frees the table, and gives the list of results. If the map has failed, it gives that failure, and
 * stores the partial results if the options ask for them. */
rchan_status tasks_close(struct task_table *tasks, rchan_value **out);

/* Returns when the next batch is due: 0 if that is now, and DEADLINE_NEVER if no item is waiting or
 * the map has failed. */
int64_t tasks_next_due(const struct task_table *tasks);

/* Removes and returns the next batch, of at most `max_items`. Requeued items come first if they are
 * due, or if there are no new items. An item that has failed is always in a batch by itself. */
struct batch tasks_next_batch(struct task_table *tasks, size_t max_items);

/* Works as tasks_next_batch does, but takes only items that have never been in a batch. */
struct batch tasks_next_new_batch(struct task_table *tasks, size_t max_items);

/* Works as tasks_next_batch does, but takes from this one of the requeued batches. */
struct batch tasks_take_requeued(struct task_table *tasks, struct batch *requeued,
                                 size_t max_items);

/* Returns how many new items are ready to start: none while a requeued item is due, or if the map
 * has failed. */
size_t tasks_new_items(const struct task_table *tasks);

/* Each item of a batch comes back through one of these three. tasks_succeed takes a list of the
 * results of consecutive items. tasks_fail retries the item, or passes it to the user's `on_error`,
 * or fails the map; `value` is the failure's, or NULL. tasks_requeue is for items that did not
 * run. */
void tasks_succeed(struct task_table *tasks, size_t first, const rchan_value *results);
void tasks_fail(struct task_table *tasks, rchan_pmap_failure failure, const rchan_value *value,
                struct failed_try *failed_on);
void tasks_requeue(struct task_table *tasks, struct batch batch);

/* Fails the map with this status and this thread's error. It does nothing if `status` is RCHAN_OK,
 * or if the map has failed already. */
void tasks_abort_if(struct task_table *tasks, rchan_status status);
