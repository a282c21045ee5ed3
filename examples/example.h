/* What the examples share. They stop at the first thing that goes wrong. */
#pragma once

#include <rchan/rchan.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* In a remote function: returns a failure to the caller. */
#define TRY(call)                       \
    do {                                \
        rchan_status failure_ = (call); \
        if (failure_)                   \
            return failure_;            \
    } while (0)

static inline void check(rchan_status status) {
    if (status) {
        fprintf(stderr, "%s\n", rchan_error());
        exit(EXIT_FAILURE);
    }
}

#define expect(condition) check((condition) ? RCHAN_OK : rchan_fail("expected %s", #condition))

static inline int64_t size_from(const char *text) {
    char *end = NULL;
    int64_t size = strtoll(text, &end, 10);
    check(*end || size < 2 || size > 1000000
              ? rchan_fail("'%s' is not a size from 2 to 1000000", text)
              : RCHAN_OK);
    return size;
}

static inline int cores(void) {
    const rchan_topology *topology = NULL;
    check(rchan_topology_get(&topology));
    int available = rchan_cores_available();
    return topology->core_count < available ? topology->core_count : available;
}

static inline double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}
