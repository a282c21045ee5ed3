/* One load, as each process that takes part knows it. A job is a handle, and does not change. */
#pragma once

#include "loaders/devices/block.h"
#include "loaders/load/tiling.h"

#include <rchan/object.h>

struct job {
    const rchan_source *source;
    struct tiling tiling;
    rchan_destination into;
    int gpus;            /* that the workers of a host share, or 0 for host memory */
    int array_gpu;       /* the one that has the caller's array */
    bool caller_reads;   /* the caller reads tiles too, so the load needs no worker */
    size_t readers;      /* how many processes read, at the start */
    bool reads_ahead;    /* each has room for a second tile */
    size_t cache_budget;   /* how many of the first bytes the page cache could keep */
    rchan_io_options io; /* settled */
    bool stats, checksum;
    const char *function; /* "" for none */
    const rchan_value *args;
    const char *out, *out_alias; /* "" for none */
    size_t out_offset;
    rchan_object *writer; /* with an `out` */
};

/* The draft is borrowed, and its texts are plain ones. The source is left out, as it can be large
 * and only workers need a copy. */
rchan_status spec_pack(rchan_value **out, const struct job *draft);

/* It retains the source. */
rchan_status spec_unpack(struct job **out, const rchan_value *packed, const rchan_source *source);

/* A tile's bytes, and where they are in the source, among the loaded rows, and in memory. */
struct span {
    size_t tile, size;
    size_t in_source, in_load;
    const struct block *block;
    size_t in_block;
};

/* The span of a tile that starts at the start of the block, which may be NULL. */
struct span spec_tile_region(const struct job *job, size_t tile, const struct block *block);
