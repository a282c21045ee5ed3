/* Digesting a tile is the one pass over its loaded bytes that computes their checksum and stats,
 * and writes them to the output file, as far as the load asks for each. The bytes are read back
 * from the memory that they were loaded into. Any thread may call these functions. */
#pragma once

#include "loaders/load/spec.h"

struct digest {
    uint32_t crc32;
    struct sums sums;
};

static inline bool digest_wanted(const struct load_spec *spec) {
    return spec->stats || spec->checksum || spec->out[0];
}

rchan_status digest_tile(struct digest *out, const struct load_spec *spec, struct region region);

struct element;

/* Like digest_tile, for one array of a source of all arrays. The sums stay empty unless the
 * elements are real numbers. */
rchan_status digest_elements(struct digest *out, const struct load_spec *spec, struct region region,
                             const struct element *element);

rchan_status digest_pack(rchan_value **out, const struct digest *digest);
rchan_status digest_unpack(struct digest *out, const rchan_value *packed);

/* Extends `whole` by the digest of the `size` bytes that follow it. */
void digest_append(struct digest *whole, const struct digest *next, size_t size);

rchan_stats digest_stats(const struct digest *digest);
