/* Makes a source of one array from another source, without reading any file. */
#include "loaders/base/support.h"
#include "loaders/source/source.h"

/* Appends a shard that has no file, and stands for rows that are never read. */
static rchan_status append_gap(rchan_source *source, int64_t rows) {
    if (!rows)
        return RCHAN_OK;
    return source_append(source, (struct shard){.path = "", .format = "", .rows = rows});
}

/* Appends a shard of a source of all arrays, converting its bytes back to rows. */
static rchan_status append_in_rows(rchan_source *source, struct shard shard, int64_t row_bytes) {
    shard.rows /= row_bytes;
    shard.chunk_rows = shard.by_rows ? shard.chunk_rows / row_bytes : 0;
    TRY(source_append(source, shard));
    int64_t *chunk_ends = source->shards[source->shard_count - 1].chunk_ends;
    for (size_t i = 0; i < shard.chunk_count; i++)
        chunk_ends[i] /= row_bytes;
    source->any_encoded |= shard.by_rows;
    return RCHAN_OK;
}

rchan_status source_of_array(rchan_source **out, const rchan_source *all, size_t index) {
    const struct named_array *array = &all->arrays[index];
    const rchan_layout *layout = &array->layout;
    RCHAN_AUTO rchan_source *source = NULL;
    TRY(source_new(&source, &all->options));
    TRY(source_set_row(source, &array->element, layout->ndim, layout->shape));
    const struct shard *shard = layout->bytes ? source_shard_of(all, (int64_t)array->start) : NULL;
    while (shard && source->shape[0] < layout->shape[0])
        TRY(append_in_rows(source, *shard++, (int64_t)layout->row_bytes));
    TRY(append_gap(source, layout->shape[0] - source->shape[0]));
    TRY(source_finish(source));
    return retain_into(out, source);
}

rchan_status source_of_rows(rchan_source **out, const rchan_source *whole, rchan_range rows) {
    RCHAN_AUTO rchan_source *source = NULL;
    TRY(source_new(&source, &whole->options));
    TRY(source_set_row(source, &whole->element, whole->layout.ndim, whole->shape));
    source->any_column_major = whole->any_column_major;
    source->any_encoded = whole->any_encoded;
    if (rows.first < rows.end) {
        const struct shard *shard = source_shard_of(whole, rows.first);
        TRY(append_gap(source, shard->first_row));
        while (source->shape[0] < rows.end)
            TRY(source_append(source, *shard++));
    }
    TRY(append_gap(source, whole->shape[0] - source->shape[0]));
    TRY(source_finish(source));
    return retain_into(out, source);
}
