/* Sources: a set of .npy shards seen as one array, joined along axis 0. These calls wait for files
 * only, and need no rchan_init. */
#ifndef RCHAN_SOURCE_H
#define RCHAN_SOURCE_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rchan_source rchan_source;

/* An array in C order and this machine's byte order. */
typedef struct rchan_layout {
    const char *dtype; /* rchan_dtype's name or, for a record, NumPy's list of its fields */
    size_t element_bytes;
    int ndim; /* 1 or more */
    const int64_t *shape;
    size_t row_bytes;
    size_t bytes;
} rchan_layout;

typedef struct rchan_write_options {
    int shards;           /* default 4 */
    int ndim;             /* 0 stands for the shape 4000000,8 */
    const int64_t *shape; /* of the whole array */
    const char *dtype;    /* bool, an integer, a float or a complex; default "float32" */
    uint64_t seed;
} rchan_write_options;

/* Finds the shards and reads their headers. Each path is a file, a folder or a glob.
 * RCHAN_NOT_FOUND for a missing path or a hole in a numbered sequence, RCHAN_IO for a damaged file,
 * RCHAN_TYPE for shards that do not match, RCHAN_UNSUPPORTED for pickles and other formats. */
rchan_status rchan_source_open(rchan_source **out, const char *const *paths, size_t count);

/* The whole array. It is borrowed from the source. */
const rchan_layout *rchan_source_layout(const rchan_source *source);

size_t rchan_source_shards(const rchan_source *source);

/* Writes an array of seeded random numbers as uneven shards, making the folder if it must. The
 * array does not depend on the number of shards. It replaces shards that it wrote earlier, and
 * gives RCHAN_INVALID, having changed nothing, if any other file is in the way. RCHAN_IO. */
rchan_status rchan_write_shards(const char *folder, const rchan_write_options *options);

#ifdef __cplusplus
}
#endif
#endif
