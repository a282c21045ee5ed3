/* What the runtime adds to the public calls on arrays. */
#pragma once

#include <rchan/array.h>

/* Checks a shape, and multiplies *nbytes, the size of an element, by it. */
rchan_status array_measure(size_t *nbytes, int ndim, const int64_t *shape);

/* Makes the array read-only for good. Any thread may call it, any number of times. */
void array_freeze(rchan_array *array);
