/* The internal calls on arrays. An array is writable until it is packed into a value or has arrived
 * whole from a peer. From then on it is frozen, which means read-only. */
#pragma once

#include "runtime/values/store.h"

#include <rchan/array.h>

/* Works as rchan_dtype_parse does, and also accepts the name of a narrow float such as bfloat16.
 * NumPy has no type string for a narrow float, so `type_string` is then empty. */
rchan_status array_dtype_parse(rchan_dtype *out, const char *text);

/* Checks a shape. On entry *nbytes is the size of one element, and on success it is the size of the
 * whole array. */
rchan_status array_measure(size_t *nbytes, int ndim, const int64_t *shape);

/* Makes the array permanently read-only. Any thread may call it, any number of times. */
void array_freeze(rchan_array *array);
bool array_is_frozen(const rchan_array *array);

/* Makes an array whose data is NULL. Follow it with array_allocate or array_adopt. */
rchan_status array_new_unallocated(rchan_array **out, const char *dtype, int ndim,
                                   const int64_t *shape);

/* Gives the array its memory, and returns false if there is none. The memory is zeroed unless
 * `is_arriving`, which promises that other data is about to overwrite all of it. */
bool array_allocate(rchan_array *array, bool is_arriving);

/* Gives the array a store that a peer has lent, and freezes it. The array owns the store from then
 * on. `store` is NULL if it could not be mapped, and the data then stays NULL. Returns false if the
 * store is smaller than the array. */
bool array_adopt(rchan_array *array, struct store *store);

/* Returns the array's store. An array of less than 1 MiB that was not lent has none, and gives
 * NULL. */
struct store *array_store(const rchan_array *array);
