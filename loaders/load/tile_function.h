/* The tile functions that this process has registered. Any thread may call these. */
#pragma once

#include "loaders/load/spec.h"

rchan_status tile_function_check(const char *name);

/* Runs one on a tile that is in this process's reach. If `is_held`, the block is one that the
 * function may keep. */
rchan_status tile_function_run(rchan_value **out, const char *name, const rchan_value *args,
                               const struct job *job, struct span span, bool is_held);
