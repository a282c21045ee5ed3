/* The hash table, as it passes between no record, one unhashed record and several. */
#include "runtime/base/table.h"
#include "tests/support/harness.h"

struct record {
    struct table_row row;
    int64_t key;
};

/* When this is not negative, it counts down to the one allocation that fails. */
static int allocations_left = -1;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size) {
    return allocations_left >= 0 && !allocations_left-- ? NULL : __real_malloc(size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool add(struct table *table, struct record *record) {
    return table_add(table, record, &record->key, sizeof record->key);
}

/* Checks that the table has just `count` records from `first` on, in that order. */
static void expect_records(const struct table *table, const struct record *first, size_t count) {
    const struct record *expected = first;
    TABLE_EACH (struct record, record, table) {
        ck_assert_ptr_eq(record, expected++);
        ck_assert_ptr_eq(table_find(table, &record->key, sizeof record->key), record);
        ck_assert_ptr_null(table_find(table, &record->key, sizeof(int32_t)));
    }
    ck_assert_ptr_eq(expected, first + count);
    ck_assert_uint_eq(table_count(table), count);
    ck_assert_ptr_null(table_find(table, &(int64_t){-1}, sizeof(int64_t)));
}

TEST(records_are_found_in_order_as_a_table_fills_and_empties) {
    enum { MOST = 40 };
    struct table table = {0};
    struct record records[MOST];
    for (int count = 1; count <= MOST; count++) {
        for (int i = 0; i < count; i++) {
            records[i].key = i;
            ck_assert(add(&table, &records[i]));
            expect_records(&table, records, i + 1);
        }
        for (int i = 0; i < count; i++) {
            table_remove(&table, &records[i]);
            expect_records(&table, records + i + 1, count - i - 1);
        }
    }
}

/* uthash makes two allocations when it starts to hash a table. */
TEST_EACH(the_first_record_stays_if_there_is_no_memory_for_a_second, failing, 2, _i) {
    struct table table = {0};
    struct record records[] = {{.key = 7}, {.key = 8}};
    allocations_left = failing;
    bool has_first = add(&table, &records[0]);
    bool has_second = add(&table, &records[1]);
    allocations_left = -1;
    ck_assert(has_first && !has_second);
    expect_records(&table, records, 1);
    ck_assert(add(&table, &records[1]));
    expect_records(&table, records, 2);
    TABLE_EACH (struct record, record, &table)
        table_remove(&table, record);
}
