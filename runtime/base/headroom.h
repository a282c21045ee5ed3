/* Whether this process could get more memory. Any thread may ask. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns whether this many more bytes would fit within the process's own limits, such as
 * `ulimit -v`. */
bool headroom_can_map(size_t bytes);

/* Like headroom_can_map, but the bytes must also fit within the memory of the process's control
 * group and its host. Free swap counts. */
bool headroom_is_at_least(size_t bytes);
