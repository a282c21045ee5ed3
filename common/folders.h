/* Making a folder together with its missing parents. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

/* Works as `mkdir -p` does, on a path that ends with a slash. On failure it returns false with
 * errno set, and cuts `path` to the folder that could not be made. */
static inline bool folders_make(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, ACCESSPERMS) && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return true;
}
