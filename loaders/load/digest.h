/* What is done with a tile once it is in place: its checksum, its sums, and writing it out. All
 * three read it back from where it was loaded. Any thread may call these. */
#pragma once

#include "loaders/load/spec.h"

struct digest {
    uint32_t crc32;
    struct sums sums;
};

static inline bool digest_wanted(const struct job *job) {
    return job->stats || job->checksum || job->out[0];
}

rchan_status digest_tile(struct digest *out, const struct job *job, struct span span);

/* The same for one of all the arrays of a source. It has sums only if it holds real numbers. */
struct element;
rchan_status digest_elements(struct digest *out, const struct job *job, struct span span,
                             const struct element *element);

rchan_status digest_pack(rchan_value **out, const struct digest *digest);
rchan_status digest_unpack(struct digest *out, const rchan_value *packed);

/* Joins the digest of the next `size` bytes on. */
void digest_append(struct digest *whole, const struct digest *next, size_t size);

rchan_stats digest_stats(const struct digest *digest);
