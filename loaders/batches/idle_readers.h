/* Readers that an epoch keeps between tiles, so that their files stay open. The header of a file
 * with many small row groups can take longer to read than one of those row groups, and a shuffle
 * comes back to the file for each of them. Any thread may call these functions. */
#pragma once

#include "loaders/table/table.h"

#include <pthread.h>

enum { MOST_IDLE_FILES = 48 };

struct idle_reader {
    const struct shard *shard; /* that it has open */
    struct table_reader *reader;
    size_t bytes;
};

/* It starts zeroed, apart from its lock. */
struct idle_readers {
    pthread_mutex_t lock;
    struct idle_reader at[MOST_IDLE_FILES];
    size_t count, bytes;
};

/* Gives a reader for this row: one that has the row's file open, or else `*reader` if that is not
 * NULL, or else a new one. It releases a reader that it replaces. */
rchan_status idle_readers_take(struct table_reader **reader, struct idle_readers *idle,
                               const rchan_table *table, int64_t row);

/* Keeps a reader that has just read this row, and sets `*reader` to NULL, if its file is worth
 * keeping open and there is room. */
void idle_readers_offer(struct table_reader **reader, struct idle_readers *idle,
                        const rchan_table *table, int64_t row);

void idle_readers_clear(struct idle_readers *idle);
