/* From the files, folders and globs that a user names to the paths of the shards, in order. */
#pragma once

#include <rchan/status.h>

struct paths {
    char **at;
    size_t count, capacity;
};

/* It finds at least one. `out` starts zeroed; clear it whatever this returns. */
rchan_status discover(struct paths *out, const char *const *sources, size_t count);

bool path_is_folder(const char *path);

/* Whether a search of its folder would take it. */
bool path_is_shard(const char *path);

rchan_status paths_add(struct paths *paths, const char *path);

/* Adds the path of each entry of a folder that `wanted` accepts, in no order. */
rchan_status paths_add_folder(struct paths *paths, const char *folder,
                              bool (*wanted)(const char *path));

void paths_clear(struct paths *paths);
#define PATHS_AUTO __attribute__((cleanup(paths_clear)))
