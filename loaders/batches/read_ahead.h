/* The threads that read an epoch ahead. Each takes a tile's id from the jobs channel, and stores
 * the tile's rows in the shuffle buffer. */
#pragma once

#include "loaders/batches/idle_readers.h"
#include "loaders/batches/shuffle_buffer.h"

#include <rchan/channel.h>

#include <pthread.h>
#include <stdatomic.h>

/* What the threads of an epoch share. They borrow it all until they have been joined. */
struct read_ahead {
    const rchan_table *table;
    struct order order;
    rchan_range positions; /* those of the windows that the remaining batches need */
    struct shuffle_buffer *buffer;
    struct idle_readers idle;
    rchan_channel *jobs;
    atomic_bool is_stopping; /* ends a wait for a worker */
};

struct tile_thread {
    struct read_ahead *shared;
    int worker; /* that decodes this thread's tiles, or 0 */
    pthread_t thread;
};

/* The main function of a tile_thread. It returns once the jobs channel has been closed, or once the
 * shuffle buffer wants no more rows. A failure is left in the shuffle buffer. */
void *tile_thread_run(void *tile_thread);

/* Room in host memory for some rows of each of a table's arrays. It starts zeroed. */
struct array_rows {
    void **arrays;
    char *memory;
    int64_t rows;
};

/* Makes room for at least this many rows. The content is lost if it has to grow. */
rchan_status array_rows_reserve(struct array_rows *room, const rchan_table *table, int64_t rows);
void array_rows_clear(struct array_rows *room);
#define ARRAY_ROWS_AUTO __attribute__((cleanup(array_rows_clear)))
