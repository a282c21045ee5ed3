/* The monotonic clock, and deadlines on it. A deadline is a time in nanoseconds. */
#pragma once

#include <rchan/status.h>

#include <stdint.h>
#include <time.h>

#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)
#define DEADLINE_NEVER INT64_MAX

static inline int64_t clock_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

static inline int64_t clock_ms(void) { return clock_ns() / MILLISECOND_NS; }

/* Returns the seconds since 1970, on the clock that can be set. */
static inline double time_of_day(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / SECOND_NS;
}

/* It is several times cheaper than clock_ms, and may be behind it by one tick of the kernel. */
static inline int64_t clock_coarse_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return (time.tv_sec * SECOND_NS + time.tv_nsec) / MILLISECOND_NS;
}

/* Any negative timeout gives DEADLINE_NEVER. */
static inline int64_t deadline_after(int timeout_ms) {
    return timeout_ms < 0 ? DEADLINE_NEVER : clock_ns() + timeout_ms * MILLISECOND_NS;
}

/* Returns the time left, rounded up, so it is 0 only once the deadline has passed. Returns
 * RCHAN_FOREVER for DEADLINE_NEVER. */
static inline int deadline_remaining_ms(int64_t deadline) {
    if (deadline == DEADLINE_NEVER)
        return RCHAN_FOREVER;
    int64_t left = deadline - clock_ns();
    return left > 0 ? (int)((left + MILLISECOND_NS - 1) / MILLISECOND_NS) : 0;
}
