/* Runs jobs in order, each on one thread from start to end. The next one starts when fewer than
 * `limit` are running and not blocked, so a long queue makes few threads and nested waits do not
 * deadlock. Any thread may call these. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each has a thread. With this many, no more are started. */
enum { MAX_BLOCKED_TASKS = 10000 };

struct pool {
    pthread_mutex_t mutex;
    pthread_cond_t summoned, quiet;
    sigset_t signals; /* the program's mask, which its functions should run with */
    struct job *jobs;
    size_t waiting;   /* jobs that no thread has been summoned for */
    size_t refusable; /* among the jobs */
    int limit, running, blocked, idle, wakeups;
    bool stopped;

    /* While pool_stop waits, each thread that ends joins the one that ended before it. So pool_stop
     * has only the last of them to join. */
    bool is_joining, has_last_ended;
    pthread_t last_ended;

    /* If set, one idle thread calls it before it sleeps. It returns soon, and at once if *done. */
    void (*poll)(const atomic_bool *done);
    bool is_polling;
    atomic_bool poller_has_task;
};

void pool_init(struct pool *pool, int limit);

/* False if the job cannot be run, for want of memory or a thread, or after pool_stop. */
bool pool_submit(struct pool *pool, void (*run)(void *argument), void *argument);

/* The same, for a job that must not wait for a thread while all the others are blocked. If that
 * comes about later, `refuse` is called in place of `run`, from pool_block. It may be NULL. */
bool pool_submit_or_refuse(struct pool *pool, void (*run)(void *argument),
                           void (*refuse)(void *argument), void *argument);

struct threadpool_load {
    size_t waiting;
    int running;
};
struct threadpool_load threadpool_load(struct pool *pool);

/* Whether this thread is one of that pool's; or with NULL, of none. */
bool threadpool_is_own(const struct pool *pool);

/* Around a wait, so that another job can start. On a thread that is no pool's they do nothing. */
void threadpool_block(void);
void threadpool_unblock(void);

/* Waits until no job is running or waiting. True if then there is none at all, not even blocked. */
bool threadpool_await_quiet(struct pool *pool, int64_t deadline);

/* Ends the idle threads, and waits for that until the deadline, so that the destructors of their
 * thread-local data do not run while the process exits. Other threads end when their jobs do.
 * It may be called only once. */
void threadpool_stop(struct pool *pool, int64_t deadline);
