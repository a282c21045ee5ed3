#include "runtime/base/table.h"

/* Keeps the table at most half full. uthash would let ten records share a bucket, and in a large
 * table each record that a search passes is a cache miss. If there is no memory for more buckets,
 * the table goes on with those that it has. */
static void grow_buckets(UT_hash_table *head) {
    int failed = 0;
    if (head->num_items > head->num_buckets / 2)
        HASH_EXPAND_BUCKETS(hh, head, failed);
    (void)failed;
}

static bool add_to_hash(struct table *table, struct table_row *row, const void *key,
                        size_t key_size) {
    HASH_ADD_KEYPTR(hh, table->rows, key, key_size, row);
    if (row->hh.tbl)
        grow_buckets(row->hh.tbl);
    return row->hh.tbl;
}

static void add_unhashed(struct table *table, struct table_row *row, const void *key,
                         size_t key_size) {
    row->hh = (UT_hash_handle){.key = key, .keylen = key_size};
    table->rows = row;
}

/* Hashes the table's only record. If there is no memory for that, the record stays as it was. */
static bool start_hashing(struct table *table) {
    struct table_row *row = table->rows;
    UT_hash_handle unhashed = row->hh;
    table->rows = NULL;
    if (add_to_hash(table, row, unhashed.key, unhashed.keylen))
        return true;
    add_unhashed(table, row, unhashed.key, unhashed.keylen);
    return false;
}

bool table_add(struct table *table, void *record, const void *key, size_t key_size) {
    if (!table->rows) {
        add_unhashed(table, record, key, key_size);
        return true;
    }
    if (table_is_unhashed(table) && !start_hashing(table))
        return false;
    return add_to_hash(table, record, key, key_size);
}

void table_remove(struct table *table, void *record) {
    struct table_row *row = record;
    if (table_is_unhashed(table))
        table->rows = NULL;
    else
        HASH_DELETE(hh, table->rows, row);
}

size_t table_count(const struct table *table) {
    return table_is_unhashed(table) ? 1 : HASH_COUNT(table->rows);
}
