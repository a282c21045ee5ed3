/* Sources: sets of files that have been found and checked, ready to load. A source is either one
 * array, whose shards are joined along axis 0, or all the named arrays that its files hold. These
 * calls wait only for files, and do not need rchan_init. */
#ifndef RCHAN_SOURCE_H
#define RCHAN_SOURCE_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A source. It is a handle, which the caller releases. */
typedef struct rchan_source rchan_source;

/* The type and shape of an array in C order and in this machine's byte order. */
typedef struct rchan_layout {
    const char *dtype; /* rchan_dtype's name, a narrow float's, or NumPy's list of fields */
    size_t element_bytes;
    int ndim; /* at least 1, except that a named array may be a scalar, which counts as one row */
    const int64_t *shape;
    size_t row_bytes; /* the size of one index of axis 0 */
    size_t bytes;     /* the size of the whole array */
} rchan_layout;

/* How to convert the values of some arrays or columns as they are read. For each of `astype` and
 * `fill`, an exact name beats a glob, a longer glob beats a shorter one, and any glob beats NULL.
 * Among equals the last wins. A name that matches nothing gives RCHAN_NOT_FOUND.
 *
 * Floats are rounded as NumPy and ml_dtypes round them. A value that an integer type or bool cannot
 * hold exactly fails the read with RCHAN_TYPE, and the error names its row. */
typedef struct rchan_conversion {
    const char *name;   /* an array's or a column's name, a glob, or NULL for all of numbers */
    const char *astype; /* the dtype to convert to, such as "bfloat16", or NULL */
    const char *fill;   /* what a null becomes: a number, "true" or "false"; or NULL */
} rchan_conversion;

/* Options for opening a source. */
typedef struct rchan_source_options {
    const char *format;  /* such as "raw"; by default each file's content or suffix decides */
    const char *dataset; /* the array's name in each file, or a glob whose matches are shards */
    const char *columns; /* the columns of a table, separated by commas; by default all */

    /* The next four fields describe raw files. If `dtype` is NULL, each file needs a sidecar, and
     * `row_shape` and `offset`, if set, override what the sidecar says. `dtype` is any text that
     * rchan_dtype_parse accepts, NumPy's list of a record's fields, or a narrow float: bfloat16,
     * float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz or float8_e8m0fnu. */
    const char *dtype;
    int row_ndim; /* 0 for a row of one element */
    const int64_t *row_shape;
    size_t offset; /* the bytes to skip at the start of each file */

    const rchan_conversion *conversions; /* the source copies them */
    size_t conversion_count;
} rchan_source_options;

/* Options for rchan_write_shards. */
typedef struct rchan_write_options {
    int shards;           /* default 4 */
    int ndim;             /* 0 stands for the shape 4000000,8 */
    const int64_t *shape; /* of the whole array */
    const char *dtype;    /* bool, an integer, a float or a complex; default "float32" */
    uint64_t seed;
} rchan_write_options;

/* Finds the shards of one array, and reads their headers. Each path is a file, a folder or a glob.
 * It fails with:
 *
 *   RCHAN_NOT_FOUND    if a path, an array or a column is missing, or numbered files have a gap.
 *   RCHAN_INVALID      if the files are of two kinds, or of two versions of one set.
 *   RCHAN_IO           if a file is damaged.
 *   RCHAN_TYPE         if the shards do not match each other, or do not make an array.
 *   RCHAN_UNSUPPORTED  for pickles, URLs, Zarr stores, files that a Delta table has removed, and
 *                      formats that this build lacks. */
rchan_status rchan_source_open(rchan_source **out, const char *const *paths, size_t count);
rchan_status rchan_source_open_with(rchan_source **out, const char *const *paths, size_t count,
                                    const rchan_source_options *options);
rchan_status rchan_source_open_with_sized(rchan_source **out, const char *const *paths,
                                          size_t count, const rchan_source_options *options,
                                          size_t options_size);
#define rchan_source_open_with(...) \
    rchan_source_open_with_sized(__VA_ARGS__, sizeof(rchan_source_options))

/* Opens the named arrays of some safetensors, .npz or HDF5 files. If `name_count` is 0, it opens
 * all of them. Otherwise it opens those that match `names`. Each name may be a glob, and must match
 * at least one array. An entry that is not an array, such as text, is left out with a warning,
 * unless its exact name was given.
 *
 * The files must be arranged in one of two ways. Either every file has the same names, and each
 * array is joined along axis 0, or no two files share a name, as in a checkpoint. If a path is a
 * file named *.safetensors.index.json, or a folder that has one, that index says which files to
 * use.
 *
 * `options` may be NULL, and must not set `dataset` or `columns`. The statuses are those of
 * rchan_source_open. Files that are in neither arrangement give RCHAN_TYPE. */
rchan_status rchan_source_open_all(rchan_source **out, const char *const *paths, size_t count,
                                   const rchan_source_options *options, const char *const *names,
                                   size_t name_count);
rchan_status rchan_source_open_all_sized(rchan_source **out, const char *const *paths, size_t count,
                                         const rchan_source_options *options,
                                         const char *const *names, size_t name_count,
                                         size_t options_size);
#define rchan_source_open_all(...) \
    rchan_source_open_all_sized(__VA_ARGS__, sizeof(rchan_source_options))

/* Flags for rchan_source_open_list, which may be combined with `|`. */
typedef enum rchan_list_flag {
    RCHAN_LIST_KEEP_ORDER = 1, /* join the paths in the order given */
    RCHAN_LIST_ALL_ARRAYS = 2, /* open all the named arrays, and not one array */
    /* Open all the arrays if the files have named arrays or columns, and the options set neither
     * `dataset` nor `columns`. Otherwise open one array. */
    RCHAN_LIST_ALL_IF_NAMED = 4,
} rchan_list_flag;

/* Opens a list of paths that a program has made. The calls above take paths that are in
 * alphabetical order for a glob that a shell has expanded, and silently sort them by the numbers in
 * their names. This call gives the source a warning if that changes their order. With
 * RCHAN_LIST_KEEP_ORDER it keeps their order instead.
 *
 * With RCHAN_LIST_ALL_ARRAYS it is otherwise like rchan_source_open_all. Without that flag it is
 * like rchan_source_open_with, and `name_count` must be 0. */
rchan_status rchan_source_open_list(rchan_source **out, const char *const *paths, size_t count,
                                    const rchan_source_options *options, const char *const *names,
                                    size_t name_count, int flags);
rchan_status rchan_source_open_list_sized(rchan_source **out, const char *const *paths,
                                          size_t count, const rchan_source_options *options,
                                          const char *const *names, size_t name_count, int flags,
                                          size_t options_size);
#define rchan_source_open_list(...) \
    rchan_source_open_list_sized(__VA_ARGS__, sizeof(rchan_source_options))

/* These return the number of arrays in a source from rchan_source_open_all, and the name and layout
 * of each, in the order in which the files store them. Any other source has 0 arrays. The name and
 * the layout are borrowed from the source, and are NULL if `index` is past the last array. */
size_t rchan_source_arrays(const rchan_source *source);
const char *rchan_source_array_name(const rchan_source *source, size_t index);
const rchan_layout *rchan_source_array_layout(const rchan_source *source, size_t index);

/* Returns the layout of the whole array, which is borrowed from the source. For a source from
 * rchan_source_open_all, it describes one uint8 array that has the bytes of all the arrays, with
 * padding between them. */
const rchan_layout *rchan_source_layout(const rchan_source *source);

/* Returns the number of shards. For a source from rchan_source_open_all, that is the number of
 * files. */
size_t rchan_source_shards(const rchan_source *source);

/* Returns the source's warnings, one to a line, or "" if it has none. A warning says that the files
 * or arrays that were chosen may not be the ones that the user meant, or that their numbers may not
 * mean what the user expects. The text is borrowed from the source. */
const char *rchan_source_warning(const rchan_source *source);

/* Returns one line that lists what the format's own library would apply to the source's numbers,
 * but a load does not, such as "scale_factor '0.01', _FillValue '-1'". It is "" if there is
 * nothing, and is otherwise part of a warning too. The text is borrowed from the source. */
const char *rchan_source_unapplied(const rchan_source *source);

/* Writes an array of seeded random numbers into a folder, as shards of uneven sizes, and creates
 * the folder if needed. The content of the array does not depend on the number of shards. It
 * replaces shards that it wrote earlier. If any other file is in the way, it gives RCHAN_INVALID
 * and changes nothing. Gives RCHAN_IO if a file cannot be written. */
rchan_status rchan_write_shards(const char *folder, const rchan_write_options *options);

#ifdef __cplusplus
}
#endif
#endif
