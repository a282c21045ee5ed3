#include "runtime/process/pool.h"

#include "runtime/base/thread.h"

#include <stdlib.h>
#include <utlist.h>

/* Threads beyond the limit that stay, idle, for the next time that jobs block. */
enum { SPARE_THREADS = 4 };

struct job {
    struct job *prev, *next;
    void (*run)(void *argument);
    void *argument;
};

static _Thread_local struct pool *own_pool;

void pool_init(struct pool *pool, int limit) {
    *pool = (struct pool){.limit = limit};
    pthread_mutex_init(&pool->mutex, NULL);
    condition_init(&pool->summoned);
    condition_init(&pool->quiet);
    pthread_sigmask(SIG_SETMASK, NULL, &pool->signals);
}

static void run_first(struct pool *pool) {
    struct job *job = pool->jobs;
    DL_DELETE(pool->jobs, job);
    pthread_mutex_unlock(&pool->mutex);
    job->run(job->argument);
    free(job);
    pthread_mutex_lock(&pool->mutex);
}

/* Gives up this thread's place among the running. True when it has one again, for a new job. */
static bool await_turn(struct pool *pool) {
    if (pool->waiting && pool->running <= pool->limit) {
        pool->waiting--;
        return true;
    }
    if (!--pool->running)
        pthread_cond_broadcast(&pool->quiet);
    if (pool->idle - SPARE_THREADS >= pool->limit)
        return false;
    pool->idle++;
    while (!pool->summonses && !pool->stopped)
        pthread_cond_wait(&pool->summoned, &pool->mutex);
    if (!pool->summonses) {
        pool->idle--;
        return false;
    }
    pool->summonses--;
    return true;
}

static void *serve(void *argument) {
    struct pool *pool = own_pool = argument;
    pthread_sigmask(SIG_SETMASK, &pool->signals, NULL);
    pthread_mutex_lock(&pool->mutex);
    do
        run_first(pool);
    while (await_turn(pool));
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

/* False if a thread was wanted and could not be had. */
static bool start_what_may(struct pool *pool) {
    for (; pool->waiting && pool->running < pool->limit; pool->waiting--, pool->running++) {
        pthread_t thread;
        if (pool->idle) {
            pool->idle--;
            pool->summonses++;
            pthread_cond_signal(&pool->summoned);
        } else if (thread_start(&thread, serve, pool) || pthread_detach(thread)) {
            return false;
        }
    }
    return true;
}

bool pool_submit(struct pool *pool, void (*run)(void *argument), void *argument) {
    struct job *job = malloc(sizeof *job);
    if (!job)
        return false;
    *job = (struct job){.run = run, .argument = argument};
    pthread_mutex_lock(&pool->mutex);
    DL_APPEND(pool->jobs, job);
    pool->waiting++;
    bool accepted = !pool->stopped && (start_what_may(pool) || pool->running);
    if (!accepted) {
        pool->waiting--;
        DL_DELETE(pool->jobs, job);
        free(job);
    }
    pthread_mutex_unlock(&pool->mutex);
    return accepted;
}

static void count_blocked(int change) {
    struct pool *pool = own_pool;
    if (!pool)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->blocked += change;
    pool->running -= change;
    start_what_may(pool);
    if (!pool->running)
        pthread_cond_broadcast(&pool->quiet);
    pthread_mutex_unlock(&pool->mutex);
}

void pool_block(void) { count_blocked(+1); }

void pool_unblock(void) { count_blocked(-1); }

bool pool_await_quiet(struct pool *pool, int64_t deadline) {
    pthread_mutex_lock(&pool->mutex);
    while (pool->running && condition_wait(&pool->quiet, &pool->mutex, deadline))
        continue;
    bool empty = !pool->running && !pool->blocked;
    pthread_mutex_unlock(&pool->mutex);
    return empty;
}

void pool_stop(struct pool *pool) {
    pthread_mutex_lock(&pool->mutex);
    pool->stopped = true;
    pthread_cond_broadcast(&pool->summoned);
    pthread_mutex_unlock(&pool->mutex);
}
