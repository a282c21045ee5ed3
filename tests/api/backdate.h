/* Lets a test make a failure look old, so that it need not wait out the limits of the retry rules.
 * It replaces clock_gettime in the whole program, including the library. */
#pragma once

#include "common/clock.h"

#include <sys/syscall.h>
#include <unistd.h>

/* The thread's next `readings` readings of the monotonic clock are `ms` too early. */
static _Thread_local struct backdating { int ms, readings; } backdating;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (result || clock != CLOCK_MONOTONIC || !backdating.readings)
        return result;
    backdating.readings--;
    int64_t ns = time->tv_sec * SECOND_NS + time->tv_nsec - backdating.ms * MILLISECOND_NS;
    *time = (struct timespec){ns / SECOND_NS, ns % SECOND_NS};
    return 0;
}
