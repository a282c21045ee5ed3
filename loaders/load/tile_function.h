/* The tile functions that this process has registered. Any thread may call it. */
#pragma once

#include <rchan/load.h>

struct tile_callable {
    rchan_tile_function *function;
    void *context;
};

rchan_status tile_function_find(struct tile_callable *out, const char *name);
