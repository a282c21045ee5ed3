/* The inside of a segment, for the links that pass its descriptor. */
#pragma once

#include <rchan/segment.h>

struct rchan_segment {
    int descriptor; /* a sealed memfd, or -1 if it could not be received */
    size_t size;
    _Atomic(char *) data; /* mapped on first use */
};

/* A segment with no descriptor yet. NULL when out of memory. */
rchan_segment *segment_allocate(size_t size);
