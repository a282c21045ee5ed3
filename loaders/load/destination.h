/* A destination is the caller's memory in a load into RCHAN_INTO_ARRAY. It is one block, or a few
 * blocks for a source of all arrays. No array crosses from one block to the next, and nor does a
 * tile, unless it is a table's. A destination is a counted handle. */
#pragma once

#include "loaders/load/spec.h"

struct destination {
    size_t count;
    struct block *blocks[];
};

rchan_status destination_new(struct destination **out, const struct load_spec *spec,
                             struct device device, enum block_kind kind);

/* These two let a worker on the caller's host map the destination and write to it; see
 * block_pack. */
rchan_status destination_pack(rchan_value **out, const struct destination *destination);
rchan_status destination_open(struct destination **out, struct device device,
                              const rchan_value *packed);

/* Returns the region of the destination that holds a tile. */
struct region destination_tile(const struct destination *destination, const struct load_spec *spec,
                               size_t tile);

/* Returns the region that holds `size` bytes, starting `in_load` bytes into the loaded rows. */
struct region destination_bytes(const struct destination *destination, const struct load_spec *spec,
                                size_t in_load, size_t size);

/* Returns the first part of a tile's bytes from `start` to `end` that is in one piece both in the
 * source and in memory. That is all of them, unless the tile is a table's. */
struct region region_part(const struct region *tile, const struct load_spec *spec, size_t start,
                          size_t end);

/* Fills a tile of the destination from host memory, and waits until the bytes have arrived. */
rchan_status destination_write(const struct destination *destination, const struct load_spec *spec,
                               size_t tile, const char *from);
