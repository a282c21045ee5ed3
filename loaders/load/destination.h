/* A destination is the caller's memory in a load into RCHAN_INTO_ARRAY. It is one block, or a few
 * blocks for a source of all arrays. No tile or array crosses from one block to the next. A
 * destination is a counted handle. */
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

/* Fills a region from host memory, and waits until the bytes have arrived. */
rchan_status destination_write(struct region region, const char *from,
                               const rchan_io_options *settings);
