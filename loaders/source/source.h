/* The inside of a source. It does not change once it is made, so any thread may read it. */
#pragma once

#include "loaders/formats/container.h"

#include <rchan/value.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct shard {
    char *path;   /* absolute, as a worker may be in another folder */
    char *format; /* its name */
    char *name;   /* of the array in the file, or NULL */
    int64_t first_row, rows;
    struct stamp stamp;
    size_t row_bytes; /* of the array in the file */
    size_t offset;    /* of its bytes in the file, unless they are encoded */
    bool is_plain;    /* those bytes are the rows, just as they are */
    bool by_rows;     /* it is encoded or in Fortran order, and so is read in whole rows */

    /* As in rchan_stored_array. Plain bytes can be cut anywhere, as if each row were a chunk. */
    int64_t chunk_rows;
    int64_t *chunk_ends;
    size_t chunk_count;
};

/* One array of a source that has all those of its files; see all.c. */
struct named_array {
    char *name;
    struct element element;
    int64_t *shape;
    rchan_layout layout;
    size_t start; /* among the source's bytes */
    UT_hash_handle hh;
};

struct rchan_source {
    rchan_layout layout;
    struct element element; /* with no swaps: those belong to each shard */
    int64_t shape[RCHAN_MAX_NDIM];
    rchan_source_options options; /* with copies of its texts */
    int64_t row_shape[RCHAN_MAX_NDIM];
    bool any_column_major, any_encoded;
    struct shard *shards;
    size_t shard_count;
    bool opened_on_other_host; /* on another host; a worker sets it before it reads */

    /* With all the arrays, the rows are bytes, and there can be padding between the shards. They
     * are loaded into several blocks of memory. Any other source is loaded into one. */
    bool is_all_arrays;
    int64_t *block_starts; /* of each block after the first */
    size_t later_blocks;

    /* A worker is not told these. */
    struct named_array *arrays, *arrays_by_name;
    size_t array_count, file_count;
    bool
        needs_processes; /* to decode in parallel, as HDF5's library lets one thread in at a time */
    struct texts folders; /* that were searched whole */
    char *warning;
};

/* Gives the format that they point to, or leaves `wanted` as it is. */
rchan_status source_check_options(const struct format **wanted,
                                  const rchan_source_options *options);

/* Finds the files, and makes a source that has no shards yet. `found` is as for discover. */
struct choice;
rchan_status source_discover(rchan_source **out, struct choice *found, const char *const *paths,
                             size_t count, const rchan_source_options *options);

/* The array that the container has described, as a shard that borrows from it and from `path`. */
struct shard shard_described(const struct container *container, const char *path);

/* The steps of making one. Each copies what it is given. A shard is appended at row shape[0]. */
rchan_status source_new(rchan_source **out, const rchan_source_options *options);
rchan_status source_set_row(rchan_source *source, const struct element *element, int ndim,
                            const int64_t *shape);
rchan_status source_append(rchan_source *source, struct shard shard);
rchan_status source_add_block(rchan_source *source, int64_t first_row);
rchan_status source_finish(rchan_source *source);

rchan_status source_pack(rchan_value **out, const rchan_source *source);
rchan_status source_unpack(rchan_source **out, const rchan_value *value);

/* The layout of this many of the source's rows. It points into `shape`, which it fills. */
rchan_layout source_layout_of(const rchan_source *source, int64_t rows,
                              int64_t shape[static RCHAN_MAX_NDIM]);

/* NULL if it has none of that name. */
const struct named_array *source_array_named(const rchan_source *source, const char *name);

/* The block that a row is loaded into, and the rows of a block. */
size_t source_block_of(const rchan_source *source, int64_t row);
rchan_range source_block_rows(const rchan_source *source, size_t block);

/* Whether a tile or a task that starts within a chunk would be wasteful, or even wrong. */
static inline bool source_has_chunks(const rchan_source *source) {
    return source->any_encoded || source->is_all_arrays;
}

/* These two are for a row that the source has. */
const struct shard *source_shard_of(const rchan_source *source, int64_t row);
rchan_range source_chunk_of(const rchan_source *source, int64_t row);

/* Reads a source for one thread, which keeps one file open at a time. It starts zeroed. */
struct source_reader {
    const struct shard *shard;
    struct container container;
    struct read_context read_context;
};

/* A range that is read must start and end on a multiple of this, and also on a chunk if
 * the source has all the arrays. */
size_t source_granularity(const rchan_source *source);

/* Makes the reader's container that of the shard. It borrows the settings. */
rchan_status source_reader_seek(struct source_reader *reader, const rchan_source *source,
                                const rchan_io_options *settings, const struct shard *shard);

/* Reads bytes of the whole array to the lane's site. RCHAN_IO if a shard has changed since the
 * source was opened. */
rchan_status source_read(struct source_reader *reader, const rchan_source *source,
                         const rchan_io_options *settings, size_t start, size_t size, char *to);
void source_reader_clear(struct source_reader *reader);
