/* Recognises URLs and Zarr stores; see unsupported.h. */
#include "loaders/source/unsupported.h"

#include "loaders/base/support.h"
#include "loaders/formats/formats.h"
#include "loaders/source/metadata.h"

#include <ctype.h>
#include <unistd.h>

/* One slash after the scheme is enough, because Python's pathlib drops the second. A scheme may
 * have colons, as fsspec's simplecache::s3 does. A query is not shown, as it may hold a token. */
rchan_status check_not_url(const char *source) {
    size_t length = 0;
    while (isalnum((uint8_t)source[length]) || (source[length] && strchr("+-.:", source[length])))
        length++;
    if (length < 3 || !isalpha((uint8_t)*source) || strncmp(source + length - 1, ":/", 2) != 0)
        return RCHAN_OK;
    FREE_AUTO char *scheme = strndup(source, length);
    if (!scheme)
        return fail_memory();
    if (!access(scheme, F_OK))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_UNSUPPORTED, "%.*s is a URL, which is not supported; %s",
                           (int)strcspn(source, "?"), source,
                           strcasecmp(scheme, "file:")
                               ? "download the files or mount their storage, and give their path"
                               : "give the path without file://");
}

rchan_status check_not_zarr(const char *folder) {
    FREE_AUTO char *start = string_format("%s/", folder);
    if (!start)
        return fail_memory();
    if (!folder_has(start, ".zarray") && !folder_has(start, ".zgroup") &&
        !folder_has(start, ".zmetadata") && !folder_has(start, "zarr.json"))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_UNSUPPORTED, "%s is " ZARR_STORE, folder);
}

/* A chunk's key is like 0.1, 0/1, c.0.1 or c/0/1. */
static bool may_be_in_key(const char *name) {
    return *name && *name != '.' && !name[strspn(name, "c.0123456789")];
}

rchan_status check_not_in_zarr(const char *path) {
    if (!may_be_in_key(basename(path)) && !in_word_list(basename(path), ZARR_METADATA))
        return RCHAN_OK;
    FREE_AUTO char *folder = strdup(path);
    if (!folder)
        return fail_memory();
    do {
        char *slash = strrchr(folder, '/');
        if (!slash)
            return check_not_zarr(".");
        *slash = '\0';
        TRY(check_not_zarr(folder));
    } while (may_be_in_key(basename(folder)));
    return RCHAN_OK;
}
