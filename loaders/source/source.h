/* The definition of rchan_source: a list of shards that together form one array. open.c and
 * open_all.c make a source, and read.c reads it. A source does not change once it is made, so any
 * thread may read it without a lock. */
#pragma once

#include "loaders/formats/container.h"
#include "loaders/source/discover.h"

#include <rchan/value.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* An element that has the same value in every row of a shard; see matrix_keys.h. */
struct key_cell {
    int64_t offset;   /* in a row */
    int64_t value[2]; /* starts with the element's bytes */
};

/* One array in one file, which supplies consecutive rows of the source. */
struct shard {
    char *path;   /* absolute, because a worker may have another working folder */
    char *format; /* the format's name */
    char *name;   /* the array's name in the file, or NULL */
    int64_t first_row, rows;
    struct stamp stamp;
    size_t row_bytes; /* the size of a row of the array, after any astype */
    size_t offset;    /* where the array starts in the file, unless it is encoded */
    bool is_plain;    /* the stored bytes need no decoding, transposing, swapping or converting */
    bool by_rows;     /* the array is encoded or in Fortran order, so it is read in whole rows */

    /* These are as in rchan_stored_array. If they are zero, each row counts as a chunk. */
    int64_t chunk_rows;
    int64_t *chunk_ends;
    size_t chunk_count;

    /* A Hive partition key, or a column of only nulls, has one value in all the rows of a file,
     * which is never opened for it. */
    bool is_constant;
    int64_t constant[2];    /* starts with that value, and repeats it if a row has several */
    struct key_cell *cells; /* keys that replace elements of the rows that are read */
    size_t cell_count;
};

/* One array of a source of all arrays; see open_all.c. */
struct named_array {
    char *name;
    struct element element;
    int64_t *shape;
    rchan_layout layout;
    size_t start; /* its offset in the source's bytes */
    UT_hash_handle hh;
};

struct rchan_source {
    rchan_layout layout;
    struct element element; /* has no swaps, because each shard has its own byte order */
    int64_t shape[RCHAN_MAX_NDIM];
    rchan_source_options options; /* the source owns the strings */
    int64_t row_shape[RCHAN_MAX_NDIM];
    bool any_column_major, any_encoded;
    struct shard *shards;
    size_t shard_count;
    bool opened_on_other_host; /* set by a worker that is not on the caller's host */

    /* In a source of all arrays, a row is one byte, there can be padding between the shards, and
     * the bytes are loaded into several blocks of memory. Any other source is loaded into one
     * block. */
    bool is_all_arrays;
    int64_t *block_starts; /* the first row of each block after the first */
    size_t later_blocks;

    /* If the arrays are a table's columns, these are the columns that have bytes; see order.h. The
     * offsets are those in a row of all the columns, followed by the size of that row. */
    size_t column_count;
    int64_t *column_offsets;

    /* The fields below are not sent to workers. */
    struct named_array *arrays, *arrays_by_name;
    size_t array_count, file_count;
    bool needs_processes;       /* it decodes HDF5, which only processes can do in parallel */
    struct string_list folders; /* the folders that the user named as sources */
    char *warning;
    char *unapplied; /* see rchan_source_unapplied; may be NULL */
};

/* Checks the options. If they imply a format it is stored in `*wanted`, which is otherwise
 * unchanged. */
rchan_status source_check_options(const struct format **wanted,
                                  const rchan_source_options *options);

/* Finds the files as `discover` does, and makes a source that has no shards yet. */
rchan_status source_discover(rchan_source **out, struct selection *found, const char *const *paths,
                             size_t count, const rchan_source_options *options);

/* This is rchan_source_open_with, with a choice of the paths' order. */
rchan_status source_open_one(rchan_source **out, const char *const *paths, size_t count,
                             const rchan_source_options *options, enum path_order order);

/* Whether the paths are to be opened as all their arrays, for RCHAN_LIST_ALL_IF_NAMED. It is also
 * true if their format cannot be found, and opening them then reports why. */
bool source_has_names(const char *const *paths, size_t count, const rchan_source_options *options);

/* Makes a source of one array from the array at `index` of a source of all arrays. That array must
 * not be a scalar. */
rchan_status source_of_array(rchan_source **out, const rchan_source *all, size_t index);

/* Copies a source of one array, keeping only the shards that have the given rows. The shape is the
 * same, but the other rows must not be read. */
rchan_status source_of_rows(rchan_source **out, const rchan_source *whole, rchan_range rows);

/* Returns a shard for the container's selected array. It borrows from the container and from
 * `path`. */
struct shard shard_described(const struct container *container, const char *path);

/* These are the steps of making a source, in order. Each copies its arguments. source_append puts
 * the shard at row `shape[0]`, and advances that by the shard's rows. */
rchan_status source_new(rchan_source **out, const rchan_source_options *options);
rchan_status source_set_row(rchan_source *source, const struct element *element, int ndim,
                            const int64_t *shape);
rchan_status source_append(rchan_source *source, struct shard shard);
rchan_status source_add_block(rchan_source *source, int64_t first_row);
rchan_status source_finish(rchan_source *source);

/* Checks a finished source against its conversions. Fails with RCHAN_NOT_FOUND if one has a name
 * that matches none of its arrays, and with RCHAN_TYPE if its only array cannot be converted.
 * `columns` lists the columns of a table that is one array, and is otherwise NULL. */
rchan_status source_check_conversions(const rchan_source *source, const char *columns);

/* Writes the value that stands for a null in the named column. `subject` starts the error. */
rchan_status conversion_null(void *out, const struct number_type *type, const char *name,
                             const rchan_source_options *options, const char *subject);

/* Adds a warning to the source, as a line of its own. */
rchan_status source_warn(rchan_source *source, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* These two convert a source to and from a value, so that a worker need not find the files or read
 * their headers again. */
rchan_status source_pack(rchan_value **out, const rchan_source *source);
rchan_status source_unpack(rchan_source **out, const rchan_value *value);

/* Returns the layout of `rows` rows of the source. It fills in `shape`, which the layout points
 * to. */
rchan_layout source_layout_of(const rchan_source *source, int64_t rows,
                              int64_t shape[static RCHAN_MAX_NDIM]);

/* Returns NULL if the source has no array of that name. */
const struct named_array *source_array_named(const rchan_source *source, const char *name);

/* These two map a row to the block of memory that it is loaded into, and a block to its rows. */
size_t source_block_of(const rchan_source *source, int64_t row);
rchan_range source_block_rows(const rchan_source *source, size_t block);

/* Whether tasks must be cut between chunks. Cutting elsewhere would decode a chunk twice or, in a
 * source of all arrays, split an element or a row. */
static inline bool source_has_chunks(const rchan_source *source) {
    return source->any_encoded || source->is_all_arrays;
}

/* These two find the shard and the chunk that contain a row. The row must be within the source. */
const struct shard *source_shard_of(const rchan_source *source, int64_t row);
rchan_range source_chunk_of(const rchan_source *source, int64_t row);

/* One thread's state for reading a source. It starts zeroed, and keeps one file open at a time. */
struct source_reader {
    const struct shard *shard;
    struct container container;
    struct read_context context;
};

/* A range passed to source_read must start and end on a multiple of this many bytes. In a source of
 * all arrays, it must also start and end between chunks. */
size_t source_granularity(const rchan_source *source);

/* Opens the shard's file unless it is open already, and selects its array. The reader borrows the
 * settings. */
rchan_status source_reader_seek(struct source_reader *reader, const rchan_source *source,
                                const rchan_io_options *settings, const struct shard *shard);

/* Reads a range of the source's bytes to `to`, which is on the device of the reader's context.
 * Fails with RCHAN_IO if a file has changed since the source was opened. */
rchan_status source_read(struct source_reader *reader, const rchan_source *source,
                         const rchan_io_options *settings, size_t start, size_t size, char *to);
void source_reader_clear(struct source_reader *reader);
