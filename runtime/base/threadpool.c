/* A thread of the pool is in one of four states, and the pool counts those in the first three:
 *
 * running  It runs a task, or has been given one and is about to.
 * blocked  Its task is between threadpool_block and threadpool_unblock.
 * idle     It sleeps until start_tasks gives it a task.
 * polling  It is the one thread that calls `poll` before it becomes idle.
 *
 * A thread that finishes a task takes the next one, if the limit allows. Otherwise it polls, and
 * then it becomes idle, or ends if there are enough idle threads.
 *
 * A pool may also have a main thread, which it did not start and which never ends. Between tasks
 * that thread is "free": it polls and sleeps on a flag of its own, and is not counted. While it is
 * free, no other thread takes a task or starts to poll. */
#include "runtime/base/threadpool.h"

#include "runtime/base/fork_marker.h"
#include "runtime/base/thread.h"

#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

/* This many idle threads are kept beyond the limit, for the next time that tasks block. */
enum { SPARE_THREADS = 4 };

struct task {
    struct task *prev, *next;
    void (*run)(void *argument);
    void (*refuse)(void *argument);
    void *argument;
};

static _Thread_local struct threadpool *own_pool;
static _Thread_local bool is_main_thread;

static bool start_tasks(struct threadpool *pool);

/* If a task forks, the child's thread leaves the pool, so that it starts none of the other tasks.
 */
static void leave_pool(void) { own_pool = NULL; }

__attribute__((constructor)) static void register_fork_handler(void) {
    pthread_atfork(NULL, NULL, leave_pool);
}

void threadpool_init(struct threadpool *pool, int limit) {
    *pool = (struct threadpool){.limit = limit};
    pthread_sigmask(SIG_SETMASK, NULL, &pool->signals);
}

static struct task *remove_task(struct threadpool *pool, struct task *task) {
    pool->refusable -= task->refuse != NULL;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(pool->tasks, task);
    return task;
}

static void free_task(struct threadpool *pool, struct task *task) {
    if (pool->spare_task)
        free(task);
    else
        pool->spare_task = task;
}

static void run_first(struct threadpool *pool) {
    struct task task = *pool->tasks;
    free_task(pool, remove_task(pool, pool->tasks));
    mutex_unlock(&pool->mutex);
    task.run(task.argument);
    if (!own_pool || fork_marker_is_wiped())
        _exit(EXIT_SUCCESS);
    mutex_lock(&pool->mutex);
}

/* Returns true if this thread was given a task while it polled. */
static bool poll_for_task(struct threadpool *pool) {
    if (!pool->poll || pool->is_polling || pool->main_is_free)
        return false;
    pool->is_polling = true;
    atomic_store_explicit(&pool->poller_has_task, false, memory_order_relaxed);
    mutex_unlock(&pool->mutex);
    pool->poll(&pool->poller_has_task);
    mutex_lock(&pool->mutex);
    pool->is_polling = false;
    return pool->poller_has_task;
}

/* Call it after a task. Returns true if this thread goes straight on to the next. */
static bool keep_running(struct threadpool *pool) {
    if (pool->waiting && pool->running <= pool->limit && !pool->main_is_free) {
        pool->waiting--;
        return true;
    }
    pool->running--;
    if (pool->main_is_free)
        start_tasks(pool);
    if (!pool->running)
        condition_broadcast(&pool->quiet);
    return false;
}

/* Waits until this thread has been given its next task. Returns false if it should end instead. */
static bool await_task(struct threadpool *pool) {
    if (keep_running(pool) || poll_for_task(pool))
        return true;
    if (pool->idle - SPARE_THREADS >= pool->limit)
        return false;
    pool->idle++;
    while (!pool->wakeups && !pool->stopped)
        condition_wait(&pool->work, &pool->mutex, DEADLINE_NEVER);
    if (!pool->wakeups) {
        pool->idle--;
        return false;
    }
    pool->wakeups--;
    return true;
}

/* Unlocks the pool, and makes sure that this thread is either joined or detached. */
static void end_thread(struct threadpool *pool) {
    bool joins_previous = pool->is_joining && pool->has_last_ended;
    pthread_t previous = pool->last_ended;
    if (pool->is_joining) {
        pool->last_ended = pthread_self();
        pool->has_last_ended = true;
        condition_broadcast(&pool->quiet);
    } else {
        pthread_detach(pthread_self());
    }
    mutex_unlock(&pool->mutex);
    if (joins_previous)
        pthread_join(previous, NULL);
}

static void *run_thread(void *argument) {
    struct threadpool *pool = own_pool = argument;
    pthread_sigmask(SIG_SETMASK, &pool->signals, NULL);
    mutex_lock(&pool->mutex);
    do
        run_first(pool);
    while (await_task(pool));
    end_thread(pool);
    return NULL;
}

static void run_on_idle(struct threadpool *pool, void (*on_idle)(void *context), void *context) {
    mutex_unlock(&pool->mutex);
    own_pool = NULL;
    on_idle(context);
    if (fork_marker_is_wiped())
        _exit(EXIT_SUCCESS);
    own_pool = pool;
    mutex_lock(&pool->mutex);
}

static void free_main_thread(struct threadpool *pool) {
    pool->main_is_free = true;
    atomic_store_explicit(&pool->main_has_task, false, memory_order_relaxed);
    if (!pool->poll)
        return;
    mutex_unlock(&pool->mutex);
    pool->poll(&pool->main_has_task);
    mutex_lock(&pool->mutex);
}

void threadpool_serve(struct threadpool *pool, void (*on_idle)(void *context), void *context) {
    own_pool = pool;
    is_main_thread = true;
    mutex_lock(&pool->mutex);
    for (;;) {
        while (pool->main_is_free) {
            if (on_idle)
                run_on_idle(pool, on_idle, context);
            if (pool->main_is_free)
                condition_wait(&pool->main_work, &pool->mutex, DEADLINE_NEVER);
        }
        do
            run_first(pool);
        while (keep_running(pool));
        free_main_thread(pool);
    }
}

bool threadpool_is_main_thread(void) { return is_main_thread; }

static bool has_free_poller(const struct threadpool *pool) {
    return pool->is_polling && !pool->poller_has_task;
}

/* Finds threads for as many tasks as the limit allows. Returns false if a new thread was needed and
 * could not be started. */
static bool start_tasks(struct threadpool *pool) {
    for (; pool->waiting && pool->running < pool->limit; pool->waiting--, pool->running++) {
        pthread_t thread;
        if (pool->main_is_free) {
            pool->main_is_free = false;
            atomic_store_explicit(&pool->main_has_task, true, memory_order_release);
            condition_signal(&pool->main_work);
        } else if (has_free_poller(pool)) {
            atomic_store_explicit(&pool->poller_has_task, true, memory_order_release);
        } else if (pool->idle) {
            pool->idle--;
            pool->wakeups++;
            condition_signal(&pool->work);
        } else if (pool->blocked >= MAX_BLOCKED_TASKS || thread_start(&thread, run_thread, pool)) {
            return false;
        }
    }
    return true;
}

bool threadpool_submit(struct threadpool *pool, void (*run)(void *argument),
                       void (*refuse)(void *argument), void *argument) {
    mutex_lock(&pool->mutex);
    struct task *task = pool->spare_task ? pool->spare_task : malloc(sizeof *task);
    if (!task) {
        mutex_unlock(&pool->mutex);
        return false;
    }
    pool->spare_task = NULL;
    *task = (struct task){.run = run, .refuse = refuse, .argument = argument};
    DL_APPEND(pool->tasks, task);
    pool->waiting++;
    pool->refusable += refuse != NULL;
    bool accepted =
        !pool->stopped && (start_tasks(pool) || pool->running || (pool->blocked && !refuse));
    if (!accepted) {
        pool->waiting--;
        free_task(pool, remove_task(pool, task));
    }
    mutex_unlock(&pool->mutex);
    return accepted;
}

/* Removes and returns the tasks that can be refused. No task may be running, so none of these has
 * been given a thread. */
static struct task *take_refusable(struct threadpool *pool) {
    struct task *taken = NULL;
    for (struct task *task = pool->tasks, *next = NULL; pool->refusable; task = next) {
        next = task->next;
        if (task->refuse) {
            pool->waiting--;
            remove_task(pool, task);
            DL_APPEND(taken, task);
        }
    }
    return taken;
}

struct threadpool_load threadpool_load(struct threadpool *pool) {
    mutex_lock(&pool->mutex);
    struct threadpool_load load = {pool->waiting, pool->running};
    mutex_unlock(&pool->mutex);
    return load;
}

bool threadpool_is_own(const struct threadpool *pool) { return pool == own_pool; }

void threadpool_block(void) {
    struct threadpool *pool = own_pool;
    if (!pool)
        return;
    mutex_lock(&pool->mutex);
    pool->blocked++;
    pool->running--;
    struct task *refused = start_tasks(pool) || pool->running ? NULL : take_refusable(pool);
    if (!pool->running || pool->is_joining)
        condition_broadcast(&pool->quiet);
    mutex_unlock(&pool->mutex);
    for (struct task *next = NULL; refused; refused = next) {
        next = refused->next;
        refused->refuse(refused->argument);
        free(refused);
    }
}

void threadpool_unblock(void) {
    struct threadpool *pool = own_pool;
    if (!pool)
        return;
    mutex_lock(&pool->mutex);
    pool->blocked--;
    pool->running++;
    mutex_unlock(&pool->mutex);
}

bool threadpool_await_quiet(struct threadpool *pool, int64_t deadline) {
    mutex_lock(&pool->mutex);
    while (pool->running && condition_wait(&pool->quiet, &pool->mutex, deadline))
        continue;
    bool empty = !pool->running && !pool->blocked;
    mutex_unlock(&pool->mutex);
    return empty;
}

void threadpool_stop(struct threadpool *pool, int64_t deadline) {
    mutex_lock(&pool->mutex);
    pool->stopped = pool->is_joining = true;
    condition_broadcast(&pool->work);
    while ((pool->idle || has_free_poller(pool)) &&
           condition_wait(&pool->quiet, &pool->mutex, deadline))
        continue;
    pool->is_joining = false;
    free(pool->spare_task);
    pool->spare_task = NULL;
    mutex_unlock(&pool->mutex);
    if (pool->has_last_ended)
        thread_join_until(pool->last_ended, deadline);
}
