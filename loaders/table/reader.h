/* How one thread reads a table's rows through its open files. */
#pragma once

#include "loaders/table/cache.h"
#include "loaders/table/table.h"

/* Reads as table_reader_read does, except that `rows` go to row `place` of the buffers. */
rchan_status table_read_rows(const rchan_table *table, struct open_files *files, rchan_range rows,
                             rchan_range tile, void *const *buffers, size_t place);

/* A row of the table, and the row of the buffers that it goes to. */
struct pick {
    int64_t row;
    size_t place;
};

/* Reads the picks from `first` up to `end`, which are in the order of their rows. */
rchan_status table_read_picks(const rchan_table *table, struct open_files *files,
                              const struct pick *first, const struct pick *end,
                              void *const *buffers);

/* Whether the source's rows in this shard are decoded several at a time. */
static inline bool shard_has_chunks(const struct shard *shard) {
    return shard->chunk_count || shard->chunk_rows > 1;
}
