#include "loaders/load/output.h"

#include "loaders/base/support.h"
#include "loaders/formats/npy.h"
#include "loaders/source/discover.h"
#include "loaders/source/source.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same(const char *path, const struct stat *other) {
    struct stat facts;
    return !stat(path, &facts) && facts.st_dev == other->st_dev && facts.st_ino == other->st_ino;
}

static rchan_status check_not_an_input(const char *path, const rchan_source *source) {
    struct stat facts;
    bool exists = !stat(path, &facts);
    for (size_t i = 0; exists && i < source->shard_count; i++)
        if (is_same(source->shards[i].path, &facts))
            return rchan_fail_with(
                RCHAN_INVALID, "%s is one of the shards being loaded; write the output elsewhere",
                path);
    FREE_AUTO char *copy = strdup(path);
    bool would_be_found = copy && path_is_npy_shard(path) && !stat(dirname(copy), &facts);
    for (size_t i = 0; would_be_found && i < source->folders.count; i++)
        if (is_same(source->folders.at[i], &facts))
            return rchan_fail_with(RCHAN_INVALID,
                                   "%s would be one more shard in the next load of its folder; "
                                   "write the output elsewhere",
                                   path);
    return RCHAN_OK;
}

rchan_status output_open(struct draft *draft, size_t *offset, const char *path,
                         const rchan_source *source, int64_t rows) {
    int64_t shape[RCHAN_MAX_NDIM];
    rchan_layout layout = source_layout_of(source, rows, shape);
    FREE_AUTO char *header = NULL;
    rchan_status status =
        npy_header_new(&header, offset, source->element.descr, layout.ndim, shape);
    if (status || (status = check_not_an_input(path, source)) ||
        (status = temp_file_open(draft, path, *offset + layout.bytes)))
        return status;
    return file_write(&draft->file, header, *offset, 0);
}

rchan_status output_finish(struct draft *draft) {
    return fdatasync(draft->file.descriptor) ? fail_file(draft->file.path, "write it")
                                             : temp_file_publish(draft);
}
