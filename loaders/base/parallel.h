/* A loop shared among threads. */
#pragma once

#include <rchan/status.h>

#include <stdatomic.h>

enum { MAX_THREADS = 256 };

/* Among several threads. It starts zeroed; free its error. */
struct first_failure {
    atomic_bool happened;
    rchan_status status;
    char *error;
};

/* Keeps this thread's failure, if the status is one and is the first. */
void failure_keep(struct first_failure *failure, rchan_status status);

/* Once the threads have ended: makes it this thread's, or gives RCHAN_OK. */
rchan_status failure_raise(const struct first_failure *failure);

typedef rchan_status parallel_task(void *context, size_t index);

/* Runs the task for each index below `count`, on up to `threads` threads: this one and the pool's.
 * The first failure stops the rest from starting, and becomes this thread's error. */
rchan_status parallel_for(size_t count, int threads, parallel_task *task, void *context);
