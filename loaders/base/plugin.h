/* Opens the optional plugins (CUDA, HDF5 and Arrow), which are installed in the same folder as the
 * library. Any thread may call these functions. */
#pragma once

#include <stdbool.h>

bool plugin_exists(const char *name);

/* Loads the plugin, which is never unloaded, and returns the address of a symbol in it. On failure
 * it returns NULL, and dlerror says why. A name that contains a slash is used as a path. */
const void *plugin_find(const char *name, const char *symbol);
