/* The mutex and the condition, under more threads than there are cores. */
#include "runtime/base/mutex.h"
#include "common/clock.h"
#include "tests/support/harness.h"

#include <errno.h>
#include <sched.h>

enum { THREADS = 8, ROUNDS = 2000 };

static struct mutex mutex;
static struct condition changed;
static int count;

/* The yield makes the other threads sleep on the mutex. */
static void add_slowly(int index, void *context) {
    (void)index, (void)context;
    for (int round = 0; round < ROUNDS; round++) {
        if (!mutex_try_lock(&mutex))
            mutex_lock(&mutex);
        int before = count;
        if (round % 100 == 0)
            sched_yield();
        count = before + 1;
        mutex_unlock(&mutex);
    }
}

TEST(one_thread_at_a_time_holds_the_mutex) {
    in_threads(THREADS, add_slowly, NULL);
    ck_assert_int_eq(count, (intmax_t)THREADS * ROUNDS);
    ck_assert_uint_eq(mutex.state, MUTEX_FREE);
}

/* With two threads, the one that waits is always the one whose turn is next. */
static void take_turns(int index, void *context) {
    int threads = *(int *)context;
    int64_t deadline = deadline_after(PATIENCE_MS);
    mutex_lock(&mutex);
    for (int round = 0; round < ROUNDS / threads; round++) {
        while (count % threads != index)
            ck_assert(condition_wait(&changed, &mutex, deadline));
        count++;
        (threads == 2 ? condition_signal : condition_broadcast)(&changed);
    }
    mutex_unlock(&mutex);
}

TEST_EACH(no_signal_is_lost, threads, 2, _i ? THREADS : 2) {
    in_threads(threads, take_turns, &(int){threads});
    ck_assert_int_eq(count, ROUNDS);
}

TEST(a_wait_ends_at_its_deadline_and_leaves_errno_alone) {
    int64_t deadline = deadline_after(5);
    mutex_lock(&mutex);
    errno = EDOM;
    bool was_signalled = condition_wait(&changed, &mutex, deadline);
    ck_assert(errno == EDOM && !was_signalled && clock_ns() >= deadline && !changed.waiters);
    mutex_unlock(&mutex);
}
