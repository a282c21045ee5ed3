/* An array as it is stored in a file: the format's description of it, checked, with its element
 * type parsed and its rows measured. */
#pragma once

#include "loaders/formats/element.h"
#include "loaders/io/input.h"

#include <rchan/format.h>

struct stored_array {
    /* `fortran_order` stays set only if the order changes the layout */
    rchan_stored_array description;
    struct element element;
    size_t row_bytes;
    bool is_converted; /* `element` and `row_bytes` are those of an astype, and not the file's */
};

/* Checks `description` against a file of `size` bytes, and fills in the other fields. An array with
 * no axes is treated as one row of one element. Call stored_clear even if this fails. */
rchan_status stored_validate(struct stored_array *array, size_t size);

/* Returns the offset of the first byte after an array that is not encoded. */
static inline size_t stored_end(const struct stored_array *array) {
    return array->description.offset + array->description.shape[0] * array->row_bytes;
}

void stored_clear(struct stored_array *array);
#define STORED_AUTO __attribute__((cleanup(stored_clear)))

/* Describes a read of `size` bytes of the array, for input_choose. */
struct extent stored_extent(const struct stored_array *array, size_t size);

/* Fails with RCHAN_IO because the file has `size` bytes, but the named part of it needs
 * `needed`. */
rchan_status fail_truncated(const char *part, size_t size, size_t needed);

/* Gives the number of bytes in one row. Fails with RCHAN_LIMIT if a row, or the whole array, has
 * 2^63 bytes or more. */
rchan_status measure_row(size_t *out, size_t element_bytes, int ndim, const int64_t *shape);

/* A shape as Python prints it, such as "(4, 3)" or "(4,)". */
struct shape_text {
    char text[RCHAN_MAX_NDIM * 21 + 4];
};
struct shape_text shape_text(int ndim, const int64_t *shape);

static inline rchan_status shard_read(const rchan_shard_file *file, void *to, size_t size,
                                      size_t offset) {
    return file_read(&(struct file){file->descriptor, file->path}, to, size, offset);
}
