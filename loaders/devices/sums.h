/* The partial sums behind rchan_stats. This header is also read as CUDA. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define HOST_AND_DEVICE __host__ __device__
#else
#define HOST_AND_DEVICE
#endif

struct sums {
    uint64_t count, nan;
    double sum, min, max;
};

HOST_AND_DEVICE static inline struct sums sums_empty(void) {
    struct sums empty = {0, 0, 0, INFINITY, -INFINITY};
    return empty;
}

HOST_AND_DEVICE static inline void sums_merge(struct sums *into, struct sums part) {
    into->count += part.count;
    into->nan += part.nan;
    into->sum += part.sum;
    into->min = part.min < into->min ? part.min : into->min;
    into->max = part.max > into->max ? part.max : into->max;
}

/* Adds elements in host memory. `kind` is NumPy's letter: one of b i u f. */
void sums_add(struct sums *sums, const void *data, size_t count, char kind, size_t size);
