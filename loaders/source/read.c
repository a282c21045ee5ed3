/* Reading a range of a source from the shards that it overlaps. */
#include "loaders/base/support.h"
#include "loaders/formats/npy.h"
#include "loaders/source/source.h"

#include <fcntl.h>

size_t source_grain(const rchan_source *source) {
    return source->any_column_major ? source->layout.row_bytes : source->layout.element_bytes;
}

void source_reader_clear(struct source_reader *reader) {
    if (reader->shard)
        file_close(&reader->file);
    stored_clear(&reader->array);
    *reader = (struct source_reader){0};
}

/* The last shard that starts at or before the row, which passes over empty ones. */
static const struct shard *shard_of(const rchan_source *source, int64_t row) {
    size_t low = 0;
    for (size_t high = source->shard_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (source->shards[middle].first_row <= row)
            low = middle;
        else
            high = middle;
    }
    return &source->shards[low];
}

static rchan_status fail_changed(const struct shard *shard, const char *how) {
    return rchan_fail_with(RCHAN_IO, "%s %s during the load; load it once nothing is writing it",
                           shard->path, how);
}

static rchan_status check_unchanged(const struct source_reader *reader) {
    struct stamp stamp;
    rchan_status status = file_stamp(&reader->file, &stamp);
    if (status || stamps_equal(stamp, reader->shard->stamp))
        return status;
    return fail_changed(reader->shard,
                        stamp.size < reader->shard->stamp.size ? "shrank" : "changed");
}

static rchan_status open_shard(struct source_reader *reader, const rchan_source *source,
                               const struct shard *shard) {
    const struct stored_array *array = &reader->array;
    source_reader_clear(reader);
    reader->shard = shard;
    rchan_status status = file_open(&reader->file, shard->path, O_RDONLY);
    if (status || (status = check_unchanged(reader)) ||
        (status = npy_describe(&reader->array, &reader->file, shard->stamp.size)))
        return status;
    bool same = array->shape[0] == shard->rows && array->row_bytes == source->layout.row_bytes &&
                array->column_major <= source->any_column_major &&
                !strcmp(array->element.descr, source->element.descr);
    return same ? RCHAN_OK : fail_changed(shard, "changed");
}

/* The check follows the read, so rows that were being overwritten are never taken for good ones. */
rchan_status source_read(struct source_reader *reader, const rchan_source *source, size_t start,
                         size_t size, char *to) {
    size_t row_bytes = source->layout.row_bytes;
    for (size_t at = start, part = 0; at < start + size; at += part) {
        const struct shard *shard = shard_of(source, (int64_t)(at / row_bytes));
        size_t inside = at - shard->first_row * row_bytes;
        part = MIN(start + size - at, shard->rows * row_bytes - inside);
        rchan_status status = shard == reader->shard ? RCHAN_OK : open_shard(reader, source, shard);
        if (status ||
            (status =
                 stored_read(&reader->array, &reader->file, inside, part, to + (at - start))) ||
            (status = check_unchanged(reader))) {
            source_reader_clear(reader);
            return status;
        }
    }
    return RCHAN_OK;
}
