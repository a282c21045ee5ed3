/* The items of one pmap: which are to be run, and what became of those that were. It applies the
 * options and makes the callbacks, and knows nothing of workers. One thread uses it. */
#pragma once

#include "runtime/values/row.h"

#include <rchan/pmap.h>

/* A run of items that is waiting, or out with a worker. */
struct lot {
    struct lot *prev, *next;
    size_t first, count;
    int attempts; /* before this one */
    int64_t due;  /* a deadline */
};

struct task_table {
    rchan_pmap_options options;
    struct row *results;
    size_t done;
    size_t fresh;        /* the first item that has never been drawn */
    struct lot *waiting; /* by when they are due */
    rchan_status status; /* once the map has failed, after which nothing more is drawn */
    const char *error;
};

rchan_status tasks_open(struct task_table *task_table, size_t count, const rchan_pmap_options *options);

/* Gives the results, or the failure with the partial results. */
rchan_status tasks_close(struct task_table *task_table, rchan_value **out);

/* When there will next be something to draw: 0 for now, and DEADLINE_NEVER if there will not. */
int64_t tasks_next_due(const struct task_table *task_table);

/* Takes the next items, whether they are due or not: up to `most`. Each retry is a lot of one. */
struct lot ledger_draw(struct task_table *task_table, size_t most);

/* What became of drawn items. */
void tasks_succeed(struct task_table *task_table, size_t index, const rchan_value *result);
void ledger_fail(struct task_table *task_table, rchan_pmap_failure failure);
void tasks_requeue(struct task_table *task_table, struct lot lot);

/* Ends the map with this thread's error, unless `status` is RCHAN_OK or it has failed already. */
void tasks_abort_if(struct task_table *task_table, rchan_status status);
