#include "runtime/base/mutex.h"

#include "common/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A spin of this many pauses takes a few microseconds, which is less than sleeping and being woken.
 */
enum { SPINS = 100 };

bool mutex_is_annotated = true;

/* Sleeps while the word has this value, or until a signal handler has run. Returns false once the
 * deadline has passed.
 *
 * Even an endless wait has a timeout, so that a signal makes it return and read the clock. That is
 * when ThreadSanitizer, which does not know of this wait, runs the signal's handler. */
static bool futex_wait(atomic_uint *word, unsigned value, int64_t deadline) {
    struct timespec until = {deadline / SECOND_NS, deadline % SECOND_NS};
    int saved_errno = errno;
    bool has_failed = syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, &until, NULL,
                              FUTEX_BITSET_MATCH_ANY);
    int error = has_failed ? errno : 0;
    errno = saved_errno;
    return error == EINTR ? clock_ns() < deadline : error != ETIMEDOUT;
}

static void futex_wake(atomic_uint *word, int threads) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads);
}

static void pause_briefly(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

void mutex_await(struct mutex *mutex) {
    for (int spins = 0; spins < SPINS; spins++) {
        pause_briefly();
        if (!atomic_load_explicit(&mutex->state, memory_order_relaxed) && mutex_take_if_free(mutex))
            return;
    }
    while (atomic_exchange_explicit(&mutex->state, MUTEX_CONTENDED, memory_order_acquire))
        futex_wait(&mutex->state, MUTEX_CONTENDED, DEADLINE_NEVER);
}

void mutex_wake(struct mutex *mutex) { futex_wake(&mutex->state, 1); }

bool condition_wait(struct condition *condition, struct mutex *mutex, int64_t deadline) {
    unsigned signals = condition->signals;
    condition->waiters++;
    mutex_unlock(mutex);
    bool was_woken = futex_wait(&condition->signals, signals, deadline);
    mutex_lock(mutex);
    condition->waiters--;
    return was_woken;
}

static inline void wake_waiters(struct condition *condition, int threads) {
    if (!condition->waiters)
        return;
    condition->signals++;
    futex_wake(&condition->signals, threads);
}

void condition_signal(struct condition *condition) { wake_waiters(condition, 1); }
void condition_broadcast(struct condition *condition) { wake_waiters(condition, INT_MAX); }
