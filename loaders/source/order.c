/* Maps positions in the order of reading to a source's bytes; see order.h. */
#include "loaders/source/order.h"

#include "loaders/base/support.h"

/* One thread reads all the columns of a chunk, so that only one opens a small file. But threads
 * share the columns of a chunk that is too large to balance the work among them. */
#define LARGEST_UNSHARED_CHUNK (16 * MIB)
enum { FEWEST_UNSHARED_CHUNKS = 32 };

static int64_t bytes_of_all_columns(const rchan_source *source) {
    return source->column_offsets[source->column_count];
}

/* Each column has one shard in each file that has rows. */
static const struct shard *first_shard_of_column(const rchan_source *source, size_t column) {
    return &source->shards[column * (source->shard_count / source->column_count)];
}

int64_t order_length(const rchan_source *source) {
    if (!source->column_count)
        return source->shape[0];
    const struct shard *last = first_shard_of_column(source, 1) - 1;
    return (last->first_row + last->rows) / (int64_t)last->row_bytes * bytes_of_all_columns(source);
}

/* Returns the table's rows in the chunk that has this position. */
static rchan_range chunk_rows_at(const rchan_source *source, int64_t position) {
    int64_t row_bytes = (int64_t)source->shards->row_bytes;
    rchan_range bytes =
        source_chunk_of(source, position / bytes_of_all_columns(source) * row_bytes);
    return (rchan_range){bytes.first / row_bytes, bytes.end / row_bytes};
}

rchan_range order_bytes_at(const rchan_source *source, int64_t position) {
    rchan_range rows = chunk_rows_at(source, position);
    int64_t count = rows.end - rows.first;
    int64_t in_chunk = position - rows.first * bytes_of_all_columns(source);
    size_t column = count_up_to(in_chunk / count, source->column_offsets, source->column_count,
                                sizeof(int64_t)) -
                    1;
    const struct shard *shard = first_shard_of_column(source, column);
    int64_t start = shard->first_row + rows.first * (int64_t)shard->row_bytes;
    return (rchan_range){start + in_chunk - source->column_offsets[column] * count,
                         start + count * (int64_t)shard->row_bytes};
}

int64_t order_next_cut(const rchan_source *source, int64_t position) {
    if (!source->column_count)
        return source_chunk_of(source, position).end;
    rchan_range rows = chunk_rows_at(source, position);
    size_t chunk_bytes = (rows.end - rows.first) * bytes_of_all_columns(source);
    if (chunk_bytes <= MIN(source->layout.bytes / FEWEST_UNSHARED_CHUNKS, LARGEST_UNSHARED_CHUNK))
        return rows.end * bytes_of_all_columns(source);
    rchan_range bytes = order_bytes_at(source, position);
    return position + bytes.end - bytes.first;
}
