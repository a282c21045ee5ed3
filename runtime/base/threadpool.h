/* A thread pool that runs tasks in order, each on one thread from start to end.
 *
 * The next task starts when fewer than `limit` tasks are running. A task that is about to wait says
 * so with threadpool_block, and does not count as running until threadpool_unblock. So a long queue
 * needs few threads, and tasks that wait for each other do not deadlock.
 *
 * Any thread may call these functions. The pool's mutex guards its fields, and is never held while
 * a task runs. */
#pragma once

#include "runtime/base/mutex.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each blocked task has a thread. When there are this many, no more threads are started. */
enum { MAX_BLOCKED_TASKS = 10000 };

struct threadpool {
    struct mutex mutex;
    struct condition work;   /* idle threads wait on it */
    struct condition quiet;  /* is signalled when no task is running, or when a thread ends */
    sigset_t signals;        /* the program's signal mask, with which its functions should run */
    struct task *tasks;      /* those that have not started, oldest first */
    struct task *spare_task; /* kept for the next threadpool_submit, or NULL */
    size_t waiting;          /* how many of them have not been given a thread */
    size_t refusable;        /* how many of them have a `refuse` callback */
    int limit, running, blocked, idle;
    int wakeups; /* how many idle threads have been given a task, and have yet to wake */
    bool stopped;

    /* While threadpool_stop waits, each thread that ends joins the one that ended before it. So
     * threadpool_stop has only the last of them to join. */
    bool is_joining, has_last_ended;
    pthread_t last_ended;

    /* If `poll` is set, one idle thread calls it before it sleeps. It must return after a short
     * while, and as soon as *done is set, which means that the thread has been given a task. */
    void (*poll)(const atomic_bool *done);
    bool is_polling;
    atomic_bool poller_has_task;

    /* These are for the thread of threadpool_serve. Setting `main_is_free` before the first task is
     * submitted keeps that task for it. */
    bool main_is_free; /* it is in no task, and has not been given one */
    atomic_bool main_has_task;
    struct condition main_work;
};

void threadpool_init(struct threadpool *pool, int limit);

/* Queues a task. Returns false if there is no memory or no thread for it, or the pool has stopped.
 *
 * Give a `refuse` callback for a task that must not stay queued when no thread can be started and
 * all other tasks are blocked, because they may be waiting for it. If that is so now, this returns
 * false. If it comes about later, `refuse` is called in place of `run`, by the thread that blocks
 * last. With a NULL `refuse`, the task stays queued. */
bool threadpool_submit(struct threadpool *pool, void (*run)(void *argument),
                       void (*refuse)(void *argument), void *argument);

/* Makes this thread the pool's "main thread", which gets the next task whenever it is free. The
 * caller must have set `main_is_free`. Unless `on_idle` is NULL, the thread calls it before each
 * sleep, as a thread of no pool. A signal handler ends such a sleep. */
_Noreturn void threadpool_serve(struct threadpool *pool, void (*on_idle)(void *context),
                                void *context);

/* Returns whether this thread has called threadpool_serve. */
bool threadpool_is_main_thread(void);

struct threadpool_load {
    size_t waiting;
    int running;
};
struct threadpool_load threadpool_load(struct threadpool *pool);

/* Returns whether this thread belongs to that pool or, if `pool` is NULL, to no pool. */
bool threadpool_is_own(const struct threadpool *pool);

/* Call these before and after a wait. They do nothing on a thread that belongs to no pool. A user's
 * callback or signal handler may call them on a thread that is blocked or idle already, and
 * `running` is then too low, or negative, for that time. */
void threadpool_block(void);
void threadpool_unblock(void);

/* Waits until no task is running, or until the deadline. Returns true if none is blocked either. */
bool threadpool_await_quiet(struct threadpool *pool, int64_t deadline);

/* Ends the idle threads, and waits for that until the deadline, so that the destructors of their
 * thread-local data do not run while the process exits. Other threads end when their tasks do.
 * It may be called only once. */
void threadpool_stop(struct threadpool *pool, int64_t deadline);
