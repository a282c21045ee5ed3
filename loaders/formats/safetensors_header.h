/* The JSON header of a safetensors file, as a table of its tensors. */
#pragma once

#include <rchan/status.h>

#include <stdint.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* A JSON array of integers from 0 up, as a part of the header's `integers`. */
struct integer_list {
    bool is_valid; /* it is there, and is such an array */
    size_t start, count;
};

struct tensor_entry {
    const char *name;
    const char *dtype; /* NULL if it is missing, or is no string */
    struct integer_list shape, offsets;
    UT_hash_handle hh;
};

struct safetensors_header {
    char *text;                   /* the names and dtypes point into it */
    struct tensor_entry *entries; /* in the header's order */
    size_t entry_count;
    struct tensor_entry *by_name;
    int64_t *integers;
    size_t integer_count;
};

/* Parses `text`, which has `length` bytes and then a NUL, and changes it. The other fields start
 * zeroed. RCHAN_IO if it is not a JSON object. Clear the header whatever this returns. */
rchan_status safetensors_header_parse(struct safetensors_header *header, size_t length);

/* NULL if there is no tensor of that name. */
const struct tensor_entry *safetensors_header_find(const struct safetensors_header *header,
                                                   const char *name);

void safetensors_header_clear(struct safetensors_header *header);
