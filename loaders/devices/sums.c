#include "loaders/devices/sums.h"

#include <string.h>

/* Sanitizers cannot run the resolver that picks a clone. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(RCHAN_SANITIZED)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

/* Each lane has sums of its own, so the compiler can fill vectors with no addition reordered. */
enum { LANES = 16 };

/* Shifting the bits into a float's places leaves the exponent's bias short by 112. */
static inline double half_value(uint16_t half) {
    uint32_t bits = (uint32_t)(half & 0x8000) << 16 | (uint32_t)(half & 0x7fff) << 13;
    bits |= (half & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
    float single;
    memcpy(&single, &bits, sizeof single);
    return (double)single * 0x1p112;
}

static inline double truth_value(uint8_t byte) { return byte != 0; }

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are a name, a type and a conversion. */
#define DEFINE_ADDER(name, type, convert)                                                       \
    VECTORISED static void name(struct sums *sums, const void *data, size_t count) {            \
        const type *numbers = data;                                                             \
        double sum[LANES] = {0}, nan[LANES] = {0}, min[LANES], max[LANES];                      \
        for (int lane = 0; lane < LANES; lane++) {                                              \
            min[lane] = INFINITY;                                                               \
            max[lane] = -INFINITY;                                                              \
        }                                                                                       \
        for (size_t i = 0; i < count; i += LANES) {                                             \
            if (count - i >= LANES)                                                             \
                ADD_LANES(LANES, convert)                                                       \
            else                                                                                \
                ADD_LANES(count - i, convert)                                                   \
        }                                                                                       \
        for (int lane = 0; lane < LANES; lane++)                                                \
            sums_merge(sums,                                                                    \
                       (struct sums){0, (uint64_t)nan[lane], sum[lane], min[lane], max[lane]}); \
        sums->count += count;                                                                   \
    }

#define ADD_LANES(lanes, convert)                                     \
    _Pragma("omp simd") for (size_t lane = 0; lane < lanes; lane++) { \
        double number = convert(numbers[i + lane]);                   \
        sum[lane] += isnan(number) ? 0 : number;                      \
        nan[lane] += isnan(number) ? 1.0 : 0.0;                       \
        min[lane] = number < min[lane] ? number : min[lane];          \
        max[lane] = number > max[lane] ? number : max[lane];          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_ADDER(add_bool, uint8_t, truth_value)
DEFINE_ADDER(add_int8, int8_t, (double))
DEFINE_ADDER(add_int16, int16_t, (double))
DEFINE_ADDER(add_int32, int32_t, (double))
DEFINE_ADDER(add_int64, int64_t, (double))
DEFINE_ADDER(add_uint8, uint8_t, (double))
DEFINE_ADDER(add_uint16, uint16_t, (double))
DEFINE_ADDER(add_uint32, uint32_t, (double))
DEFINE_ADDER(add_uint64, uint64_t, (double))
DEFINE_ADDER(add_half, uint16_t, half_value)
DEFINE_ADDER(add_float, float, (double))
DEFINE_ADDER(add_double, double, (double))
DEFINE_ADDER(add_long_double, long double, (double))

void sums_add(struct sums *sums, const void *data, size_t count, char kind, size_t size) {
    typedef void adder(struct sums * sums, const void *data, size_t count);
    static adder *const integers[] = {
        [1] = add_int8, [2] = add_int16, [4] = add_int32, [8] = add_int64};
    static adder *const naturals[] = {
        [1] = add_uint8, [2] = add_uint16, [4] = add_uint32, [8] = add_uint64};
    static adder *const floats[] = {[2] = add_half, [4] = add_float, [8] = add_double};
    if (kind == 'b')
        add_bool(sums, data, count);
    else if (size > sizeof(double))
        add_long_double(sums, data, count);
    else
        (kind == 'i' ? integers : kind == 'u' ? naturals : floats)[size](sums, data, count);
}
