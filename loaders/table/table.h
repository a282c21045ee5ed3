/* The definition of rchan_table, and the readers with which one thread goes through its rows. */
#pragma once

#include "loaders/source/source.h"

#include <rchan/table.h>

struct table_array {
    char *name;
    const rchan_source *source; /* of this one array */
    size_t leader; /* the first array that was opened with this one and is in the same files */
    size_t slot;   /* which of a reader's open files it is read through */
};

struct rchan_table {
    struct table_array *arrays;
    size_t array_count;
    int64_t rows;
    size_t row_bytes;     /* of all the arrays together */
    bool needs_processes; /* as in rchan_source */

    size_t slot_count;
    size_t largest_cached_chunk; /* in bytes */
    struct table_cache *cache;   /* the only part that changes; see cache.h */
};

/* These are the steps of making a table with room for `count` arrays, in order. table_add_array
 * copies the name, and retains the source. */
rchan_status table_begin(rchan_table **out, size_t count);
rchan_status table_add_array(rchan_table *table, const char *name, const rchan_source *source,
                             size_t leader);
rchan_status table_finish(rchan_table *table);

/* Packs the table as rchan_table_pack does. If `rows` is not NULL, only those can be read from the
 * result. */
rchan_status table_pack_rows(rchan_value **out, const rchan_table *table, const rchan_range *rows);

/* Returns the rows that are decoded together with this one. The arrays may differ in their chunks,
 * and the answer is for the neighbouring arrays that share their chunks and have the most bytes.
 * The order of batches depends on it, so the answer for given files must never change. */
rchan_range table_chunk_of(const rchan_table *table, int64_t row);

/* One thread's open files and decoders. It is a counted handle, which retains the table. */
struct table_reader;
rchan_status table_reader_new(struct table_reader **out, const rchan_table *table);

/* Reads rows into one host buffer for each array. `tile` is a range around `rows` that the reader
 * is going through in order. A chunk that lies within it is decoded a part at a time, and only
 * once. A chunk that reaches outside it is decoded into the table's cache, for other tiles. */
rchan_status table_reader_read(struct table_reader *reader, rchan_range rows, rchan_range tile,
                               void *const *buffers);

/* Returns about how much memory a reader's open files hold. */
size_t table_reader_bytes(const struct table_reader *reader);

/* Has a worker read the rows, and waits for them. The worker keeps nothing afterwards. */
rchan_status table_read_on_worker(int worker, const rchan_table *table, rchan_range rows,
                                  void *const *buffers);
