/* From the files, folders and globs that a user names to the paths of the shards, in order. */
#pragma once

#include "loaders/source/choice.h"

/* It finds at least one shard. Clear the choice whatever this returns. */
rchan_status discover(struct choice *choice, const char *const *sources, size_t count);

bool path_is_folder(const char *path);

/* To be freed; NULL when out of memory. */
char *path_absolute(const char *path);

/* Whether a search of its folder would take it, whatever else is there. */
bool path_is_npy_shard(const char *path);

/* Adds the path of each entry of a folder that `wanted` accepts, in no order. */
rchan_status paths_add_folder(struct texts *paths, const char *folder,
                              bool (*wanted)(const char *path));
