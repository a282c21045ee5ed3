/* The end of a pool's threads. A process exits right after it stops its pools, so no thread may
 * still be destroying its thread-local data then. */
#include "runtime/base/threadpool.h"

#include "runtime/base/thread.h"
#include "tests/support/harness.h"

#include <sched.h>
#include <semaphore.h>
#include <unistd.h>

enum { THREADS = 3, SLOW_DESTRUCTOR_US = 50000 };

static struct threadpool pool;
static pthread_key_t key;
static pthread_barrier_t all_running;
static atomic_int destroyed;
static sem_t released;

static void destroy_slowly(void *unused) {
    (void)unused;
    usleep(SLOW_DESTRUCTOR_US);
    destroyed++;
}

static void await_release(void *unused) {
    (void)unused;
    sem_wait(&released);
}

static void keep_local_data(void *data) {
    pthread_setspecific(key, data);
    pthread_barrier_wait(&all_running);
}

static void poll_until_stopped(const atomic_bool *done) {
    for (bool stopped = false; !stopped && !*done; sched_yield()) {
        mutex_lock(&pool.mutex);
        stopped = pool.stopped;
        mutex_unlock(&pool.mutex);
    }
}

/* Leaves the pool with THREADS threads that have no job, and each with data to destroy. */
static void start_threads(void (*destroy)(void *data), void (*poll)(const atomic_bool *done)) {
    threadpool_init(&pool, THREADS);
    pool.poll = poll;
    ck_assert(!pthread_key_create(&key, destroy));
    ck_assert(!pthread_barrier_init(&all_running, NULL, THREADS));
    for (int i = 0; i < THREADS; i++)
        ck_assert(threadpool_submit(&pool, keep_local_data, NULL, &pool));
    ck_assert(threadpool_await_quiet(&pool, deadline_after(PATIENCE_MS)));
}

TEST_EACH(a_stop_returns_once_the_idle_threads_have_ended, one_polls, 2, _i) {
    start_threads(destroy_slowly, one_polls ? poll_until_stopped : NULL);
    threadpool_stop(&pool, deadline_after(PATIENCE_MS));
    ck_assert_int_eq(destroyed, THREADS);
}

TEST(a_stop_does_not_wait_for_a_running_job) {
    sem_init(&released, 0, 0);
    start_threads(destroy_slowly, NULL);
    ck_assert(threadpool_submit(&pool, await_release, NULL, NULL));
    int64_t deadline = deadline_after(PATIENCE_MS);
    threadpool_stop(&pool, deadline);
    ck_assert_int_gt(deadline_remaining_ms(deadline), 0);
    ck_assert_int_eq(destroyed, THREADS - 1);
    ck_assert_int_eq(threadpool_load(&pool).running, 1);
}

TEST(a_destructor_that_hangs_holds_a_stop_only_until_its_deadline) {
    sem_init(&released, 0, 0);
    start_threads(await_release, NULL);
    threadpool_stop(&pool, deadline_after(100));
    ck_assert(!threadpool_submit(&pool, await_release, NULL, NULL));
}
