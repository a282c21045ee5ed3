/* The running count, sum, minimum and maximum from which rchan_stats is computed. This header is
 * compiled both as C and as CUDA. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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

/* Codes for the narrow floats, which are bfloat16 and the 8-bit types. NumPy has no kind letter for
 * them, so these codes are used in its place. */
enum { BFLOAT16 = 1, E4M3FN, E4M3FNUZ, E5M2, E5M2FNUZ, E8M0FNU };

/* Decodes a narrow float. Only BFLOAT16 and E5M2 have infinities. In the two UZ kinds, the bits
 * that would mean -0 mean NaN. */
HOST_AND_DEVICE static inline double narrow_value(char kind, unsigned bits) {
    if (kind == BFLOAT16) {
        float single = 0;
        bits <<= 16;
        memcpy(&single, &bits, sizeof single);
        return single;
    }
    if (kind == E8M0FNU)
        return bits == 0xff ? NAN : ldexp(1.0, (int)bits - 127);
    int places = kind == E4M3FN || kind == E4M3FNUZ ? 3 : 2;
    int has_no_minus_zero = kind == E4M3FNUZ || kind == E5M2FNUZ;
    int magnitude = (int)bits & 0x7f;
    double sign = bits & 0x80 ? -1 : 1;
    if (has_no_minus_zero ? bits == 0x80 : magnitude > (kind == E5M2 ? 0x7c : 0x7e))
        return NAN;
    if (kind == E5M2 && magnitude == 0x7c)
        return sign * INFINITY;
    int exponent = magnitude >> places;
    int significand = (magnitude & ((1 << places) - 1)) | (exponent ? 1 << places : 0);
    int bias = (1 << (6 - places)) - 1 + has_no_minus_zero;
    return sign * ldexp((double)significand, (exponent ? exponent : 1) - bias - places);
}

/* Adds `count` elements of `size` bytes each, in host memory, to the sums. `kind` is NumPy's kind
 * letter (b, i, u or f), or the code of a narrow float. */
void sums_add(struct sums *sums, const void *data, size_t count, char kind, size_t size);
