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

/* Work is in the queue exactly while it wants threads. */
static void set_wanted(struct pool_work *work, int wanted) {
    if (wanted && !work->wanted)
        DL_APPEND(queue, work);
    else if (!wanted && work->wanted)
        DL_DELETE(queue, work); /* NOLINT: it is in the list */
    work->wanted = wanted;
}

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

/* A child of fork has none of the threads, and starts its own. */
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

/* The threads block every signal, which leaves the program's signals to its own threads. */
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
