/* Arrays of elements in C order. Create an array, fill it, and then send it. Packing or sending an
 * array makes it permanently read-only. If it has 1 MiB or more, a receiver on the same host may
 * then map the same pages instead of getting a copy. No call here blocks. */
#ifndef RCHAN_ARRAY_H
#define RCHAN_ARRAY_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most axes that an array can have. */
#define RCHAN_MAX_NDIM 64

/* A range of rows or of elements. */
typedef struct rchan_range {
    int64_t first;
    int64_t end; /* one past the last */
} rchan_range;

/* One of NumPy's element types, other than a record. */
typedef struct rchan_dtype {
    char kind;            /* NumPy's letter: one of b i u f c S U V M m */
    bool swapped;         /* not in this machine's byte order */
    size_t size;          /* bytes in one element */
    char name[40];        /* such as "float32"; the type string if NumPy has no name for it */
    char type_string[40]; /* such as "<f4" */
} rchan_dtype;

/* Parses NumPy's name for a type, such as "float32" or "datetime64[ms]", or its type string, such
 * as "<f4" or "U3". Gives RCHAN_INVALID for any other text. */
rchan_status rchan_dtype_parse(rchan_dtype *out, const char *text);

/* Creates an array that is filled with zeros. An array of 1 MiB or more starts on a page boundary,
 * and uses huge pages where it can. Gives RCHAN_LIMIT if it has more than RCHAN_MAX_NDIM axes, or
 * if its size overflows.
 *
 * `dtype` is any text that rchan_dtype_parse accepts, or the name of a narrow float, which that
 * call does not accept. The narrow floats are bfloat16, which has two bytes, and these types of one
 * byte: float8_e3m4, float8_e4m3, float8_e4m3b11fnuz, float8_e4m3fn, float8_e4m3fnuz, float8_e5m2,
 * float8_e5m2fnuz, float8_e5m3fnu and float8_e8m0fnu. */
rchan_status rchan_array_new(rchan_array **out, const char *dtype, int ndim, const int64_t *shape);

/* Creates a writable copy of an array. Neither array sees later writes to the other. If the array
 * has been lent between two processes of this host, its pages are copied only as they are written,
 * so a copy that is only read costs almost nothing, but writing all of it is slower than memcpy.
 * The copy holds no file descriptor, and may outlive both the array and the process that lent it.
 */
rchan_status rchan_array_copy(rchan_array **out, const rchan_array *array);

/* Returns the elements for writing, or NULL if the array is read-only because it has been packed,
 * sent or received. Do not write through an earlier pointer after that: an array of 1 MiB or more
 * is write-protected, and the write would crash. */
void *rchan_array_mutable(rchan_array *array);

/* These return the array's elements, dtype, number of axes, shape and size in bytes. The pointers
 * are borrowed from the array. The dtype is the `name` of its rchan_dtype, or the name of a narrow
 * float. For a NULL array they return NULL or 0. */
const void *rchan_array_data(const rchan_array *array);
const char *rchan_array_dtype(const rchan_array *array);
int rchan_array_ndim(const rchan_array *array);
const int64_t *rchan_array_shape(const rchan_array *array);
size_t rchan_array_nbytes(const rchan_array *array);

#ifdef __cplusplus
}
#endif
#endif
