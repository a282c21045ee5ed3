/* Opens the optional plugins; see plugin.h. */
#include "loaders/base/plugin.h"

#include "loaders/base/support.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static char folder[PATH_MAX];

/* Records the library's folder. This runs before main because the library's path can be relative,
 * and main may change the working folder. */
__attribute__((constructor)) static void locate_plugins(void) {
    Dl_info library;
    FREE_AUTO char *path = dladdr(folder, &library) ? realpath(library.dli_fname, NULL) : NULL;
    if (path)
        snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
}

bool plugin_exists(const char *name) {
    FREE_AUTO char *path = string_format("%s/%s", folder, name);
    return !path || !access(path, F_OK);
}

const void *plugin_find(const char *name, const char *symbol) {
    FREE_AUTO char *path = strchr(name, '/') ? NULL : string_format("%s/%s", folder, name);
    void *library = dlopen(path ? path : name, RTLD_NOW | RTLD_LOCAL);
    return library ? dlsym(library, symbol) : NULL;
}
