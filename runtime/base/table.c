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

bool table_add(struct table *table, void *record, const void *key, size_t key_size) {
    struct table_row *row = record;
    HASH_ADD_KEYPTR(hh, table->rows, key, key_size, row);
    if (row->hh.tbl)
        grow_buckets(row->hh.tbl);
    return row->hh.tbl;
}

void table_remove(struct table *table, void *record) {
    struct table_row *row = record;
    HASH_DELETE(hh, table->rows, row);
}

size_t table_count(const struct table *table) { return HASH_COUNT(table->rows); }
