/* The loader's thread pool, and a parallel loop that runs on it. Any thread may call these
 * functions. thread_pool.c describes the life cycle and the lock. */
#pragma once

#include <rchan/status.h>

#include <sched.h>
#include <stdatomic.h>

/* A piece of work that several threads can run at once. Set `run`, and leave the rest zeroed. */
struct pool_work {
    /* Each pool thread that joins the work calls this function. It must take tasks until none is
     * left, and then return. */
    void (*run)(struct pool_work *work);

    /* The pool's lock guards the fields below. */
    int wanted;     /* how many more threads may join */
    int running;    /* how many threads are inside `run` */
    cpu_set_t cpus; /* the submitter's CPU affinity, which the joining threads adopt */
    struct pool_work *prev, *next;
};

/* Grows the pool to at least this many threads. thread_pool_submit grows it only enough for one
 * piece of work, so call this first if several are to run at once. */
void thread_pool_reserve(int threads);

/* Asks for `threads` pool threads to run the work, and returns without waiting. The same work may
 * be submitted again when it has new tasks. Returns false if the pool is empty and cannot start a
 * thread; the caller must then do the work itself. */
bool thread_pool_submit(struct pool_work *work, int threads);

/* Waits until every thread that was asked for has run the work and returned. Returns false if the
 * timeout passes first. */
bool thread_pool_await(struct pool_work *work, int timeout_ms);

/* Takes the work off the queue, and waits for the threads that are running it to return. The work
 * may then be freed. */
void thread_pool_withdraw(struct pool_work *work);

/* The most threads that a user may ask one process to read with. */
enum { MAX_THREADS = 256 };

/* The first failure among several threads. It starts zeroed, and its user frees `error`. */
struct first_failure {
    atomic_bool happened;
    rchan_status status;
    char *error;
};

/* Records `status` with this thread's error message, if it is a failure and is the first one. */
void failure_keep(struct first_failure *failure, rchan_status status);

/* Fails in this thread with the recorded status and message, or returns RCHAN_OK if nothing failed.
 * Call it only after the threads have finished. */
rchan_status failure_raise(const struct first_failure *failure);

typedef rchan_status parallel_task(void *context, size_t index);

/* Runs `task` for each index below `count`, on up to `threads` threads, of which the calling thread
 * is one. After a failure no further task starts, and the first failure is returned. */
rchan_status parallel_for(size_t count, int threads, parallel_task *task, void *context);
