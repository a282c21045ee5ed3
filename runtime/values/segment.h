/* The inside of a segment. A shared array is a segment too: its label holds the dtype, the shape
 * and the participants.
 *
 * Each process keeps a table of its segments by id. A segment that arrives again gets the existing
 * handle, so the process has one descriptor and one mapping for it. Any thread may call these
 * functions. One mutex guards the table, and the rest of a segment is constant or atomic. */
#pragma once

#include "runtime/base/handle.h"
#include "runtime/base/table.h"

#include <rchan/segment.h>

/* The `descriptor` of a segment that came from another host, and so cannot be mapped here. */
enum { SEGMENT_FROM_OTHER_HOST = -2 };

/* The fields that a frame header carries, together with the label. */
struct segment_info {
    uint64_t id[2]; /* random */
    size_t size;
    size_t offset; /* where the segment starts in its file */
    bool read_only;
    size_t label_size;
};

struct rchan_segment {
    struct table_row row;
    bool listed; /* it is in the table of segments */
    struct segment_info info;
    int descriptor;       /* a sealed memfd or a file; negative if it could not be received */
    _Atomic(char *) data; /* mapped on first use */
    _Alignas(max_align_t) char label[];
};

static inline bool is_segment(const void *handle) {
    return handle_type(handle) == RCHAN_KIND_SEGMENT ||
           handle_type(handle) == RCHAN_KIND_SHARED_ARRAY;
}

/* Makes `size` bytes of zeroed shared memory, and gives its descriptor, which the caller closes.
 * Gives RCHAN_NO_MEMORY if the memory would not fit, and RCHAN_LIMIT at the limit on descriptors or
 * on file size. */
rchan_status segment_create_memfd(int *out, size_t size);

/* Returns the handle for a segment, or NULL when out of memory. It takes ownership of the
 * descriptor, and closes it if this process has the segment already. If `info.id` is zero, the
 * segment is new and gets a random id. */
rchan_segment *segment_adopt(rchan_kind kind, struct segment_info info, const void *label,
                             int descriptor);

/* Works as rchan_segment_populate does, for memory that is interleaved over `node_count` nodes. */
rchan_status segment_populate(rchan_segment *segment, size_t offset, size_t size, int node_count);
