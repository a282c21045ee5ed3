/* Keeps readers between tiles; see idle_readers.h. Tiles come in a random order, so no reader is
 * more likely to be needed than another, and none is ever evicted. */
#include "loaders/batches/idle_readers.h"

#include "loaders/base/support.h"

#define MOST_IDLE_BYTES (24 * MIB)
enum { MANY_CHUNKS = 8 };

/* Returns the first shard that has this row and many chunks, or NULL. */
static const struct shard *shard_worth_keeping(const rchan_table *table, int64_t row) {
    for (size_t i = 0; i < table->array_count; i++) {
        const struct table_array *array = &table->arrays[i];
        if (array->leader != i || !array->source->layout.row_bytes)
            continue;
        const struct shard *shard = source_shard_of(array->source, row);
        if (shard->chunk_count >= MANY_CHUNKS)
            return shard;
    }
    return NULL;
}

rchan_status idle_readers_take(struct table_reader **reader, struct idle_readers *idle,
                               const rchan_table *table, int64_t row) {
    const struct shard *shard = shard_worth_keeping(table, row);
    struct table_reader *found = NULL;
    pthread_mutex_lock(&idle->lock);
    for (size_t i = 0; !found && i < idle->count; i++)
        if (idle->at[i].shard == shard) {
            found = idle->at[i].reader;
            idle->bytes -= idle->at[i].bytes;
            idle->at[i] = idle->at[--idle->count];
        }
    pthread_mutex_unlock(&idle->lock);
    if (found) {
        rchan_release(*reader);
        *reader = found;
    }
    return *reader ? RCHAN_OK : table_reader_new(reader, table);
}

void idle_readers_offer(struct table_reader **reader, struct idle_readers *idle,
                        const rchan_table *table, int64_t row) {
    struct idle_reader offered = {shard_worth_keeping(table, row), *reader,
                                  table_reader_bytes(*reader)};
    pthread_mutex_lock(&idle->lock);
    if (offered.shard && (idle->count + 1) * table->slot_count <= MOST_IDLE_FILES &&
        idle->bytes + offered.bytes <= MOST_IDLE_BYTES) {
        idle->at[idle->count++] = offered;
        idle->bytes += offered.bytes;
        *reader = NULL;
    }
    pthread_mutex_unlock(&idle->lock);
}

void idle_readers_clear(struct idle_readers *idle) {
    while (idle->count)
        rchan_release(idle->at[--idle->count].reader);
}
