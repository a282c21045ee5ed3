#include "runtime/base/thread.h"

#include <rchan/status.h>

#include <errno.h>
#include <signal.h>
#include <time.h>

static const int64_t MILLISECOND = 1000000;
static const int64_t SECOND = 1000000000;

int64_t clock_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

int64_t clock_ms(void) { return clock_ns() / MILLISECOND; }

int64_t deadline_after(int timeout_ms) {
    return timeout_ms < 0 ? DEADLINE_NEVER : clock_ns() + timeout_ms * MILLISECOND;
}

int deadline_remaining_ms(int64_t deadline) {
    if (deadline == DEADLINE_NEVER)
        return RCHAN_FOREVER;
    int64_t left = deadline - clock_ns();
    return left > 0 ? (int)((left + MILLISECOND - 1) / MILLISECOND) : 0;
}

void mutex_init(pthread_mutex_t *mutex) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline) {
    if (deadline == DEADLINE_NEVER)
        return pthread_cond_wait(condition, mutex) == 0;
    struct timespec until = {deadline / SECOND, deadline % SECOND};
    return pthread_cond_timedwait(condition, mutex, &until) != ETIMEDOUT;
}

int thread_start(pthread_t *out, void *(*run)(void *argument), void *argument) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(out, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

/* pthread_clockjoin_np would take the deadline as it is, but ThreadSanitizer does not know it. */
void thread_join_until(pthread_t thread, int64_t deadline) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t end = now.tv_sec * SECOND + now.tv_nsec + deadline_remaining_ms(deadline) * MILLISECOND;
    struct timespec until = {end / SECOND, end % SECOND};
    if (pthread_timedjoin_np(thread, NULL, &until))
        pthread_detach(thread);
}
