/* Helpers that the examples share. None of this is part of rchan. An example stops at the first
 * call that fails, which keeps error handling out of the way of what it shows. */
#pragma once

#include <rchan/rchan.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Runs `step`, and returns its status from the enclosing function unless that is RCHAN_OK. */
#define TRY(step)                     \
    do {                              \
        rchan_status tried_ = (step); \
        if (tried_)                   \
            return tried_;            \
    } while (0)

/* Prints rchan's error message and exits, unless `status` is RCHAN_OK. */
static inline void check(rchan_status status) {
    if (status) {
        fprintf(stderr, "%s\n", rchan_error());
        exit(EXIT_FAILURE);
    }
}

/* Exits unless `condition` is true. The examples check their own results with it. */
#define expect(condition) check((condition) ? RCHAN_OK : rchan_fail("expected %s", #condition))

/* Parses a command-line argument as a size, and exits if it is not one. */
static inline int64_t size_from(const char *text) {
    char *end = NULL;
    int64_t size = strtoll(text, &end, 10);
    if (*end || size < 2 || size > 1000000)
        check(rchan_fail("'%s' is not a size from 2 to 1000000", text));
    return size;
}

/* Returns how many physical cores this process may use. */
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
