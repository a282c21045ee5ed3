/* A shared array is a segment whose label describes it. */
#pragma once

#include "runtime/values/segment.h"

#include <rchan/shared_array.h>

struct label {
    rchan_dtype dtype;
    int64_t length;
    int32_t ndim, member_count;
    int64_t numbers[]; /* the shape, and then the members */
};

static inline rchan_segment *segment_of(const rchan_shared_array *array) {
    return (rchan_segment *)array;
}
