/* Arrays, C-ordered. Fill one, then send it: from then on it is read-only, and if it has 1 MiB or
 * more the receiver may map the same pages. No call here blocks. */
#ifndef RCHAN_ARRAY_H
#define RCHAN_ARRAY_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most axes that an array can have. */
#define RCHAN_MAX_NDIM 64

/* Of rows or of elements. */
typedef struct rchan_range {
    int64_t first;
    int64_t end; /* one past the last */
} rchan_range;

/* One of NumPy's element types, other than a record. */
typedef struct rchan_dtype {
    char kind;            /* NumPy's letter: one of b i u f c S U V M m */
    bool swapped;         /* not in this machine's byte order */
    size_t size;          /* bytes in one element */
    char name[40];        /* "float32"; the type string where NumPy reads no name for it */
    char type_string[40]; /* "<f4" */
} rchan_dtype;

/* Reads NumPy's name ("float32", "datetime64[ms]") or type string ("<f4", "U3"). */
rchan_status rchan_dtype_parse(rchan_dtype *out, const char *text);

/* A zeroed array. One of 1 MiB or more starts on a page and uses huge pages where it can.
 * RCHAN_LIMIT past RCHAN_MAX_NDIM axes, or if its size overflows.
 *
 * `dtype` is as for rchan_dtype_parse, or is a narrow float, which that call does not read:
 * bfloat16, of two bytes, or one of float8_e3m4, float8_e4m3, float8_e4m3b11fnuz, float8_e4m3fn,
 * float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, float8_e5m3fnu and float8_e8m0fnu. */
rchan_status rchan_array_new(rchan_array **out, const char *dtype, int ndim, const int64_t *shape);

/* NULL once the array has been packed or sent. One of 1 MiB or more is then write-protected too. */
void *rchan_array_mutable(rchan_array *array);

/* What these return is borrowed from the array. The dtype is rchan_dtype's name, or a narrow
 * float's. */
const void *rchan_array_data(const rchan_array *array);
const char *rchan_array_dtype(const rchan_array *array);
int rchan_array_ndim(const rchan_array *array);
const int64_t *rchan_array_shape(const rchan_array *array);
size_t rchan_array_nbytes(const rchan_array *array);

#ifdef __cplusplus
}
#endif
#endif
