/* Computes sums on the CPU, in loops that the compiler can vectorise; see sums.h. */
#include "loaders/devices/sums.h"

/* target_clones picks a version of the function when the library is loaded, which is before a
 * sanitizer is ready to run it. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(RCHAN_SANITIZED)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

/* Numbers are converted to double in batches that fit the CPU's cache. Each SIMD lane keeps its own
 * sums, so the compiler can vectorise the loops without reordering any addition. */
enum { BATCH = 1024, LANES = 32 };

struct lanes {
    double nan[LANES], sum[LANES], min[LANES], max[LANES];
};

/* There are four loops because GCC would merge the conditions of a single loop into branches that
 * it cannot vectorise. */
VECTORISED static void add_batch(struct lanes *restrict lanes, const double *restrict numbers,
                                 size_t count) {
    for (const double *row = numbers; row < numbers + count; row += LANES) {
        for (int i = 0; i < LANES; i++)
            lanes->nan[i] += isnan(row[i]) ? 1.0 : 0.0;
        for (int i = 0; i < LANES; i++)
            lanes->sum[i] += isnan(row[i]) ? 0.0 : row[i];
        for (int i = 0; i < LANES; i++)
            lanes->min[i] = row[i] < lanes->min[i] ? row[i] : lanes->min[i];
        for (int i = 0; i < LANES; i++)
            lanes->max[i] = row[i] > lanes->max[i] ? row[i] : lanes->max[i];
    }
}

/* Decodes a float16 by moving its bits to their positions in a float. The exponents' biases are 15
 * and 127, so the result must then be multiplied by 2^112. */
static inline double half_value(uint16_t half) {
    uint32_t bits = (uint32_t)(half & 0x8000) << 16 | (uint32_t)(half & 0x7fff) << 13;
    bits |= (half & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
    float single;
    memcpy(&single, &bits, sizeof single);
    return (double)single * 0x1p112;
}

static inline double bfloat_value(uint16_t bits) { return narrow_value(BFLOAT16, bits); }

static inline double bool_value(uint8_t byte) { return byte != 0; }

#define WIDEN(letter, type, convert)              \
    if (kind == (letter) && size == sizeof(type)) \
        for (size_t i = 0; i < count; i++)        \
    out[i] = convert(((const type *)data)[i])

VECTORISED static void widen(double *restrict out, const void *restrict data, size_t count,
                             char kind, size_t size) {
    WIDEN('b', uint8_t, bool_value);
    WIDEN('i', int8_t, (double));
    WIDEN('i', int16_t, (double));
    WIDEN('i', int32_t, (double));
    WIDEN('i', int64_t, (double));
    WIDEN('u', uint8_t, (double));
    WIDEN('u', uint16_t, (double));
    WIDEN('u', uint32_t, (double));
    WIDEN('u', uint64_t, (double));
    WIDEN('f', uint16_t, half_value);
    WIDEN('f', float, (double));
    WIDEN('f', double, (double));
    WIDEN('f', long double, (double));
    WIDEN(BFLOAT16, uint16_t, bfloat_value);
    for (size_t i = 0; kind >= E4M3FN && kind <= E8M0FNU && i < count; i++)
        out[i] = narrow_value(kind, ((const uint8_t *)data)[i]);
}

void sums_add(struct sums *sums, const void *data, size_t count, char kind, size_t size) {
    struct lanes lanes = {0};
    for (int i = 0; i < LANES; i++) {
        lanes.min[i] = INFINITY;
        lanes.max[i] = -INFINITY;
    }
    double numbers[BATCH] = {0};
    for (size_t done = 0; done < count; done += BATCH) {
        size_t length = count - done < BATCH ? count - done : BATCH;
        widen(numbers, (const char *)data + done * size, length, kind, size);
        /* Pad the batch with NaNs, which affect only the count of NaNs, and correct that count. */
        for (; length % LANES; length++) {
            numbers[length] = NAN;
            lanes.nan[length % LANES]--;
        }
        add_batch(&lanes, numbers, length);
    }
    sums->count += count;
    for (int i = 0; i < LANES; i++)
        sums_merge(sums, (struct sums){0, (uint64_t)lanes.nan[i], lanes.sum[i], lanes.min[i],
                                       lanes.max[i]});
}
