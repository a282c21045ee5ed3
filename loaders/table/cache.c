/* A table's decoded chunks, of which the least recently used is evicted first, and its idle open
 * files; see cache.h.
 *
 * Locks: `table_cache_lock` guards every table's cache, so that a fork needs to take only one lock.
 * Nothing is read or decoded under it. `chunk_filled` wakes the threads that wait for a chunk.
 *
 * A forked child has a new generation. It discards a chunk that an older generation was decoding,
 * because that thread is gone. It also closes an older generation's files, because it would share
 * their offsets with its parent. */
#include "loaders/table/cache.h"

#include "loaders/io/settings.h"

#include <stdatomic.h>
#include <utlist.h>

enum { MAX_IDLE_READERS = 4 };

/* A chunk this large gets pages of its own, which are faster to fill and are returned at once. */
#define MAPPED_CHUNK_BYTES (2 * MIB)

struct table_cache {
    struct cached_chunk *by_key;
    struct cached_chunk *by_use; /* the least recently used is first */
    size_t bytes;
    struct open_files *idle; /* the most recently used is first */
    atomic_int threads;
};

static pthread_mutex_t table_cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t chunk_filled = PTHREAD_COND_INITIALIZER;
static unsigned fork_generation;

static void lock_table_caches(void) { pthread_mutex_lock(&table_cache_lock); }
static void unlock_table_caches(void) { pthread_mutex_unlock(&table_cache_lock); }

static void begin_generation(void) {
    fork_generation++;
    pthread_cond_init(&chunk_filled, NULL);
    unlock_table_caches();
}

__attribute__((constructor)) static void guard_table_caches(void) {
    pthread_atfork(lock_table_caches, unlock_table_caches, begin_generation);
}

rchan_status table_cache_new(struct table_cache **out) {
    *out = calloc(1, sizeof **out);
    return *out ? RCHAN_OK : fail_memory();
}

rchan_status table_cache_threads(int *out, struct table_cache *cache) {
    if (!cache->threads) {
        rchan_io_options settings;
        TRY(settings_resolve(&settings, NULL, settings_default_threads()));
        cache->threads = settings.read_threads;
    }
    *out = cache->threads;
    return RCHAN_OK;
}

static void cached_chunk_destroy(void *handle) {
    struct cached_chunk *chunk = handle;
    if (chunk->size >= MAPPED_CHUNK_BYTES)
        pages_free(chunk->data, chunk->size);
    else
        free(chunk->data);
}

static rchan_status cached_chunk_new(struct cached_chunk **out, size_t size) {
    TRY(rchan_handle_new((void **)out, sizeof **out, cached_chunk_destroy));
    (*out)->size = size;
    if (size >= MAPPED_CHUNK_BYTES)
        return pages_new(&(*out)->data, size);
    (*out)->data = malloc(size);
    return (*out)->data ? RCHAN_OK : fail_memory();
}

/* The functions from here to find_or_add_chunk need the lock. */

static struct cached_chunk *find_chunk(const struct table_cache *cache, struct chunk_key key) {
    struct cached_chunk *chunk = NULL;
    HASH_FIND(hh, cache->by_key, &key, sizeof key, chunk); /* NOLINT: the key has no padding */
    return chunk;
}

static void evict_chunk(struct table_cache *cache, struct cached_chunk *chunk) {
    HASH_DEL(cache->by_key, chunk);  /* NOLINT: it is in the table */
    DL_DELETE(cache->by_use, chunk); /* NOLINT: it is in the list */
    cache->bytes -= chunk->size + sizeof *chunk;
    rchan_release(chunk);
}

static rchan_status add_chunk(struct cached_chunk **out, struct table_cache *cache,
                              struct chunk_key key, size_t size) {
    /* The slack is for the chunks' own structs, which largest_cached_chunk does not count. */
    while (cache->by_use && cache->bytes + size > TABLE_CACHE_BYTES + MIB)
        evict_chunk(cache, cache->by_use);
    RCHAN_AUTO struct cached_chunk *chunk = NULL;
    TRY(cached_chunk_new(&chunk, size));
    chunk->key = key;
    chunk->generation = fork_generation;
    HASH_ADD(hh, cache->by_key, key, sizeof key, chunk); /* NOLINT: the key has no padding */
    if (!chunk->hh.tbl)
        return fail_memory();
    rchan_retain(chunk);
    DL_APPEND(cache->by_use, chunk);
    cache->bytes += size + sizeof *chunk;
    return retain_into(out, chunk);
}

static rchan_status find_or_add_chunk(struct cached_chunk **out, bool *is_new,
                                      struct table_cache *cache, struct chunk_key key,
                                      size_t size) {
    struct cached_chunk *chunk = find_chunk(cache, key);
    for (; chunk && !chunk->is_ready; chunk = find_chunk(cache, key)) {
        if (chunk->generation == fork_generation)
            pthread_cond_wait(&chunk_filled, &table_cache_lock);
        else
            evict_chunk(cache, chunk);
    }
    *is_new = !chunk;
    if (!chunk)
        return add_chunk(out, cache, key, size);
    DL_DELETE(cache->by_use, chunk); /* NOLINT: it is in the list */
    DL_APPEND(cache->by_use, chunk);
    return retain_into(out, chunk);
}

rchan_status table_cache_get(struct cached_chunk **out, bool *is_new, struct table_cache *cache,
                             struct chunk_key key, size_t size) {
    lock_table_caches();
    rchan_status status = find_or_add_chunk(out, is_new, cache, key, size);
    unlock_table_caches();
    return status;
}

/* The chunk may have been evicted while it was being decoded. */
void table_cache_filled(struct table_cache *cache, struct cached_chunk *chunk, bool succeeded) {
    lock_table_caches();
    chunk->is_ready = succeeded;
    if (!succeeded && find_chunk(cache, chunk->key) == chunk)
        evict_chunk(cache, chunk);
    pthread_cond_broadcast(&chunk_filled);
    unlock_table_caches();
}

rchan_status open_files_new(struct open_files **out, size_t count) {
    *out = calloc(1, sizeof **out + count * sizeof(struct source_reader));
    if (!*out)
        return fail_memory();
    (*out)->count = count;
    (*out)->generation = fork_generation;
    return RCHAN_OK;
}

/* It also frees the files that follow in the list. */
void open_files_free(struct open_files *files) {
    for (struct open_files *next = NULL; files; files = next) {
        next = files->next;
        for (size_t i = 0; i < files->count; i++)
            source_reader_clear(&files->slots[i]);
        free(files->rows.data);
        free(files);
    }
}

struct open_files *table_cache_take_files(struct table_cache *cache, int64_t row) {
    struct open_files *inherited = NULL;
    lock_table_caches();
    if (cache->idle && cache->idle->generation != fork_generation) {
        inherited = cache->idle;
        cache->idle = NULL;
    }
    struct open_files **link = &cache->idle;
    while (*link && (*link)->next_row != row)
        link = &(*link)->next;
    link = *link ? link : &cache->idle;
    struct open_files *files = *link;
    if (files) {
        *link = files->next;
        files->next = NULL;
    }
    unlock_table_caches();
    open_files_free(inherited);
    return files;
}

void table_cache_give_files(struct table_cache *cache, struct open_files *files) {
    lock_table_caches();
    LL_PREPEND(cache->idle, files);
    struct open_files **link = &cache->idle;
    for (int kept = 0; *link && kept < MAX_IDLE_READERS; kept++)
        link = &(*link)->next;
    struct open_files *oldest = *link;
    *link = NULL;
    unlock_table_caches();
    open_files_free(oldest);
}

void table_cache_free(struct table_cache *cache) {
    if (!cache)
        return;
    while (cache->by_use)
        evict_chunk(cache, cache->by_use);
    open_files_free(cache->idle);
    free(cache);
}
