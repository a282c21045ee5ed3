#include "runtime/base/threadpool.h"

#include "runtime/base/thread.h"

#include <stdlib.h>
#include <utlist.h>

/* Threads beyond the limit that stay, idle, for the next time that jobs block. */
enum { SPARE_THREADS = 4 };

struct job {
    struct job *prev, *next;
    void (*run)(void *argument);
    void (*refuse)(void *argument);
    void *argument;
};

static _Thread_local struct pool *own_pool;

void pool_init(struct pool *pool, int limit) {
    *pool = (struct pool){.limit = limit};
    mutex_init(&pool->mutex);
    condition_init(&pool->summoned);
    condition_init(&pool->quiet);
    pthread_sigmask(SIG_SETMASK, NULL, &pool->signals);
}

static struct job *unlist(struct pool *pool, struct job *job) {
    pool->refusable -= job->refuse != NULL;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(pool->jobs, job);
    return job;
}

static void run_first(struct pool *pool) {
    struct job *job = unlist(pool, pool->jobs);
    pthread_mutex_unlock(&pool->mutex);
    job->run(job->argument);
    free(job);
    pthread_mutex_lock(&pool->mutex);
}

/* True if this thread was given a job meanwhile. */
static bool poll_for_task(struct pool *pool) {
    if (!pool->poll || pool->is_polling)
        return false;
    pool->is_polling = true;
    atomic_store_explicit(&pool->poller_has_task, false, memory_order_relaxed);
    pthread_mutex_unlock(&pool->mutex);
    pool->poll(&pool->poller_has_task);
    pthread_mutex_lock(&pool->mutex);
    pool->is_polling = false;
    return pool->poller_has_task;
}

/* Gives up this thread's place among the running. True when it has one again, for a new job. */
static bool await_task(struct pool *pool) {
    if (pool->waiting && pool->running <= pool->limit) {
        pool->waiting--;
        return true;
    }
    if (!--pool->running)
        pthread_cond_broadcast(&pool->quiet);
    if (poll_for_task(pool))
        return true;
    if (pool->idle - SPARE_THREADS >= pool->limit)
        return false;
    pool->idle++;
    while (!pool->wakeups && !pool->stopped)
        pthread_cond_wait(&pool->summoned, &pool->mutex);
    if (!pool->wakeups) {
        pool->idle--;
        return false;
    }
    pool->wakeups--;
    return true;
}

/* Unlocks the pool, and sees to it that this thread is either joined or detached. */
static void end_thread(struct pool *pool) {
    bool joins_previous = pool->is_joining && pool->has_last_ended;
    pthread_t previous = pool->last_ended;
    if (pool->is_joining) {
        pool->last_ended = pthread_self();
        pool->has_last_ended = true;
        pthread_cond_broadcast(&pool->quiet);
    } else {
        pthread_detach(pthread_self());
    }
    pthread_mutex_unlock(&pool->mutex);
    if (joins_previous)
        pthread_join(previous, NULL);
}

static void *serve(void *argument) {
    struct pool *pool = own_pool = argument;
    pthread_sigmask(SIG_SETMASK, &pool->signals, NULL);
    pthread_mutex_lock(&pool->mutex);
    do
        run_first(pool);
    while (await_task(pool));
    end_thread(pool);
    return NULL;
}

static bool has_free_poller(const struct pool *pool) {
    return pool->is_polling && !pool->poller_has_task;
}

/* False if a thread was wanted and could not be had. */
static bool start_tasks(struct pool *pool) {
    for (; pool->waiting && pool->running < pool->limit; pool->waiting--, pool->running++) {
        pthread_t thread;
        if (has_free_poller(pool)) {
            atomic_store_explicit(&pool->poller_has_task, true, memory_order_release);
        } else if (pool->idle) {
            pool->idle--;
            pool->wakeups++;
            pthread_cond_signal(&pool->summoned);
        } else if (pool->blocked >= MAX_BLOCKED_TASKS || thread_start(&thread, serve, pool)) {
            return false;
        }
    }
    return true;
}

bool pool_submit_or_refuse(struct pool *pool, void (*run)(void *argument),
                           void (*refuse)(void *argument), void *argument) {
    struct job *job = malloc(sizeof *job);
    if (!job)
        return false;
    *job = (struct job){.run = run, .refuse = refuse, .argument = argument};
    pthread_mutex_lock(&pool->mutex);
    DL_APPEND(pool->jobs, job);
    pool->waiting++;
    pool->refusable += refuse != NULL;
    bool accepted =
        !pool->stopped && (start_tasks(pool) || pool->running || (pool->blocked && !refuse));
    if (!accepted) {
        pool->waiting--;
        free(unlist(pool, job));
    }
    pthread_mutex_unlock(&pool->mutex);
    return accepted;
}

bool pool_submit(struct pool *pool, void (*run)(void *argument), void *argument) {
    return pool_submit_or_refuse(pool, run, NULL, argument);
}

/* With none running, no thread has been summoned for any of the jobs. */
static struct job *take_refusable(struct pool *pool) {
    struct job *taken = NULL;
    for (struct job *job = pool->jobs, *next = NULL; pool->refusable; job = next) {
        next = job->next;
        if (job->refuse) {
            pool->waiting--;
            unlist(pool, job);
            DL_APPEND(taken, job);
        }
    }
    return taken;
}

struct threadpool_load threadpool_load(struct pool *pool) {
    pthread_mutex_lock(&pool->mutex);
    struct threadpool_load load = {pool->waiting, pool->running};
    pthread_mutex_unlock(&pool->mutex);
    return load;
}

bool threadpool_is_own(const struct pool *pool) { return pool == own_pool; }

void threadpool_block(void) {
    struct pool *pool = own_pool;
    if (!pool)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->blocked++;
    pool->running--;
    struct job *refused = start_tasks(pool) || pool->running ? NULL : take_refusable(pool);
    if (!pool->running || pool->is_joining)
        pthread_cond_broadcast(&pool->quiet);
    pthread_mutex_unlock(&pool->mutex);
    for (struct job *next = NULL; refused; refused = next) {
        next = refused->next;
        refused->refuse(refused->argument);
        free(refused);
    }
}

void threadpool_unblock(void) {
    struct pool *pool = own_pool;
    if (!pool)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->blocked--;
    pool->running++;
    pthread_mutex_unlock(&pool->mutex);
}

bool threadpool_await_quiet(struct pool *pool, int64_t deadline) {
    pthread_mutex_lock(&pool->mutex);
    while (pool->running && condition_wait(&pool->quiet, &pool->mutex, deadline))
        continue;
    bool empty = !pool->running && !pool->blocked;
    pthread_mutex_unlock(&pool->mutex);
    return empty;
}

void threadpool_stop(struct pool *pool, int64_t deadline) {
    pthread_mutex_lock(&pool->mutex);
    pool->stopped = pool->is_joining = true;
    pthread_cond_broadcast(&pool->summoned);
    while ((pool->idle || has_free_poller(pool)) &&
           condition_wait(&pool->quiet, &pool->mutex, deadline))
        continue;
    pool->is_joining = false;
    pthread_mutex_unlock(&pool->mutex);
    if (pool->has_last_ended)
        thread_join_until(pool->last_ended, deadline);
}
