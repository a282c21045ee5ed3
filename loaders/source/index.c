#include "loaders/source/index.h"

#include "loaders/base/file.h"
#include "loaders/base/support.h"
#include "loaders/source/names.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <jansson.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool path_is_index(const char *path) {
    return !fnmatch("[!._]*.safetensors.index*.json", basename(path), 0);
}

bool path_is_main_index(const char *path) {
    return !fnmatch("[!._]*.safetensors.index.json", basename(path), 0);
}

static rchan_status parse(json_t **out, const char *path) {
    FILE_AUTO struct file file = {-1};
    struct stamp stamp;
    TRY(file_open(&file, path, O_RDONLY));
    TRY(file_stamp(&file, &stamp));
    FREE_AUTO char *text = calloc(stamp.size + 1, 1);
    if (!text)
        return fail_allocation();
    TRY(file_read(&file, text, stamp.size, 0));
    size_t skip = strncmp(text, BYTE_ORDER_MARK, 3) ? 0 : 3;
    json_error_t error;
    *out = json_loadb(text + skip, stamp.size - skip, 0, &error);
    if (*out)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_IO, "%s is not JSON in UTF-8: at line %d, %s", path, error.line,
                           error.text);
}

static rchan_status add_file(struct texts *files, const char *index, const char *name) {
    FREE_AUTO char *path = string_format("%.*s%s", (int)(basename(index) - index), index, name);
    if (!path)
        return fail_allocation();
    if (access(path, F_OK))
        return rchan_fail_with(RCHAN_NOT_FOUND, "%s is missing, but %s names it", path, index);
    return string_list_add(files, path);
}

rchan_status index_read(const char *path, struct texts *files, struct texts *tensors) {
    json_auto_t *index = NULL;
    TRY(parse(&index, path));
    json_t *weight_map = json_object_get(index, "weight_map");
    if (!json_object_size(weight_map))
        return rchan_fail_with(RCHAN_IO, "%s has no weight_map that names a tensor", path);
    json_auto_t *seen = json_object();
    size_t first = files->count;
    const char *tensor = NULL;
    json_t *file = NULL;
    json_object_foreach(weight_map, tensor, file) {
        const char *name = json_string_value(file);
        if (!name || !*name)
            return rchan_fail_with(RCHAN_IO, "%s gives no file's name for the tensor '%s'", path,
                                   tensor);
        TRY(string_list_add(tensors, tensor));
        if (json_object_get(seen, name))
            continue;
        if (json_object_set_new(seen, name, json_true()))
            return fail_allocation();
        TRY(add_file(files, path, name));
    }
    names_sort(files->at + first, files->count - first);
    return RCHAN_OK;
}
