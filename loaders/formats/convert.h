/* Converts numbers from one dtype to another, for the `astype` and `fill` of rchan_conversion. It
 * uses only the public API, because the Arrow plugin is built with it too. All numbers are in this
 * machine's byte order, and need not be aligned. */
#pragma once

#include <rchan/source.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { NUMBER_MAX_BYTES = 16 };

/* The type of an array's elements, as far as conversion is concerned. */
struct number_type {
    char name[64]; /* as rchan_layout gives it */
    char kind;     /* b, i, u, f, c, m or M, as in NumPy; 0 for any type that is never converted */
    size_t size;
    const struct small_float *small; /* describes a float of 8 or 16 bits, and is otherwise NULL */
    __int128_t attoseconds;          /* in a time's unit, or 0 if that has no fixed length */
};

struct converter {
    struct number_type from, to;
    bool changes; /* the two types differ */
};

/* Returns the astype and the fill that the options give an array, whose name may be NULL. Either
 * may be NULL. The result's `name` is the name or glob that gave the astype, or NULL. */
rchan_conversion conversion_for(const rchan_source_options *options, const char *name);

/* Whether a conversion's name or glob matches an array, whose name may be NULL. */
bool conversion_matches(const rchan_conversion *conversion, const char *name);

/* Fails with RCHAN_INVALID if any astype or fill of the options is malformed. */
rchan_status conversions_check(const rchan_source_options *options);

/* Prepares to convert the dtype `from` to `astype`, or only to copy it if `astype` is NULL. Fails
 * with RCHAN_TYPE if there is no such conversion. */
rchan_status converter_init(struct converter *out, const char *from, const char *astype);

/* Calls converter_init with the astype that the options give an array. An astype that has no name
 * leaves text and records as they are. If it is a type of number, it also leaves a time that cannot
 * become that type. */
rchan_status converter_for(struct converter *out, const rchan_source_options *options,
                           const char *name, const char *from);

/* Converts `count` adjacent values, and writes them `stride` bytes apart. Returns `count`, or the
 * index of the first value that the new type cannot hold. */
size_t convert_run(const struct converter *converter, void *to, size_t stride, const void *from,
                   size_t count);

/* Fails with RCHAN_TYPE because of the value at which convert_run stopped. The message has the
 * words "row N of the file", to which source_read adds the row's number in the whole source. */
rchan_status convert_fail(const struct converter *converter, const void *value, int64_t row);

/* Writes a fill as one value of a type. A time's fill is a count of its units. Fails with
 * RCHAN_TYPE if the type cannot hold it. A float rounds a fill that is not written as an integer.
 */
rchan_status fill_parse(void *out, const struct number_type *type, const char *fill);

#ifdef __cplusplus
}
#endif
