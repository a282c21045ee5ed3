/* The registry of this process's tile functions. Any thread may call these functions. */
#pragma once

#include "loaders/load/spec.h"

/* Fails with RCHAN_NOT_FOUND unless a tile function has this name. */
rchan_status tile_function_check(const char *name);

/* Runs the named function on a tile that is in this process's memory. Set `is_held` if the function
 * may keep the tile's memory. */
rchan_status tile_function_run(rchan_value **out, const char *name, const rchan_value *args,
                               const struct load_spec *spec, struct region region, bool is_held);
