/* A loop shared among threads. */
#pragma once

#include <rchan/status.h>

enum { MAX_LANES = 256 };

/* One lane runs one task at a time, so a task can keep state by lane without a lock. */
typedef rchan_status parallel_task(void *context, int lane, size_t index);

/* Runs the task for each index below `count`, on up to `lanes` threads of which this is one.
 * The first failure stops the rest from starting, and becomes this thread's error. */
rchan_status parallel_for(size_t count, int lanes, parallel_task *task, void *context);

/* The cores that this process may use. */
int core_count(void);
