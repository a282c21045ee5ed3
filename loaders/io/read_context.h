/* What one thread reads with: its buffers, and its count of the paths taken.
 *
 * Bytes on their way to a GPU gather in a pinned slot (see staging.h), which is sent when the next
 * bytes do not fit in it or do not follow on from it. */
#pragma once

#include "loaders/io/staging.h"

/* What O_DIRECT and GPUDirect Storage want of offsets, sizes and addresses. */
enum { DIRECT_ALIGNMENT = 4096 };

enum { FALLBACK_BYTES = 512 };

struct read_counters {
    rchan_io_counters counters;
    char fallback[FALLBACK_BYTES]; /* the first */
};

void io_counters_add(rchan_io_counters *whole, const rchan_io_counters *part);

/* Adds the part to the whole, and empties it. */
void read_counters_move(struct read_counters *whole, struct read_counters *part);

/* Host memory that is kept from one read to the next, and aligned for O_DIRECT. */
struct scratch {
    char *data;
    size_t size;
};

/* Makes it at least this large. Its content is then lost. */
rchan_status scratch_reserve(struct scratch *scratch, size_t size);

/* A zeroed lane reads to the host. For a GPU, set the first four fields and enter the site. */
struct read_context {
    struct site site;
    struct staging *staging; /* borrowed */
    size_t slot_bytes;
    struct copies *copies; /* those that this lane's copies join */

    bool cache_is_full; /* the page cache could not keep what is read now; see input.c */
    struct read_counters read_counters;

    struct slot *slot; /* in which bytes are gathering, or NULL */
    char *to;          /* where they go */
    size_t gathered;

    struct scratch blocks; /* for O_DIRECT's whole blocks */
    struct scratch rows;   /* for bytes that are decoded or taken apart on their way */
};

/* Gives host memory whose content will be at `to` once the lane has been flushed and its copies
 * waited for. The size is at most lane_reach. Fill the room before the lane's next call. */
rchan_status context_reserve(struct read_context *read_context, char *to, size_t size, char **room);

static inline size_t context_max_reserve(const struct read_context *read_context) {
    return read_context->site.gpu ? read_context->slot_bytes : SIZE_MAX;
}

/* Copies any number of bytes from host memory to `to`, through as many rooms as that takes. */
rchan_status context_write(struct read_context *read_context, char *to, const char *from, size_t size);

/* Starts the copy of what has gathered. Call it after reading, whether or not that failed. */
rchan_status context_flush(struct read_context *read_context);

/* Frees the buffers of a lane that has been flushed. */
void context_clear(struct read_context *read_context);
