/* The caller's memory in a load into RCHAN_INTO_ARRAY. It is one block or, for all the arrays of a
 * source, a few. No tile or array lies across two. A destination is a handle. */
#pragma once

#include "loaders/load/spec.h"

struct destination {
    size_t count;
    struct block *blocks[];
};

rchan_status destination_new(struct destination **out, const struct job *job, struct site site,
                             enum block_kind kind);

/* For a worker on this host to write it. See block_pack. */
rchan_status destination_pack(rchan_value **out, const struct destination *destination);
rchan_status destination_open(struct destination **out, struct site site,
                              const rchan_value *packed);

/* Where a tile is. */
struct span destination_tile(const struct destination *destination, const struct job *job,
                             size_t tile);

/* Where these bytes of the load are. */
struct span destination_bytes(const struct destination *destination, const struct job *job,
                              size_t in_load, size_t size);

/* Copies a span's bytes in from host memory, and waits until they are there. */
rchan_status destination_write(struct span span, const char *from,
                               const rchan_io_options *settings);
