/* The inside of a source. It does not change once it is made, so any thread may read it. */
#pragma once

#include "loaders/formats/stored.h"
#include "loaders/source/discover.h"

#include <rchan/source.h>
#include <rchan/value.h>

struct shard {
    char *path; /* absolute, as a worker may be in another folder */
    int64_t first_row, rows;
    struct stamp stamp;
};

struct rchan_source {
    rchan_layout layout;
    struct element element; /* with no swaps: those belong to each shard */
    int64_t shape[RCHAN_MAX_NDIM];
    bool any_column_major;
    struct paths folders; /* that were searched whole; a worker is not told */
    size_t shard_count;
    struct shard shards[];
};

rchan_status source_pack(rchan_value **out, const rchan_source *source);
rchan_status source_unpack(rchan_source **out, const rchan_value *value);

/* The layout of this many of the source's rows. It points into `shape`, which it fills. */
rchan_layout source_layout_of(const rchan_source *source, int64_t rows,
                              int64_t shape[static RCHAN_MAX_NDIM]);

/* Reads a source for one thread, which keeps one shard open at a time. It starts zeroed. */
struct source_reader {
    const struct shard *shard;
    struct file file;
    struct stored_array array;
};

/* A range that is read must start and end on a multiple of this. */
size_t source_grain(const rchan_source *source);

/* Reads bytes of the whole array. RCHAN_IO if a shard has changed since the source was opened. */
rchan_status source_read(struct source_reader *reader, const rchan_source *source, size_t start,
                         size_t size, char *to);
void source_reader_clear(struct source_reader *reader);
