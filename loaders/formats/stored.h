/* An array as a file stores it. A format that stores plain bytes only has to describe them in this
 * way, and reading is then the same for all. */
#pragma once

#include "loaders/base/file.h"
#include "loaders/formats/element.h"

struct stored_array {
    struct element element;
    int ndim;
    int64_t shape[RCHAN_MAX_NDIM];
    size_t row_bytes;
    bool column_major; /* and that makes a difference */
    size_t offset;     /* of the first element in the file */
};

static inline void stored_clear(struct stored_array *array) { element_clear(&array->element); }
#define STORED_AUTO __attribute__((cleanup(stored_clear)))

/* The bytes in one row. RCHAN_LIMIT if they, or those of all the rows, pass 2^63. */
rchan_status measure_row(size_t *out, size_t element_bytes, int ndim, const int64_t *shape);

/* "(4, 3)" or "(4,)", as Python writes it. */
struct shape_text {
    char text[RCHAN_MAX_NDIM * 21 + 4];
};
struct shape_text shape_text(int ndim, const int64_t *shape);

/* Reads `size` bytes from `start` of the array as it is in C order and this machine's byte order.
 * The range must be whole elements, and whole rows if the array is column-major. */
rchan_status stored_read(const struct stored_array *array, const struct file *file, size_t start,
                         size_t size, char *to);
