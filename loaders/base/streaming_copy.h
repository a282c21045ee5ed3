/* A copy with non-temporal stores, for data that will have left the CPU's cache before it is read.
 * Such a store does not first read the cache line that it overwrites. */
#pragma once

#include "loaders/base/support.h"

#ifdef __SSE2__
#include <emmintrin.h>

/* Only whole cache lines are streamed. Call streaming_copies_end before another thread reads. */
static inline void streaming_copy(char *to, const char *from, size_t size) {
    size_t at = MIN(-(uintptr_t)to % CACHE_LINE_BYTES, size);
    size_t end = size - (size - at) % CACHE_LINE_BYTES;
    memcpy(to, from, at);
    for (; at < end; at += sizeof(__m128i))
        _mm_stream_si128((void *)(to + at), _mm_loadu_si128((const void *)(from + at)));
    memcpy(to + end, from + end, size - end);
}

static inline void streaming_copies_end(void) { _mm_sfence(); }
#else
static inline void streaming_copy(char *to, const char *from, size_t size) {
    memcpy(to, from, size);
}

static inline void streaming_copies_end(void) {}
#endif
