/* The loader's one pool of threads. They start as they are needed and stay for the life of the
 * process. Work is served in the order that it was submitted. Any thread may call these. */
#pragma once

#include <rchan/status.h>

#include <sched.h>

/* Something that several threads can share. It starts zeroed, but for `run`. */
struct pool_work {
    /* Each thread that joins calls this, and it returns once nothing is left to take. */
    void (*run)(struct pool_work *work);

    /* The pool's lock guards the rest. */
    int wanted;     /* how many more threads may join */
    int running;    /* how many are in `run` */
    cpu_set_t cpus; /* those of the submitting thread, which the others keep to as they help it */
    struct pool_work *prev, *next;
};

/* Grows the pool to this many threads, for several pieces of work that are to run side by side. */
void thread_pool_reserve(int threads);

/* Asks for `threads` threads to join, and does not wait. The same work may be submitted again when
 * it has more to give. Returns false if the pool has no thread and can start
 * none, and the caller must then do the work itself. */
bool thread_pool_submit(struct pool_work *work, int threads);

/* Returns whether every thread that was asked for has come and gone within the time. */
bool thread_pool_await(struct pool_work *work, int timeout_ms);

/* Lets no more threads join, and waits for those that have joined to leave. */
void thread_pool_withdraw(struct pool_work *work);
