/* The inside of a segment. A shared array is a segment too, with a label that describes it.
 *
 * A process has one handle to a segment however often that arrives, and so one descriptor and one
 * mapping. Any thread may call these. */
#pragma once

#include "runtime/base/handle.h"
#include "runtime/base/table.h"

#include <rchan/segment.h>

/* In place of a descriptor, for a segment that came from another host. */
enum { SEGMENT_FROM_OTHER_HOST = -2 };

/* What travels, beside the descriptor and the label. */
struct segment_info {
    uint64_t id[2]; /* random */
    size_t size;
    size_t offset; /* in its file */
    bool read_only;
    size_t label_size;
};

struct rchan_segment {
    struct table_row row;
    bool listed;
    struct segment_info facts;
    int descriptor;       /* a sealed memfd or a file; negative if it could not be received */
    _Atomic(char *) data; /* mapped on first use */
    _Alignas(max_align_t) char label[];
};

static inline bool is_segment(const void *handle) {
    return handle_type(handle) == RCHAN_KIND_SEGMENT ||
           handle_type(handle) == RCHAN_KIND_SHARED_ARRAY;
}

/* A descriptor for this much zeroed shared memory. */
rchan_status segment_create_memfd(int *out, size_t size);

/* Takes the descriptor. An id of zero asks for a new one. NULL when out of memory. */
rchan_segment *segment_adopt(rchan_kind kind, struct segment_info facts, const void *label,
                             int descriptor);

/* As rchan_segment_populate, for memory whose policy interleaves it over this many nodes. */
rchan_status segment_populate(rchan_segment *segment, size_t offset, size_t size, int ways);
