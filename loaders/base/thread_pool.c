/* The loader's thread pool. A process has one, which all loads and file reads share.
 *
 * Threads start when work first needs them, and last as long as the process. A piece of work goes
 * through these steps:
 * 1. thread_pool_submit sets how many threads the work wants, and appends it to the queue.
 * 2. An idle thread joins the work at the head of the queue and calls its `run` function. The work
 *    leaves the queue once it has all the threads that it wanted.
 * 3. Each thread returns from `run` when the work has no task left for it. The pool knows nothing
 *    of tasks: the work shares them out itself.
 * 4. The submitter calls thread_pool_await or thread_pool_withdraw, and may then free the work.
 *
 * Locks: `lock` guards the queue, the thread count, and each work's `wanted`, `running` and `cpus`.
 * It is not held during `run`. The condition `submitted` wakes idle threads, and `finished` wakes
 * those that wait for a piece of work. */
#include "loaders/base/thread_pool.h"

#include "loaders/base/support.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <utlist.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t submitted = PTHREAD_COND_INITIALIZER, finished = PTHREAD_COND_INITIALIZER;
static struct pool_work *queue; /* the work that wants more threads */
static int thread_count;

/* Keeps the invariant that work is in the queue exactly while `wanted` is above zero. The caller
 * holds the lock. */
static void set_wanted(struct pool_work *work, int wanted) {
    if (wanted && !work->wanted)
        DL_APPEND(queue, work);
    else if (!wanted && work->wanted)
        DL_DELETE(queue, work); /* NOLINT: it is in the list */
    work->wanted = wanted;
}

/* The main function of a pool thread. */
static void *serve(void *unused) {
    cpu_set_t own_cpus = {0};
    pthread_setname_np(pthread_self(), "rchan-read");
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!queue)
            pthread_cond_wait(&submitted, &lock);
        struct pool_work *work = queue;
        bool moves = !CPU_EQUAL(&own_cpus, &work->cpus);
        own_cpus = work->cpus;
        work->running++;
        set_wanted(work, work->wanted - 1);
        pthread_mutex_unlock(&lock);
        if (moves)
            sched_setaffinity(0, sizeof own_cpus, &own_cpus);
        work->run(work);
        pthread_mutex_lock(&lock);
        if (!--work->running)
            pthread_cond_broadcast(&finished);
    }
    return unused;
}

/* Resets the pool in the child of a fork, which inherits none of the threads. */
static void forget_threads(void) {
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&submitted, NULL);
    pthread_cond_init(&finished, NULL);
    queue = NULL;
    thread_count = 0;
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_threads);
}

/* Starts threads until there are this many, or until one fails to start. The caller holds the lock.
 * New threads block every signal, so that the program's signals go to its own threads. */
static void grow_to(int threads) {
    if (thread_count >= threads)
        return;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pthread_t thread = 0;
         thread_count < threads && !pthread_create(&thread, NULL, serve, NULL); thread_count++)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void thread_pool_reserve(int threads) {
    pthread_mutex_lock(&lock);
    grow_to(threads);
    pthread_mutex_unlock(&lock);
}

bool thread_pool_submit(struct pool_work *work, int threads) {
    pthread_mutex_lock(&lock);
    grow_to(threads);
    bool has_threads = thread_count;
    if (has_threads && threads > work->wanted) {
        sched_getaffinity(0, sizeof work->cpus, &work->cpus);
        set_wanted(work, threads);
    }
    for (int i = 0; i < work->wanted; i++)
        pthread_cond_signal(&submitted);
    pthread_mutex_unlock(&lock);
    return has_threads;
}

bool thread_pool_await(struct pool_work *work, int timeout_ms) {
    double end = seconds_now() + timeout_ms / 1e3;
    struct timespec deadline = {(time_t)end, (long)((end - floor(end)) * 1e9)};
    pthread_mutex_lock(&lock);
    for (bool late = !timeout_ms; !late && (work->wanted || work->running);)
        late = timeout_ms < 0
                   ? pthread_cond_wait(&finished, &lock)
                   : pthread_cond_clockwait(&finished, &lock, CLOCK_MONOTONIC, &deadline);
    bool ended = !work->wanted && !work->running;
    pthread_mutex_unlock(&lock);
    return ended;
}

void thread_pool_withdraw(struct pool_work *work) {
    pthread_mutex_lock(&lock);
    set_wanted(work, 0);
    pthread_mutex_unlock(&lock);
    thread_pool_await(work, RCHAN_FOREVER);
}

struct loop {
    struct pool_work work;
    parallel_task *task;
    void *context;
    size_t count;
    atomic_size_t next;
    struct first_failure failure;
};

void failure_keep(struct first_failure *failure, rchan_status status) {
    if (status && !atomic_exchange(&failure->happened, true)) {
        failure->status = status;
        failure->error = strdup(rchan_error());
    }
}

rchan_status failure_raise(const struct first_failure *failure) {
    if (failure->status && !failure->error)
        return fail_memory();
    return failure->status ? rchan_fail_with(failure->status, "%s", failure->error) : RCHAN_OK;
}

static void run_tasks(struct pool_work *work) {
    struct loop *loop = (struct loop *)work;
    while (!loop->failure.happened) {
        size_t index = loop->next++;
        if (index >= loop->count)
            break;
        failure_keep(&loop->failure, loop->task(loop->context, index));
    }
}

rchan_status parallel_for(size_t count, int threads, parallel_task *task, void *context) {
    struct loop loop = {.work.run = run_tasks, .task = task, .context = context, .count = count};
    thread_pool_submit(&loop.work, (int)MIN(count, (size_t)threads) - 1);
    run_tasks(&loop.work);
    thread_pool_withdraw(&loop.work);
    rchan_status status = failure_raise(&loop.failure);
    free(loop.failure.error);
    return status;
}
