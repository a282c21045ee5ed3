/* The mutex and the condition of the locks that every message takes. Each is a futex, starts
 * zeroed, and needs no destruction. Taking and releasing a free mutex is one instruction each,
 * where glibc's takes about fifty for both, and a call takes about twenty locks. Use pthreads for
 * any other lock.
 *
 * The states of the mutex are those of Drepper's "Futexes Are Tricky". */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* These let ThreadSanitizer check the order in which mutexes are taken. */
#ifndef __has_feature
#define __has_feature(name) \
    0 /* NOLINT(bugprone-reserved-identifier): GCC has it from version 14. */
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define TELL_SANITIZER(event, ...) \
    (mutex_is_annotated ? (void)__tsan_mutex_##event(__VA_ARGS__) : (void)0)
#else
#define TELL_SANITIZER(event, ...) (void)0
#endif

/* Clear it in the child of a process that has threads. ThreadSanitizer no longer sees pthread
 * mutexes being released there, and would take them to be held. */
extern bool mutex_is_annotated;

struct mutex {
    atomic_uint state;
};
enum { MUTEX_FREE, MUTEX_TAKEN, MUTEX_CONTENDED };

/* These are the slow halves of mutex_lock and mutex_unlock. */
void mutex_await(struct mutex *mutex);
void mutex_wake(struct mutex *mutex);

static inline bool mutex_take_if_free(struct mutex *mutex) {
    return atomic_compare_exchange_strong_explicit(&mutex->state, &(unsigned){MUTEX_FREE},
                                                   MUTEX_TAKEN, memory_order_acquire,
                                                   memory_order_relaxed);
}

/* Returns whether it took the mutex. */
static inline bool mutex_try_lock(struct mutex *mutex) {
    TELL_SANITIZER(pre_lock, mutex, __tsan_mutex_try_lock);
    bool is_taken =
        !atomic_load_explicit(&mutex->state, memory_order_relaxed) && mutex_take_if_free(mutex);
    TELL_SANITIZER(post_lock, mutex,
                   __tsan_mutex_try_lock | (is_taken ? 0 : __tsan_mutex_try_lock_failed), 0);
    return is_taken;
}

/* A thread that finds the mutex taken spins briefly before it sleeps. */
static inline void mutex_lock(struct mutex *mutex) {
    TELL_SANITIZER(pre_lock, mutex, 0);
    if (__builtin_expect(!mutex_take_if_free(mutex), false))
        mutex_await(mutex);
    TELL_SANITIZER(post_lock, mutex, 0, 0);
}

static inline void mutex_unlock(struct mutex *mutex) {
    TELL_SANITIZER(pre_unlock, mutex, 0);
    if (atomic_exchange_explicit(&mutex->state, MUTEX_FREE, memory_order_release) ==
        MUTEX_CONTENDED)
        mutex_wake(mutex);
    TELL_SANITIZER(post_unlock, mutex, 0);
}

/* Every call on a condition needs its mutex held. */
struct condition {
    atomic_uint signals;
    unsigned waiters;
};

/* Waits for a signal. Returns false if the deadline passed first. It may also return true early,
 * as it does after a signal handler has run on this thread. */
bool condition_wait(struct condition *condition, struct mutex *mutex, int64_t deadline);

/* These wake one waiting thread, and all of them. */
void condition_signal(struct condition *condition);
void condition_broadcast(struct condition *condition);
