/* A hash table that keeps insertion order, over uthash. A record starts with a struct table_row and
 * holds its own key. The caller does any locking. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Hashes a key four bytes at a time, where uthash's own function would mix it byte by byte. Most
 * keys end in a 64-bit counter. Its low bits are left out of the mixing and added at the end, so
 * that records made one after another get neighbouring buckets, and miss the cache less. */
static inline unsigned table_hash(const void *key, size_t key_size) {
    enum { NEIGHBOURS = 256 };
    uint64_t hash = key_size;
    uint32_t low = 0;
    for (size_t at = 0; at < key_size;) {
        uint32_t word = ((const uint8_t *)key)[at];
        bool is_whole = at + sizeof word <= key_size;
        if (is_whole)
            memcpy(&word, (const uint8_t *)key + at, sizeof word);
        if (at + sizeof(uint64_t) == key_size) {
            low = word % NEIGHBOURS;
            word -= low;
        }
        at += is_whole ? sizeof word : 1;
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return (unsigned)hash + low;
}

/* uthash allocates and clears its buckets whenever it starts to hash a table. The compiler would
 * turn malloc and memset into calloc, which bypasses glibc's fast path for small blocks. */
#define uthash_bzero explicit_bzero
#define HASH_FUNCTION(key, key_size, hash) ((hash) = table_hash(key, key_size))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct table_row {
    UT_hash_handle hh;
};

struct table {
    struct table_row *rows;
};

/* The first record is not hashed until a second is added. The table of requests is mostly empty or
 * has one record, and uthash would allocate and free its buckets for each such request. */
static inline bool table_is_unhashed(const struct table *table) {
    return table->rows && !table->rows->hh.tbl;
}

/* `key` must point into the record. Returns false when out of memory. */
bool table_add(struct table *table, void *record, const void *key, size_t key_size);
void table_remove(struct table *table, void *record);
size_t table_count(const struct table *table);

/* This is inline so that a key of a known size is hashed and compared in a few instructions. */
__attribute__((always_inline)) static inline void *table_find(const struct table *table,
                                                              const void *key, size_t key_size) {
    struct table_row *row = table->rows;
    if (table_is_unhashed(table))
        return row->hh.keylen == key_size && !memcmp(row->hh.key, key, key_size) ? row : NULL;
    HASH_FIND(hh, table->rows, key, key_size, row);
    return row;
}

static inline void *table_after(const void *record) {
    return record ? ((const struct table_row *)record)->hh.next : NULL;
}

/* Loops over the records, oldest first. The body may remove the current record, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are a type and a name. */
#define TABLE_EACH(type, record, table)                                                      \
    for (type *record = (void *)(table)->rows, *next_##record = table_after(record); record; \
         record = next_##record, next_##record = table_after(record))
/* NOLINTEND(bugprone-macro-parentheses) */
