/* Whether this process could get more memory. Any thread may ask. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns whether this many more bytes would fit within the process's own limits, such as
 * `ulimit -v`. Past those, an allocation fails. */
bool headroom_can_map(size_t bytes);

/* Returns whether this many more bytes would fit in the memory of the process's control group and
 * its host, or in swap. Past those, an allocation succeeds, and the kernel kills the process when
 * it uses the memory. This call takes about 0.1 ms. */
bool headroom_can_use(size_t bytes);

/* Makes both checks. Most of the bytes may lie in the free part of malloc's heap, but a quarter
 * must be outside it, for mappings such as a new peer's rings. */
bool headroom_is_at_least(size_t bytes);
