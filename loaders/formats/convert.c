/* Converts numbers between dtypes; see convert.h. A run of values is widened to int64, uint64 or
 * float64, which loses nothing, and is then narrowed. The results are those of NumPy and ml_dtypes,
 * except that a value that an integer or a bool cannot hold is refused. */
#include "loaders/formats/convert.h"

#include "common/errors.h"

#include <rchan/array.h>

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The last three fields are bit patterns without a sign, except that the NaN of a type that has no
 * negative zero is the sign bit alone. A type with no infinity has its NaN as `overflow`. */
struct small_float {
    const char *name;
    int bits, fraction_bits, bias;
    unsigned largest, overflow, nan;
};

enum { SMALL_FLOAT16, SMALL_BFLOAT16, SMALL_E8M0, SMALL_FLOATS = 7 };
static const struct small_float small_floats[SMALL_FLOATS] = {
    {"float16", 16, 10, 15, 0x7bff, 0x7c00, 0x7e00},
    {"bfloat16", 16, 7, 127, 0x7f7f, 0x7f80, 0x7fc0},
    {"float8_e8m0fnu", 8, 0, 127, 0xfe, 0xff, 0xff},
    {"float8_e4m3fn", 8, 3, 7, 0x7e, 0x7f, 0x7f},
    {"float8_e4m3fnuz", 8, 3, 8, 0x7f, 0x80, 0x80},
    {"float8_e5m2", 8, 2, 15, 0x7b, 0x7c, 0x7e},
    {"float8_e5m2fnuz", 8, 2, 16, 0x7f, 0x80, 0x80},
};

static bool is_kind(const struct number_type *type, const char *kinds) {
    return type->kind && strchr(kinds, type->kind);
}

/* Returns 0 for years and months, and for a time that has no unit. */
static __int128_t attoseconds_in_unit(const char *dtype) {
    static const struct {
        const char *name;
        int in_next;
    } units[] = {{"as]", 1000}, {"fs]", 1000}, {"ps]", 1000}, {"ns]", 1000},
                 {"us]", 1000}, {"ms]", 1000}, {"s]", 60},    {"m]", 60},
                 {"h]", 24},    {"D]", 7},     {"W]", 1}};
    const char *bracket = strchr(dtype, '[');
    char *unit = NULL;
    if (!bracket)
        return 0;
    __int128_t length = strtoll(bracket + 1, &unit, 10);
    length += unit == bracket + 1;
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (!strcmp(unit, units[i].name))
            return length;
        length *= units[i].in_next;
    }
    return 0;
}

static struct number_type number_type_of(const char *dtype) {
    struct number_type type = {0};
    rchan_dtype parsed;
    PRESERVE_ERROR();
    bool is_numpy = !rchan_dtype_parse(&parsed, dtype);
    snprintf(type.name, sizeof type.name, "%s", is_numpy ? parsed.name : dtype);
    if (is_numpy) {
        type.size = parsed.size;
        if (strchr("biufcmM", parsed.kind) && parsed.size <= (parsed.kind == 'c' ? 16U : 8U))
            type.kind = parsed.kind;
        if (is_kind(&type, "mM"))
            type.attoseconds = attoseconds_in_unit(type.name);
    }
    for (int i = 0; i < SMALL_FLOATS; i++)
        if (!strcmp(type.name, small_floats[i].name)) {
            type.kind = 'f';
            type.size = small_floats[i].bits / 8;
            type.small = &small_floats[i];
        }
    return type;
}

static rchan_status parse_astype(struct number_type *out, const char *astype) {
    *out = number_type_of(astype);
    if (out->kind && *astype != '>')
        return RCHAN_OK;
    return rchan_fail_with(
        RCHAN_INVALID,
        "--astype cannot be '%s'; give bool, an integer, a float, a time or a complex "
        "type in this machine's byte order, such as int32, float32 or bfloat16",
        astype);
}

/* Returns how many of the shorter of two times' units make the longer, or 0 if no int64 does. */
static int64_t unit_ratio(const struct converter *converter) {
    __int128_t from = converter->from.attoseconds;
    __int128_t to = converter->to.attoseconds;
    __int128_t shorter = from < to ? from : to;
    __int128_t longer = from < to ? to : from;
    bool fits = shorter && !(longer % shorter) && longer / shorter <= INT64_MAX;
    return fits ? (int64_t)(longer / shorter) : 0;
}

/* Returns NULL if the conversion is possible. */
static const char *why_not_convertible(const struct converter *converter) {
    const struct number_type *from = &converter->from;
    const struct number_type *to = &converter->to;
    if (!from->kind)
        return "only numbers of up to 64 bits, and times, can be converted";
    if (is_kind(from, "mM") && from->kind == to->kind)
        return unit_ratio(converter) ? NULL : "one unit must be a fixed multiple of the other";
    if (is_kind(from, "mM"))
        return strcmp(to->name, "int64") ? "a time can become only int64, or change its unit"
                                         : NULL;
    if (is_kind(to, "mM"))
        return "a number cannot become a time, so name the times that are to be converted";
    if ((from->kind == 'c') != (to->kind == 'c'))
        return "real and complex numbers cannot become each other";
    return to->small == &small_floats[SMALL_E8M0] ? "that type has only powers of two" : NULL;
}

static rchan_status prepare_converter(struct converter *out, const char *from, const char *astype,
                                      bool is_nameless) {
    out->from = out->to = number_type_of(from);
    out->changes = false;
    if (!astype)
        return RCHAN_OK;
    TRY(parse_astype(&out->to, astype));
    if (!strcmp(out->from.name, out->to.name))
        return RCHAN_OK;
    const char *reason = why_not_convertible(out);
    out->changes = !reason;
    if (!reason)
        return RCHAN_OK;
    bool is_time_as_number = is_kind(&out->from, "mM") && !is_kind(&out->to, "mM");
    if (is_nameless && (!out->from.kind || is_time_as_number)) {
        out->to = out->from;
        return RCHAN_OK;
    }
    return rchan_fail_with(RCHAN_TYPE, "--astype cannot convert %s to %s: %s",
                           out->from.size ? out->from.name : from, out->to.name, reason);
}

rchan_status converter_init(struct converter *out, const char *from, const char *astype) {
    return prepare_converter(out, from, astype, false);
}

rchan_status converter_for(struct converter *out, const rchan_source_options *options,
                           const char *name, const char *from) {
    rchan_conversion chosen = conversion_for(options, name);
    return prepare_converter(out, from, chosen.astype, !chosen.name);
}

/* Returns 0 if the conversion is not for the array, and otherwise a number that is the higher, the
 * more exactly it names the array. HDF5's names may be given with or without their first slash. */
static size_t closeness(const char *wanted, const char *name) {
    if (!wanted)
        return 1;
    if (!name)
        return strcmp(wanted, "*") ? 0 : 2;
    wanted += *wanted == '/' && *name != '/';
    if (!strcmp(wanted, name))
        return SIZE_MAX;
    return fnmatch(wanted, name, 0) ? 0 : 2 + strlen(wanted);
}

bool conversion_matches(const rchan_conversion *conversion, const char *name) {
    return closeness(conversion->name, name) > 0;
}

rchan_conversion conversion_for(const rchan_source_options *options, const char *name) {
    rchan_conversion chosen = {0};
    size_t best_astype = 1;
    size_t best_fill = 1;
    for (size_t i = 0; i < options->conversion_count; i++) {
        const rchan_conversion *conversion = &options->conversions[i];
        size_t rank = closeness(conversion->name, name);
        if (conversion->astype && rank >= best_astype) {
            chosen.name = conversion->name;
            chosen.astype = conversion->astype;
            best_astype = rank;
        }
        if (conversion->fill && rank >= best_fill) {
            chosen.fill = conversion->fill;
            best_fill = rank;
        }
    }
    return chosen;
}

/* The rest of this file works on values. */

enum { RUN_VALUES = 512 };

/* A run of values in the widest type of their kind, which is 'i', 'u' or 'f'. Only uint64 needs
 * 'u'.
 */
struct wide_run {
    char kind;
    union {
        int64_t i[RUN_VALUES];
        uint64_t u[RUN_VALUES];
        double f[RUN_VALUES];
    };
};

#define BITS_AS(to, from, value) \
    ((union {                    \
         from given;             \
         to wanted;              \
     }){value}                   \
         .wanted)

/* Stores `result` as a `to_type` for each `x` of `from_type`. */
#define CONVERT_EACH(to_type, to, from_type, from, result)          \
    for (size_t at = 0; at < count; at++) {                         \
        from_type x;                                                \
        memcpy(&x, (const char *)(from) + at * sizeof x, sizeof x); \
        to_type y = (to_type)(result);                              \
        memcpy((char *)(to) + at * sizeof y, &y, sizeof y);         \
    }

static double two_to_the(int exponent) {
    return BITS_AS(double, uint64_t, (uint64_t)(1023 + exponent) << 52);
}

static inline double small_decode(struct small_float type, unsigned bits) {
    unsigned sign = bits >> (type.bits - 1);
    unsigned magnitude = bits & ((1U << (type.bits - 1)) - 1);
    uint64_t normal =
        ((uint64_t)magnitude << (52 - type.fraction_bits)) + ((uint64_t)(1023 - type.bias) << 52);
    double value = BITS_AS(double, uint64_t, normal);
    if (!(magnitude >> type.fraction_bits))
        value = magnitude * two_to_the(1 - type.bias - type.fraction_bits);
    if (magnitude > type.largest || bits == type.nan)
        value = magnitude == type.overflow && type.overflow != type.nan ? INFINITY : NAN;
    return BITS_AS(double, uint64_t, BITS_AS(uint64_t, double, value) | sign * (1ULL << 63));
}

/* Rounds to the nearest, and to even on a tie. */
static inline unsigned small_encode(struct small_float type, double value) {
    unsigned sign_bit = 1U << (type.bits - 1);
    int dropped = 52 - type.fraction_bits;
    double magnitude = fabs(value);
    uint64_t bits = BITS_AS(uint64_t, double, magnitude);
    uint64_t code = ((bits + (1ULL << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped) -
                    ((uint64_t)(1023 - type.bias) << type.fraction_bits);
    if (magnitude < two_to_the(1 - type.bias)) {
        /* The last bit of this sum is worth the smallest subnormal, so the addition rounds. */
        double sum = magnitude + two_to_the(dropped + 1 - type.bias);
        code = (uint16_t)BITS_AS(uint64_t, double, sum);
    }
    if (code > type.largest)
        code = isnan(value) ? type.nan : type.overflow;
    unsigned sign = BITS_AS(uint64_t, double, value) >> 63 << (type.bits - 1);
    return type.nan == sign_bit && !code ? 0 : (unsigned)code | sign;
}

static inline uint16_t bfloat16_of(float value) {
    int32_t bits = BITS_AS(int32_t, float, value);
    uint32_t rounded = (uint32_t)bits + 0x7fff + (bits >> 16 & 1);
    uint32_t nan = (bits & 0x80000000) | 0x7fc00000;
    return ((bits & INT32_MAX) > 0x7f800000 ? nan : rounded) >> 16;
}

/* Clears the lowest bits, and sets the next one if any of them was set. A later rounding to fewer
 * bits then gives what it would have given for the original. */
static inline uint64_t round_to_odd(uint64_t bits, int dropped) {
    uint64_t low = (1ULL << dropped) - 1;
    return (bits | ((bits & low) + low)) & ~low;
}

#define KIND_AND_SIZE(kind, size) ((kind) << 8 | (size))

static void widen_small(double *to, const struct small_float *small, const char *from,
                        size_t count) {
    if (small == &small_floats[SMALL_E8M0])
        CONVERT_EACH(double, to, uint8_t, from, x == 0xff ? NAN : two_to_the(x - 127))
    else if (small == &small_floats[SMALL_BFLOAT16])
        CONVERT_EACH(double, to, uint16_t, from, BITS_AS(float, uint32_t, (uint32_t)x << 16))
    else if (small == &small_floats[SMALL_FLOAT16])
        CONVERT_EACH(double, to, uint16_t, from, small_decode(small_floats[SMALL_FLOAT16], x))
    else
        CONVERT_EACH(double, to, uint8_t, from, small_decode(*small, x))
}

static void widen(struct wide_run *run, const struct number_type *type, const char *from,
                  size_t count) {
    run->kind = (char)(type->kind == 'f' ? 'f' : type->kind == 'u' && type->size == 8 ? 'u' : 'i');
    switch (KIND_AND_SIZE(type->kind, type->size)) {
    case KIND_AND_SIZE('b', 1):
        CONVERT_EACH(int64_t, run->i, uint8_t, from, x != 0) break;
    case KIND_AND_SIZE('u', 1):
        CONVERT_EACH(int64_t, run->i, uint8_t, from, x) break;
    case KIND_AND_SIZE('u', 2):
        CONVERT_EACH(int64_t, run->i, uint16_t, from, x) break;
    case KIND_AND_SIZE('u', 4):
        CONVERT_EACH(int64_t, run->i, uint32_t, from, x) break;
    case KIND_AND_SIZE('i', 1):
        CONVERT_EACH(int64_t, run->i, int8_t, from, x) break;
    case KIND_AND_SIZE('i', 2):
        CONVERT_EACH(int64_t, run->i, int16_t, from, x) break;
    case KIND_AND_SIZE('i', 4):
        CONVERT_EACH(int64_t, run->i, int32_t, from, x) break;
    case KIND_AND_SIZE('f', 4):
        CONVERT_EACH(double, run->f, float, from, x) break;
    case KIND_AND_SIZE('f', 1):
    case KIND_AND_SIZE('f', 2):
        widen_small(run->f, type->small, from, count);
        break;
    default:
        memcpy(run->i, from, count * sizeof *run->i);
    }
}

/* Turns floats into integers in place. Returns how many were whole and within 64 bits. */
static size_t make_whole(struct wide_run *run, bool is_unsigned, size_t count) {
    run->kind = is_unsigned ? 'u' : 'i';
    for (size_t at = 0; at < count; at++) {
        double x = run->f[at];
        if (x >= -0x1p63 && x < 0x1p63 && (double)(int64_t)x == x && !(is_unsigned && x < 0))
            run->i[at] = (int64_t)x;
        else if (is_unsigned && x >= 0x1p63 && x < 0x1p64)
            run->u[at] = (uint64_t)x;
        else
            return at;
    }
    return count;
}

/* Returns how many of the first integers the type can hold. */
static size_t count_in_range(const struct wide_run *run, const struct number_type *type,
                             size_t count) {
    int bits = type->kind == 'b' ? 1 : 8 * (int)type->size;
    uint64_t shift = 0; /* moves the type's range to start at zero */
    if (type->kind == 'i' && run->kind == 'i')
        shift = 1ULL << (bits - 1);
    else if (type->kind == 'i' || (bits == 64 && run->kind == 'i'))
        bits--;
    uint64_t outside = bits == 64 ? 0 : UINT64_MAX << bits;
    uint64_t all = 0;
    for (size_t at = 0; at < count; at++)
        all |= run->u[at] + shift;
    size_t fitting = all & outside ? 0 : count;
    while (fitting < count && !((run->u[fitting] + shift) & outside))
        fitting++;
    return fitting;
}

static size_t narrow_to_integers(char *to, const struct number_type *type, struct wide_run *run,
                                 size_t count) {
    if (run->kind == 'f')
        count = make_whole(run, type->kind == 'u', count);
    count = count_in_range(run, type, count);
    switch (type->size) {
    case 1:
        CONVERT_EACH(uint8_t, to, uint64_t, run->u, x) break;
    case 2:
        CONVERT_EACH(uint16_t, to, uint64_t, run->u, x) break;
    case 4:
        CONVERT_EACH(uint32_t, to, uint64_t, run->u, x) break;
    default:
        memcpy(to, run->u, count * sizeof *run->u);
    }
    return count;
}

#define CONVERT_TO_FLOATS(to_type, to)                \
    if (run->kind == 'f')                             \
        CONVERT_EACH(to_type, to, double, run->f, x)  \
    else if (run->kind == 'i')                        \
        CONVERT_EACH(to_type, to, int64_t, run->i, x) \
    else                                              \
        CONVERT_EACH(to_type, to, uint64_t, run->u, x)

static void narrow_to_small(char *to, const struct small_float *small, struct wide_run *run,
                            size_t count) {
    /* These integers have more bits than a float64, and must not be rounded twice. */
    uint64_t shift = run->kind == 'i' ? 1ULL << 52 : 0;
    if (run->kind != 'f') {
        CONVERT_EACH(uint64_t, run->u, uint64_t, run->u,
                     (x + shift) >> 53 ? round_to_odd(x, 11) : x)
        CONVERT_TO_FLOATS(double, run->f)
    }
    if (small == &small_floats[SMALL_BFLOAT16])
        CONVERT_EACH(uint16_t, to, uint64_t, run->u,
                     bfloat16_of((float)BITS_AS(double, uint64_t, round_to_odd(x, 40))))
    else if (small == &small_floats[SMALL_FLOAT16])
        CONVERT_EACH(uint16_t, to, double, run->f, small_encode(small_floats[SMALL_FLOAT16], x))
    else
        CONVERT_EACH(uint8_t, to, double, run->f, small_encode(*small, x))
}

static size_t narrow(char *to, const struct number_type *type, struct wide_run *run, size_t count) {
    if (type->kind != 'f')
        return narrow_to_integers(to, type, run, count);
    if (type->small)
        narrow_to_small(to, type->small, run, count);
    else if (type->size == 4)
        CONVERT_TO_FLOATS(float, to)
    else
        CONVERT_TO_FLOATS(double, to)
    return count;
}

/* Converts the common pairs of floats, and all complex numbers, in one step. Returns false for any
 * other pair. */
static bool convert_directly(const struct converter *converter, char *restrict to,
                             const char *restrict from, size_t count) {
    const struct small_float *bfloat16 = &small_floats[SMALL_BFLOAT16];
    if (!is_kind(&converter->from, "fc") || !is_kind(&converter->to, "fc"))
        return false;
    size_t parts = converter->from.kind == 'c' ? 2 : 1;
    size_t from_size = converter->from.size / parts;
    size_t to_size = converter->to.size / parts;
    count *= parts;
    if (from_size == 8 && to_size == 4)
        CONVERT_EACH(float, to, double, from, x)
    else if (from_size == 4 && to_size == 8)
        CONVERT_EACH(double, to, float, from, x)
    else if (from_size == 4 && converter->to.small == bfloat16)
        CONVERT_EACH(uint16_t, to, float, from, bfloat16_of(x))
    else if (converter->from.small == bfloat16 && to_size == 4)
        CONVERT_EACH(uint32_t, to, uint16_t, from, (uint32_t)x << 16)
    else
        return false;
    return true;
}

static inline void scatter_each(char *to, size_t stride, const char *from, size_t size,
                                size_t count) {
    for (size_t at = 0; at < count; at++)
        memcpy(to + at * stride, from + at * size, size);
}

/* A size that the compiler knows makes each copy one instruction. */
static void scatter_values(char *to, size_t stride, const char *from, size_t size, size_t count) {
    if (stride == size)
        memcpy(to, from, count * size);
    else if (size == 8)
        scatter_each(to, stride, from, 8, count);
    else if (size == 4)
        scatter_each(to, stride, from, 4, count);
    else if (size == 2)
        scatter_each(to, stride, from, 2, count);
    else if (size == 1)
        scatter_each(to, stride, from, 1, count);
    else
        scatter_each(to, stride, from, size, count);
}

/* NaT is the least int64 in every unit, and no other time may become it. */
static size_t change_unit(const struct converter *converter, char *to, size_t stride,
                          const char *from, size_t count) {
    int64_t ratio = unit_ratio(converter);
    if (!ratio)
        return 0;
    bool divides = converter->to.attoseconds > converter->from.attoseconds;
    for (size_t at = 0; at < count; at++) {
        int64_t time = 0;
        memcpy(&time, from + at * sizeof time, sizeof time);
        if (time != INT64_MIN) {
            if (divides ? time % ratio != 0
                        : __builtin_mul_overflow(time, ratio, &time) || time == INT64_MIN)
                return at;
            time = divides ? time / ratio : time;
        }
        memcpy(to + at * stride, &time, sizeof time);
    }
    return count;
}

size_t convert_run(const struct converter *converter, void *to, size_t stride, const void *from,
                   size_t count) {
    size_t size = converter->to.size;
    if (count && !converter->changes) {
        scatter_values(to, stride, from, size, count);
        return count;
    }
    if (is_kind(&converter->to, "mM"))
        return change_unit(converter, to, stride, from, count);
    struct wide_run run;
    char adjacent[RUN_VALUES * NUMBER_MAX_BYTES];
    for (size_t done = 0; done < count; done += RUN_VALUES) {
        size_t part = count - done < RUN_VALUES ? count - done : RUN_VALUES;
        const char *values = (const char *)from + done * converter->from.size;
        char *place = (char *)to + done * stride;
        char *results = stride == size ? place : adjacent;
        size_t fitting = part;
        if (!convert_directly(converter, results, values, part)) {
            widen(&run, &converter->from, values, part);
            fitting = narrow(results, &converter->to, &run, part);
        }
        if (results != place)
            scatter_values(place, stride, results, size, fitting);
        if (fitting < part)
            return done + fitting;
    }
    return count;
}

rchan_status convert_fail(const struct converter *converter, const void *value, int64_t row) {
    struct wide_run run;
    char text[40];
    widen(&run, &converter->from, value, 1);
    if (run.kind == 'i')
        snprintf(text, sizeof text, "%" PRId64, run.i[0]);
    else if (run.kind == 'u')
        snprintf(text, sizeof text, "%" PRIu64, run.u[0]);
    else if (isnan(run.f[0]))
        strcpy(text, "NaN");
    else /* the fewest digits that give the value back */
        for (int digits = 6; digits <= 17; digits++) {
            snprintf(text, sizeof text, "%.*g", digits, run.f[0]);
            double parsed = strtod(text, NULL);
            if ((converter->from.size == 8 ? parsed : (float)parsed) == run.f[0])
                break;
        }
    return rchan_fail_with(RCHAN_TYPE,
                           "row %" PRId64 " of the file has the value %s, which %s "
                           "cannot hold",
                           row, text, converter->to.name);
}

/* Reads a fill as the first value of a run, whatever the program's locale is. */
static rchan_status read_fill(struct wide_run *run, const char *fill) {
    char *end = NULL;
    run->kind = 'i';
    run->i[0] = !strcasecmp(fill, "true");
    if (run->i[0] || !strcasecmp(fill, "false"))
        return RCHAN_OK;
    errno = 0;
    run->kind = strchr(fill, '-') ? 'i' : 'u';
    run->u[0] = run->kind == 'i' ? (uint64_t)strtoll(fill, &end, 10) : strtoull(fill, &end, 10);
    if (*fill && !*end && !errno)
        return RCHAN_OK;
    /* An integer just below the range of int64 would round into it. */
    bool too_long = *fill && !*end;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return fail_memory();
    errno = 0;
    run->kind = 'f';
    run->f[0] = strtod_l(fill, &end, plain);
    bool valid = *fill && !*end && !too_long && !(errno && isinf(run->f[0]));
    freelocale(plain);
    return valid ? RCHAN_OK
                 : rchan_fail_with(RCHAN_INVALID,
                                   "--fill must be a number of up to 64 bits, true or false, and "
                                   "not '%s'",
                                   fill);
}

/* Whether a float that was made from a fill still stands for it. */
static bool holds_fill(const struct number_type *type, const char *value,
                       const struct wide_run *given) {
    struct wide_run back;
    widen(&back, type, value, 1);
    if (given->kind != 'f')
        return make_whole(&back, given->kind == 'u', 1) && back.u[0] == given->u[0];
    return fpclassify(given->f[0]) == fpclassify(back.f[0]);
}

rchan_status fill_parse(void *out, const struct number_type *type, const char *fill) {
    struct wide_run given;
    TRY(read_fill(&given, fill));
    struct wide_run run = {given.kind, .u = {given.u[0]}};
    struct number_type real = *type;
    char value[NUMBER_MAX_BYTES] = {0};
    real.kind = (char)(is_kind(type, "mM") ? 'i' : type->kind == 'c' ? 'f' : type->kind);
    real.size /= type->kind == 'c' ? 2 : 1;
    if (!real.kind || real.small == &small_floats[SMALL_E8M0] || !narrow(value, &real, &run, 1) ||
        (real.kind == 'f' && !holds_fill(&real, value, &given)))
        return rchan_fail_with(RCHAN_TYPE, "--fill is %s, which %s cannot hold", fill, type->name);
    memcpy(out, value, type->size);
    return RCHAN_OK;
}

rchan_status conversions_check(const rchan_source_options *options) {
    if (options->conversion_count && !options->conversions)
        return rchan_fail_with(RCHAN_INVALID, "conversion_count is set, but conversions is NULL");
    for (size_t i = 0; i < options->conversion_count; i++) {
        struct number_type type;
        struct wide_run run;
        if (options->conversions[i].astype)
            TRY(parse_astype(&type, options->conversions[i].astype));
        if (options->conversions[i].fill)
            TRY(read_fill(&run, options->conversions[i].fill));
    }
    return RCHAN_OK;
}
