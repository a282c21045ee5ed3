#include "loaders/load/output.h"

#include "loaders/base/support.h"
#include "loaders/formats/npy.h"
#include "loaders/source/source.h"

#include <sys/stat.h>
#include <unistd.h>

static bool is_a_shard(const char *path, const rchan_source *source) {
    struct stat output;
    struct stat shard;
    if (stat(path, &output))
        return false;
    for (size_t i = 0; i < source->shard_count; i++)
        if (!stat(source->shards[i].path, &shard) && shard.st_dev == output.st_dev &&
            shard.st_ino == output.st_ino)
            return true;
    return false;
}

rchan_status output_open(struct draft *draft, size_t *offset, const char *path,
                         const rchan_source *source, int64_t rows) {
    if (is_a_shard(path, source))
        return rchan_fail_with(RCHAN_INVALID,
                               "%s is one of the shards being loaded; write the output elsewhere",
                               path);
    int64_t shape[RCHAN_MAX_NDIM];
    rchan_layout layout = source_layout_of(source, rows, shape);
    FREE_AUTO char *header = NULL;
    rchan_status status =
        npy_header_new(&header, offset, source->element.descr, layout.ndim, shape);
    if (status || (status = draft_open(draft, path, *offset + layout.bytes)))
        return status;
    return file_write(&draft->file, header, *offset, 0);
}

rchan_status output_finish(struct draft *draft) {
    return fdatasync(draft->file.descriptor) ? fail_file(draft->file.path, "write it")
                                             : draft_publish(draft);
}
