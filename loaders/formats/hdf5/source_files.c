/* Finds and opens the sources of a virtual dataset; see source_files.h. */
#include "loaders/formats/hdf5/source_files.h"

#include "loaders/base/support.h"

#include <limits.h>
#include <unistd.h>

#define ORIGIN "${ORIGIN}"

bool source_name_is_pattern(const char *name) {
    for (const char *at = strchr(name, '%'); at && at[1]; at = strchr(at + 2, '%'))
        if (at[1] == 'b')
            return true;
    return false;
}

rchan_status source_name_expand(char **out, const char *name, hsize_t block) {
    for (const char *at = NULL; (at = strchr(name, '%')) && at[1]; name = at + 2) {
        TRY(string_append(out, "%.*s", (int)(at - name), name));
        TRY(at[1] == 'b' ? string_append(out, "%llu", (unsigned long long)block)
                         : string_append(out, "%%"));
    }
    return string_append(out, "%s", name);
}

/* The search for one file. The status is RCHAN_NOT_FOUND until a file of that name is seen. */
struct search {
    const char *name;
    hid_t file;
    rchan_status status;
};

/* Looks in a folder, which is the first `length` bytes of `folder`, unless the file is open
 * already. */
static void look_in(struct search *search, const char *folder, size_t length) {
    if (!search->status || search->status == RCHAN_NO_MEMORY)
        return;
    FREE_AUTO char *path =
        string_format("%.*s%s%s", (int)length, folder,
                      length && folder[length - 1] != '/' ? "/" : "", search->name);
    if (!path) {
        search->status = fail_memory();
    } else if (!access(path, F_OK)) {
        search->file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
        search->status = search->file < 0 ? fail_library("open it") : RCHAN_OK;
    }
}

static void look_beside(struct search *search, const char *neighbour) {
    look_in(search, neighbour, basename(neighbour) - neighbour);
}

/* The variable is a list of folders, or one folder that starts with that of the virtual dataset. */
static void look_in_prefix(struct search *search, const char *parent) {
    const char *prefix = getenv("HDF5_VDS_PREFIX");
    if (!prefix)
        return;
    for (const char *at = prefix; *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        if (length)
            look_in(search, at, length);
        at += length;
    }
    if (strncmp(prefix, ORIGIN, strlen(ORIGIN)) != 0)
        return;
    int length = (int)(basename(parent) - parent);
    FREE_AUTO char *folder =
        string_format("%s%.*s%s", length ? "" : "./", length, parent, prefix + strlen(ORIGIN));
    if (folder)
        look_in(search, folder, strlen(folder));
}

/* Searches the same places as libhdf5, in the same order. */
static rchan_status open_source_file(hid_t *out, hid_t dataset, const char *path) {
    char parent[PATH_MAX] = "";
    char real_parent[PATH_MAX] = "";
    struct search search = {path, -1, RCHAN_NOT_FOUND};
    H5Fget_name(dataset, parent, sizeof parent);
    if (*path == '/') {
        look_in(&search, "", 0);
        search.name = basename(path);
    }
    look_in_prefix(&search, parent);
    look_beside(&search, parent);
    look_in(&search, "", 0);
    if (search.status && realpath(parent, real_parent))
        look_beside(&search, real_parent);
    *out = search.file;
    if (search.status == RCHAN_NOT_FOUND)
        rchan_fail("there is no such file; if it has moved, name its folder in HDF5_VDS_PREFIX");
    return search.status;
}

rchan_status source_dataset_open(hid_t *out, hid_t parent, const char *path, const char *name) {
    ID_AUTO hid_t file = strcmp(path, ".") ? -1 : H5Iget_file_id(parent);
    if (file < 0)
        TRY(open_source_file(&file, parent, path));
    if (H5Lexists(file, name, H5P_DEFAULT) <= 0)
        return rchan_fail_with(RCHAN_NOT_FOUND, "the file has no such dataset");
    *out = H5Dopen2(file, name, H5P_DEFAULT);
    return *out < 0 ? fail_library("open it") : RCHAN_OK;
}
