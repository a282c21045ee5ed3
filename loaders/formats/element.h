/* The type of an array's elements: parsing it, and swapping stored elements into this machine's
 * byte order. */
#pragma once

#include "loaders/formats/literal.h"

#include <rchan/array.h>

/* A run of `count` adjacent numbers at `offset` within an element. The `width` bytes of each must
 * be reversed. */
struct swap_run {
    size_t offset, width, count;
};

/* `name` and `descr` describe the element after it has been swapped into this machine's byte
 * order. */
struct element {
    char *name;  /* the dtype as rchan_layout gives it */
    char *descr; /* the dtype as a .npy header gives it; a narrow float is raw bytes there */
    char kind;   /* NumPy's kind letter, V for a record, or a narrow float's code from sums.h */
    size_t size;
    struct swap_run *swaps;
    size_t swap_count;
};

/* Parses a dtype in any form that rchan_source_options accepts. `out` must be zeroed or hold an
 * earlier element. Call element_clear even if this fails. */
rchan_status element_parse(struct element *out, const char *dtype);

/* Whether the elements are booleans, integers or floats, which are what stats can be taken of. */
bool element_is_real(const struct element *element);

/* Returns the words that end an error about two shards' dtypes, or "" if astype could not help. */
const char *astype_advice(const struct element *one, const struct element *other);

/* Returns the run that swaps one element of this type. Its count is 0 if no swap is needed. */
struct swap_run swap_run_of(const rchan_dtype *type);

void element_swap(const struct element *element, char *data, size_t count);
void element_clear(struct element *element);

/* Parses NumPy's `descr`, the literal in a .npy header that gives the element type. Fails with
 * RCHAN_UNSUPPORTED for Python objects, and with RCHAN_IO for bad syntax. Call element_clear even
 * if this fails. */
rchan_status descr_parse(struct element *out, struct literal *literal);
