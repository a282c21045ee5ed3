/* Tells whether a source's files have named arrays, without reading their headers. */
#include "loaders/base/support.h"
#include "loaders/source/source.h"

#include <fcntl.h>

/* Gives the format of the first file that a source of one array would have. */
static rchan_status find_first_format(const rchan_format **out, const char *const *paths,
                                      size_t count, const rchan_source_options *options) {
    SELECTION_AUTO struct selection found = {0};
    RCHAN_AUTO rchan_source *source = NULL;
    FILE_AUTO struct file file = {.descriptor = -1};
    const struct format *format = NULL;
    struct stamp stamp;
    uint8_t start[64] = {0};
    TRY(source_discover(&source, &found, paths, count, options));
    TRY(file_open(&file, found.shards.at[0], O_RDONLY));
    TRY(file_stamp(&file, &stamp));
    TRY(file_read(&file, start, MIN((size_t)stamp.size, sizeof start), 0));
    TRY(format_of(&format, &(rchan_shard_file){file.path, file.descriptor, stamp.size, start,
                                               &source->options}));
    return format_load(out, format);
}

bool source_has_names(const char *const *paths, size_t count, const rchan_source_options *options) {
    PRESERVE_ERROR();
    const rchan_format *format = NULL;
    if (!paths || !count || (options && (options->dataset || options->columns)))
        return false;
    return find_first_format(&format, paths, count, options) || format->list;
}
