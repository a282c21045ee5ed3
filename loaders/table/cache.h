/* What a table keeps between reads: decoded chunks, and the open files of its idle readers. Any
 * thread may call these functions, and so may a forked child. */
#pragma once

#include "loaders/base/support.h"
#include "loaders/source/source.h"

#define TABLE_CACHE_BYTES (128 * MIB)

struct table_cache;
rchan_status table_cache_new(struct table_cache **out);
void table_cache_free(struct table_cache *cache); /* accepts NULL */

/* Returns how many threads a long read uses. The settings are read only the first time. */
rchan_status table_cache_threads(int *out, struct table_cache *cache);

struct chunk_key {
    size_t array;
    int64_t first_row;
};

/* The decoded rows of one chunk of one array. It is a counted handle. */
struct cached_chunk {
    char *data;
    size_t size;

    /* The cache's lock guards the fields below. */
    struct chunk_key key;
    bool is_ready;
    unsigned generation; /* of the process that is decoding it; see cache.c */
    UT_hash_handle hh;
    struct cached_chunk *prev, *next;
};

/* Gives the chunk if it is cached, and waits if another thread is decoding it. Otherwise it adds a
 * chunk of `size` bytes and sets `*is_new`; the caller must then fill its data, and call
 * table_cache_filled. The caller releases the chunk. */
rchan_status table_cache_get(struct cached_chunk **out, bool *is_new, struct table_cache *cache,
                             struct chunk_key key, size_t size);
void table_cache_filled(struct table_cache *cache, struct cached_chunk *chunk, bool succeeded);

/* One thread's open files and decoders, with a source_reader for each slot of the table. */
struct open_files {
    int64_t next_row; /* the row after the last that was read */
    struct scratch rows;
    struct open_files *next;
    unsigned generation;
    size_t count;
    struct source_reader slots[];
};

rchan_status open_files_new(struct open_files **out, size_t count);
void open_files_free(struct open_files *files); /* accepts NULL */

/* Takes some idle files, preferring those that were last read up to `row`. Returns NULL if there
 * are none. */
struct open_files *table_cache_take_files(struct table_cache *cache, int64_t row);

/* Keeps the files for a later read. Only a few are kept, so this may close the oldest. */
void table_cache_give_files(struct table_cache *cache, struct open_files *files);
