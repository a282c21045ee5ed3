/* A load_spec holds the decisions about one load that every process taking part must know. The
 * caller packs it once and sends it to the workers. It is a counted handle, and never changes. */
#pragma once

#include "loaders/devices/block.h"
#include "loaders/load/tiling.h"

#include <rchan/object.h>

struct destination;

struct load_spec {
    const rchan_source *source;
    struct tiling tiling;
    rchan_destination into;
    int gpus;            /* how many GPUs the workers of a host share; 0 for host memory */
    int array_gpu;       /* the GPU that holds the caller's array */
    bool caller_reads;   /* the caller reads tiles too, so the load needs no worker */
    size_t readers;      /* how many processes were there to read when the load began */
    bool reads_ahead;    /* each reader has enough memory to hold a second tile */
    size_t cache_budget; /* how many of the load's first bytes the page cache could keep */
    rchan_io_options io; /* resolved, so that workers ignore their own environment */
    bool stats, checksum;
    const char *function; /* the tile function, or "" */
    const rchan_value *args;
    const char *out, *out_alias; /* the output file and its temp_file alias, or "" */
    size_t out_offset;           /* where the rows start in that file */
    rchan_object *writer;        /* writes that file for workers on other hosts, or NULL */
};

/* Packs a spec. `fields` is an ordinary struct with C strings, not a handle, and is only borrowed.
 * The source is packed separately, because it can be large and the caller needs no copy of it. */
rchan_status spec_pack(rchan_value **out, const struct load_spec *fields);

/* Makes a spec from its packed form. The spec retains the source. */
rchan_status spec_unpack(struct load_spec **out, const rchan_value *packed,
                         const rchan_source *source);

/* A range of bytes, usually one tile, with its offsets in the source, among the loaded rows, and in
 * its block of memory. The first two differ when only some of the source's rows are loaded. The
 * offsets of a table's tile are positions in the order of reading; see order.h. */
struct region {
    size_t tile, size;
    size_t in_source, in_load;
    const struct block *block;
    size_t in_block;
    /* If this is set in place of the block, the bytes are spread over its columns. */
    const struct destination *spread_over;
};

/* Returns the region of a tile that is held at the start of `block`, which may be NULL. */
struct region spec_tile_region(const struct load_spec *spec, size_t tile,
                               const struct block *block);
