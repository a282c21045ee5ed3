/* Whether this process could get more memory. Any thread may ask. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns whether this many more bytes would fit within the process's own limits, such as
 * `ulimit -v`. Past those, an allocation fails. */
bool headroom_can_map(size_t bytes);

/* Like headroom_can_map, but the bytes may also lie in the free parts of malloc's heap. */
bool headroom_can_allocate(size_t bytes);

/* Returns whether this many more bytes would fit in the memory of the process's control group and
 * its host, or in swap. Past those, an allocation succeeds, and the kernel kills the process when
 * it uses the memory. This call takes about 0.1 ms. */
bool headroom_can_use(size_t bytes);
