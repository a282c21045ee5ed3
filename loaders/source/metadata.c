/* Reads the small text files in which a folder describes its data; see metadata.h. */
#include "loaders/source/metadata.h"

#include "loaders/base/file.h"
#include "loaders/base/support.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

rchan_status metadata_read(char **text, size_t *size, const char *path) {
    FILE_AUTO struct file file = {-1};
    struct stamp stamp;
    TRY(file_open(&file, path, O_RDONLY));
    TRY(file_stamp(&file, &stamp));
    *text = calloc(stamp.size + 1, 1);
    if (!*text)
        return fail_memory();
    TRY(file_read(&file, *text, stamp.size, 0));
    size_t skip = strncmp(*text, BYTE_ORDER_MARK, 3) ? 0 : 3;
    *size = stamp.size - skip;
    memmove(*text, *text + skip, *size + 1);
    return RCHAN_OK;
}

rchan_status metadata_parse(json_t **out, const char *path) {
    FREE_AUTO char *text = NULL;
    size_t size = 0;
    TRY(metadata_read(&text, &size, path));
    json_error_t error;
    *out = json_loadb(text, size, 0, &error);
    if (*out)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_IO, "%s is not JSON in UTF-8: at line %d, %s", path, error.line,
                           error.text);
}

rchan_status metadata_add_named(struct string_list *files, const char *path, const char *name) {
    FREE_AUTO char *named = string_format("%.*s%s", (int)(basename(path) - path), path, name);
    if (!named)
        return fail_memory();
    if (access(named, F_OK))
        return rchan_fail_with(RCHAN_NOT_FOUND, "%s is missing, but %s names it", named, path);
    return string_list_add(files, named);
}

bool folder_has(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s%s", folder, name) < PATH_MAX && !access(path, F_OK);
}
