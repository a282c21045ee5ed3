/* Items and outs that stand for the caller's own memory, as RCHAN_STRUCT and RCHAN_ARRAY make them.
 * Their tag holds the type and the number of the elements: see RCHAN_TAG_MEMORY. */
#pragma once

#include "runtime/values/value.h"

static inline bool is_memory(rchan_tag tag) { return (unsigned)tag >> 30 == 1; }

/* Returns the tag of one element, or RCHAN_TAG_NONE if the memory is a struct's bytes. */
static inline rchan_tag memory_element(rchan_tag tag) { return (unsigned)tag % 16; }

static inline size_t memory_count(rchan_tag tag) { return ((unsigned)tag - RCHAN_TAG_MEMORY) / 16; }

/* Returns whether the tag is of memory whose elements have a known type. The calls below need
 * that. */
static inline bool is_known_memory(rchan_tag tag) {
    return is_memory(tag) && memory_element(tag) <= RCHAN_TAG_DOUBLE;
}

const char *memory_dtype(rchan_tag tag);
size_t memory_element_size(rchan_tag tag);

/* Checks the count and the pointer. `what` is "item" or "out", for the error. */
rchan_status memory_check(rchan_tag tag, const void *at, const char *what, size_t index);

/* Makes a value that holds a copy of the memory, as bytes or as an array. */
rchan_status memory_pack(rchan_value **out, rchan_tag tag, const void *at);
