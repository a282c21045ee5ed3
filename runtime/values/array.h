/* What the runtime adds to the public calls on arrays. */
#pragma once

#include "runtime/values/store.h"

#include <rchan/array.h>

/* As rchan_dtype_parse, but it also reads a narrow float's name. Such a type has no type string. */
rchan_status array_dtype_parse(rchan_dtype *out, const char *text);

/* Checks a shape, and multiplies *nbytes, the size of an element, by it. */
rchan_status array_measure(size_t *nbytes, int ndim, const int64_t *shape);

/* Makes the array read-only for good. Any thread may call it, any number of times. */
void array_freeze(rchan_array *array);
bool array_is_frozen(const rchan_array *array);

/* rchan_array_new in two steps. Between them, its data is NULL. One that is arriving need
 * not be zeroed. */
rchan_status array_new_unallocated(rchan_array **out, const char *dtype, int ndim, const int64_t *shape);
bool array_allocate(rchan_array *array, bool is_arriving);

/* In place of array_allocate: takes a borrowed store, or NULL, and is frozen. False if the store
 * is too small. */
bool array_adopt(rchan_array *array, struct store *store);

/* NULL for a small array. */
struct store *array_store(const rchan_array *array);
