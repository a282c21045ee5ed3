/* What the runtime adds to the public calls on arrays. */
#pragma once

#include <rchan/array.h>

/* Makes the array read-only for good. Any thread may call it, any number of times. */
void array_freeze(rchan_array *array);
