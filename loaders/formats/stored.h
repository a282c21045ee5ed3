/* An array as a file stores it: what its format told, checked and measured. */
#pragma once

#include "loaders/formats/element.h"
#include "loaders/io/input.h"

#include <rchan/format.h>

struct stored_array {
    rchan_stored_array told; /* fortran_order is left set only if it makes a difference */
    struct element element;
    size_t row_bytes;
};

/* Fills in the rest from `told`, for a file of `size` bytes. An array with no axes is given one row
 * of one element. Clear the array whatever this returns. */
rchan_status stored_validate(struct stored_array *array, size_t size);

void stored_clear(struct stored_array *array);
#define STORED_AUTO __attribute__((cleanup(stored_clear)))

/* What the choice of an I/O path needs to know of a read of `size` bytes from it. */
struct extent stored_extent(const struct stored_array *array, size_t size);

/* RCHAN_IO: a file of `size` bytes is too short for this part of it. */
rchan_status fail_truncated(const char *part, size_t size, size_t needed);

/* The bytes in one row. RCHAN_LIMIT if they, or those of all the rows, pass 2^63. */
rchan_status measure_row(size_t *out, size_t element_bytes, int ndim, const int64_t *shape);

/* "(4, 3)" or "(4,)", as Python writes it. */
struct shape_text {
    char text[RCHAN_MAX_NDIM * 21 + 4];
};
struct shape_text shape_text(int ndim, const int64_t *shape);

static inline rchan_status shard_read(const rchan_shard_file *file, void *to, size_t size,
                                      size_t offset) {
    return file_read(&(struct file){file->descriptor, file->path}, to, size, offset);
}
