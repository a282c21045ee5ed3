/* Sources: a set of shards seen as one array, joined along axis 0, or as all the named arrays that
 * they hold. These calls wait for files only, and need no rchan_init. */
#ifndef RCHAN_SOURCE_H
#define RCHAN_SOURCE_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Shards that have been found and checked. It is a handle. */
typedef struct rchan_source rchan_source;

/* An array in C order and this machine's byte order. */
typedef struct rchan_layout {
    const char *dtype; /* rchan_dtype's name, a narrow float's, or NumPy's list of fields */
    size_t element_bytes;
    int ndim; /* 1 or more; one of all the arrays may have 0, and is then one row */
    const int64_t *shape;
    size_t row_bytes;
    size_t bytes;
} rchan_layout;

typedef struct rchan_source_options {
    const char *format;  /* such as "raw"; by default each file's content or suffix tells */
    const char *dataset; /* an array's name within each file, or a glob: each match is a shard */
    const char *columns; /* of a table, with commas between; default all */

    /* For raw files. With no dtype they need a sidecar, which the other two then override. A dtype
     * is as for rchan_dtype_parse, NumPy's list of a record's fields, or a narrow float: bfloat16,
     * float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz or float8_e8m0fnu. */
    const char *dtype;
    int row_ndim; /* 0 for a row of one element */
    const int64_t *row_shape;
    size_t offset;
} rchan_source_options;

typedef struct rchan_write_options {
    int shards;           /* default 4 */
    int ndim;             /* 0 stands for the shape 4000000,8 */
    const int64_t *shape; /* of the whole array */
    const char *dtype;    /* bool, an integer, a float or a complex; default "float32" */
    uint64_t seed;
} rchan_write_options;

/* Finds the shards and reads their headers. Each path is a file, a folder or a glob.
 * RCHAN_NOT_FOUND for a missing path, array or column, or a hole in a numbered sequence; RCHAN_IO
 * for a damaged file; RCHAN_TYPE for shards that do not match or make no array; RCHAN_UNSUPPORTED
 * for pickles, and formats that this build lacks. */
rchan_status rchan_source_open(rchan_source **out, const char *const *paths, size_t count);
rchan_status rchan_source_open_with(rchan_source **out, const char *const *paths, size_t count,
                                    const rchan_source_options *options);

/* Opens all the arrays of some safetensors, .npz or HDF5 files, or those that `names` chooses. Each
 * name may be a glob, and must match something. Either every file has the same names, and each
 * array is joined along axis 0, or no two files share a name, as in a checkpoint. A file named
 * *.safetensors.index.json, as a path or in a folder, says which files count. What is no array,
 * such as text, is left out with a warning unless it was named in full.
 *
 * The options may be NULL, and have no dataset or columns. The statuses are as for
 * rchan_source_open; files in neither arrangement give RCHAN_TYPE. */
rchan_status rchan_source_open_all(rchan_source **out, const char *const *paths, size_t count,
                                   const rchan_source_options *options, const char *const *names,
                                   size_t name_count);

/* The arrays of a source from rchan_source_open_all, in the order that the files store them. Any
 * other source has none. What these give is borrowed from the source, and is NULL past the last. */
size_t rchan_source_arrays(const rchan_source *source);
const char *rchan_source_array_name(const rchan_source *source, size_t index);
const rchan_layout *rchan_source_array_layout(const rchan_source *source, size_t index);

/* The whole array. For all the arrays it is their bytes, with the padding between them, as uint8.
 * It is borrowed from the source. */
const rchan_layout *rchan_source_layout(const rchan_source *source);

/* How many there are. For all the arrays, it is the number of files. */
size_t rchan_source_shards(const rchan_source *source);

/* Why the files that were taken may not be those that were meant, or "". It is borrowed. */
const char *rchan_source_warning(const rchan_source *source);

/* Writes an array of seeded random numbers as uneven shards, making the folder if it must. The
 * array does not depend on the number of shards. It replaces shards that it wrote earlier, and
 * gives RCHAN_INVALID, having changed nothing, if any other file is in the way. RCHAN_IO. */
rchan_status rchan_write_shards(const char *folder, const rchan_write_options *options);

#ifdef __cplusplus
}
#endif
#endif
