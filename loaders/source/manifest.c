#include "loaders/source/manifest.h"

#include "loaders/base/support.h"
#include "loaders/source/discover.h"
#include "loaders/source/names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MANIFEST_NAME ".rchan-write"
#define FIRST_LINE "rchan-write 1\n"
#define LAST_LINE "end\n"

static bool has_shard_name(const char *path) {
    int end = 0;
    sscanf(basename(path), "shard_%*[0-9].npy%n", &end);
    return end && !basename(path)[end];
}

/* A file's line, to be freed; NULL on failure. */
static char *line_of(const struct file *shard) {
    struct stamp stamp;
    if (file_stamp(shard, &stamp))
        return NULL;
    return string_format("%s %" PRId64 " %" PRId64 "\n", basename(shard->path), stamp.size,
                         stamp.modified_ns);
}

/* The text, to be freed. It is empty if there is no manifest. */
static rchan_status read_list(char **out, const char *path) {
    FILE_AUTO struct file file = {-1, path};
    struct stamp stamp = {0};
    rchan_status status =
        access(path, F_OK) ? RCHAN_OK : file_open(&file, path, O_RDONLY | O_NOFOLLOW);
    if (status || (file.descriptor >= 0 && (status = file_stamp(&file, &stamp))))
        return status;
    if (!(*out = calloc(stamp.size + 1, 1)))
        return fail_allocation();
    status = file_read(&file, *out, stamp.size, 0);
    if (!status && stamp.size && strncmp(*out, FIRST_LINE, strlen(FIRST_LINE)) != 0)
        return rchan_fail_with(
            RCHAN_INVALID, "%s was not written by this version of rchan; write to another folder",
            path);
    return status;
}

/* Shards are asked for in the order of the list, so each search starts where the last one ended. */
static rchan_status check_listed(const char *path, const char **rest) {
    FILE_AUTO struct file file = {-1, path};
    FREE_AUTO char *line = file_open(&file, path, O_RDONLY | O_NOFOLLOW) ? NULL : line_of(&file);
    if (line && (*rest = strstr(*rest, line)))
        return RCHAN_OK;
    return rchan_fail_with(
        RCHAN_INVALID,
        "%s is in the way, and is not as rchan wrote it; remove it, or write to another folder",
        path);
}

static rchan_status append(struct manifest *manifest, const char *line) {
    manifest->size += strlen(line);
    return file_write(&manifest->file, line, strlen(line), manifest->size - strlen(line));
}

static rchan_status check_disk(const char *folder, const struct texts *old, size_t bytes) {
    struct statvfs disk;
    struct stat facts;
    if (statvfs(folder, &disk) || !disk.f_blocks)
        return RCHAN_OK;
    size_t room = disk.f_bavail * disk.f_frsize;
    for (size_t i = 0; i < old->count; i++)
        room += stat(old->at[i], &facts) ? 0 : facts.st_size;
    if (bytes <= room)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_IO,
                           "%s: %.3g GB of shards are more than its disk has room for, %.3g GB",
                           folder, gigabytes(bytes), gigabytes(room));
}

rchan_status manifest_restart(struct manifest *manifest, const char *folder, size_t bytes) {
    STRING_LIST_AUTO struct texts old = {0};
    FREE_AUTO char *list = NULL;
    *manifest = (struct manifest){.path = string_format("%s/" MANIFEST_NAME, folder)};
    if (!manifest->path)
        return fail_allocation();
    rchan_status status = paths_add_folder(&old, folder, has_shard_name);
    if (status || (status = read_list(&list, manifest->path)))
        return status;
    names_sort(old.at, old.count);
    const char *rest = list;
    for (size_t i = 0; !status && i < old.count; i++)
        status = check_listed(old.at[i], &rest);
    if (!status)
        status = check_disk(folder, &old, bytes);
    for (size_t i = 0; !status && i < old.count; i++)
        if (unlink(old.at[i]))
            status = fail_file(old.at[i], "replace it");
    if (status || (status = file_open(&manifest->file, manifest->path,
                                      O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW)))
        return status;
    return append(manifest, FIRST_LINE);
}

rchan_status manifest_add(struct manifest *manifest, const struct file *shard) {
    FREE_AUTO char *line = line_of(shard);
    return line ? append(manifest, line) : fail_allocation();
}

rchan_status manifest_finish(struct manifest *manifest) { return append(manifest, LAST_LINE); }

/* Only a list that can be read, and is of this version, tells anything. */
rchan_status manifest_check_whole(const char *folder) {
    FREE_AUTO char *path = string_format("%s/" MANIFEST_NAME, folder);
    FREE_AUTO char *error_before = strdup(rchan_error());
    FREE_AUTO char *list = NULL;
    if (!path || read_list(&list, path) || !strstr(list, "\nshard_") ||
        strstr(list, "\n" LAST_LINE))
        return restore_error(RCHAN_OK, error_before);
    return rchan_fail_with(
        RCHAN_IO,
        "%s: rchan write did not finish there; run it again, or remove %s to load what there is",
        folder, path);
}

void manifest_close(struct manifest *manifest) {
    if (manifest->file.path)
        file_close(&manifest->file);
    free(manifest->path);
}
