/* Tables: the rows that they give, and how much they open and decode for them. */
#include "tests/support/counted_rows.h"

#include <sys/wait.h>
#include <unistd.h>

static void expect_read(const rchan_table *table, int64_t first, int64_t end) {
    struct counted_rows rows = counted_rows_new(end - first + 1);
    OK(rchan_table_read(table, (rchan_range){first, end}, rows.buffers));
    counted_rows_expect(rows, NULL, first, end - first);
}

/* Takes rows that are scattered over the table, and may repeat. */
static void expect_take(const rchan_table *table, size_t count, int64_t seed) {
    int64_t *listed = calloc(count, sizeof *listed);
    struct counted_rows rows = counted_rows_new(count);
    for (size_t i = 0; i < count; i++)
        listed[i] = (seed + (int64_t)i) * 7919 % rchan_table_array_layout(table, 0)->shape[0];
    OK(rchan_table_take(table, listed, count, rows.buffers));
    counted_rows_expect(rows, listed, 0, count);
    free(listed);
}

TEST(short_reads_decode_each_chunk_once) {
    RCHAN_AUTO rchan_table *table = counted_table(3, 100, 30);
    for (int64_t row = 299; row >= 0; row--)
        expect_read(table, row, row + 1);
    expect_take(table, 1000, 0);
    expect_read(table, 95, 105);
    expect_read(table, 300, 300);
    ck_assert_int_eq(rows_decoded, 600);
    ck_assert_int_eq(files_opened, 6);
}

TEST(a_long_read_decodes_each_chunk_once_and_keeps_none) {
    setenv("RCHAN_READ_THREADS", "6", 1);
    rchan_table *table = counted_table(40, 20000, 7001);
    expect_read(table, 0, 799990);
    ck_assert_int_eq(rows_decoded, 2L * 799990);
    ck_assert_int_le(files_open_now, 8);
    rows_decoded = 0;
    expect_take(table, 5000, 1);
    ck_assert_int_eq(rows_decoded, 2L * 800000);
    rchan_release(table);
    ck_assert_int_eq(files_open_now, 0);
}

TEST(a_chunk_too_large_for_the_cache_is_read_on_from_the_last_row) {
    RCHAN_AUTO rchan_table *table = counted_table(1, 1L << 30, 1L << 30);
    for (int64_t row = 0; row < 1000; row += 10)
        expect_read(table, row, row + 10);
    ck_assert_int_eq(rows_decoded, 2000);
    expect_take(table, 100, 1);
    ck_assert_int_eq(rows_decoded, 2L * (100 * 7919 + 1));
}

TEST(the_least_recently_used_chunk_is_evicted) {
    const int64_t chunk = 1 << 21; /* 48 MiB of both arrays, so the cache has room for two */
    RCHAN_AUTO rchan_table *table = counted_table(1, 3 * chunk, chunk);
    for (const char *order = "01020"; *order; order++)
        expect_read(table, (*order - '0') * chunk, (*order - '0') * chunk + 1);
    ck_assert_int_eq(rows_decoded, 6 * chunk);
    expect_read(table, chunk, chunk + 1);
    ck_assert_int_gt(rows_decoded, 6 * chunk);
}

static void read_and_take(int thread, void *table) {
    for (int64_t i = 0; i < 50; i++) {
        expect_take(table, 20, i * thread);
        expect_read(table, i * 190 + thread, i * 190 + 100);
    }
}

TEST(threads_share_the_decoded_chunks) {
    RCHAN_AUTO rchan_table *table = counted_table(10, 1000, 500);
    in_threads(8, read_and_take, table);
    ck_assert_int_eq(rows_decoded, 20000);
}

TEST(a_forked_child_opens_its_own_files) {
    RCHAN_AUTO rchan_table *table = counted_table(1, 100, 10);
    int status = 0;
    expect_read(table, 0, 10);
    pid_t child = fork();
    if (!child) {
        expect_read(table, 10, 20);
        _exit(files_opened != 4 || files_open_now != 2);
    }
    ck_assert(waitpid(child, &status, 0) == child && !status);
}

static bool always(void *unused) { return !unused; }

TEST(an_interrupt_ends_a_long_read) {
    setenv("RCHAN_READ_THREADS", "1", 1);
    RCHAN_AUTO rchan_table *table = counted_table(1, 200000, 1000);
    rchan_set_interrupt(always, NULL);
    for (double end = now_ms() + PATIENCE_MS; !rchan_check_interrupt(); usleep(1000))
        ck_assert(now_ms() < end);
    struct counted_rows rows = counted_rows_new(200000);
    EXPECT(RCHAN_CANCELLED, rchan_table_read(table, (rchan_range){0, 200000}, rows.buffers), "");
    ck_assert_int_lt(rows_decoded, 400000);
    counted_rows_expect(rows, NULL, 0, 1000);
}

TEST(a_chunk_that_fails_is_not_kept) {
    int64_t a = 0;
    int64_t b[2];
    counted_write(0, 10, 5, 0);
    counted_write(1, 10, 5, -1);
    RCHAN_AUTO rchan_table *table = counted_open_table();
    for (int i = 0; i < 2; i++)
        EXPECT(RCHAN_IO, rchan_table_take(table, &(int64_t){12}, 1, (void *[]){&a, b}),
               "1.counted[a]: it is damaged");
    expect_read(table, 3, 8);
}

TEST(a_table_is_unpacked_and_selected_from_without_its_files) {
    RCHAN_AUTO rchan_table *table = counted_table(3, 100, 30);
    RCHAN_AUTO rchan_value *packed = NULL;
    RCHAN_AUTO rchan_table *copy = NULL;
    RCHAN_AUTO rchan_table *joined = NULL;
    OK(rchan_table_pack(&packed, table));
    OK(rchan_table_unpack(&copy, packed));
    OK(rchan_table_select(&joined, (const rchan_table *[]){copy, table}, (size_t[]){0, 1},
                          (const char *[]){"x", "y"}, 2));
    ck_assert_int_eq(files_opened, 0);
    ck_assert_uint_eq(rchan_table_arrays(joined), 2);
    ck_assert_str_eq(rchan_table_array_name(joined, 1), "y");
    ck_assert_uint_eq(rchan_table_array_layout(joined, 1)->bytes, 4800);
    ck_assert(!rchan_table_array_name(joined, 2) && !rchan_table_array_layout(joined, 2));
    expect_read(joined, 1, 299);
}

TEST(mistakes_are_refused) {
    RCHAN_AUTO rchan_table *table = counted_table(1, 10, 5);
    RCHAN_AUTO rchan_table *longer = counted_table(2, 10, 5);
    RCHAN_AUTO rchan_value *text = NULL;
    rchan_table *out = NULL;
    const rchan_table *both[] = {table, longer};
    int64_t room[2];
    void *buffers[] = {room, room};
    EXPECT(RCHAN_INVALID, rchan_table_read(table, (rchan_range){9, 11}, buffers), "table's 10");
    EXPECT(RCHAN_INVALID, rchan_table_read(table, (rchan_range){2, 1}, buffers), "not a range");
    EXPECT(RCHAN_INVALID, rchan_table_take(table, &(int64_t){-1}, 1, buffers), "row -1");
    EXPECT(RCHAN_INVALID, rchan_table_read(table, (rchan_range){0, 1}, (void *[]){room, NULL}),
           "'b' is NULL");
    EXPECT(RCHAN_INVALID, rchan_table_new(&out, (const rchan_source *[]){NULL}, NULL, 1), "NULL");
    EXPECT(RCHAN_INVALID, rchan_table_select(&out, both, (size_t[]){2}, (const char *[]){"x"}, 1),
           "no array");
    EXPECT(RCHAN_INVALID,
           rchan_table_select(&out, both, (size_t[]){0, 0}, (const char *[]){"x", "x"}, 2),
           "named 'x'");
    EXPECT(RCHAN_TYPE,
           rchan_table_select(&out, both, (size_t[]){0, 0}, (const char *[]){"x", "y"}, 2),
           "'x' has 10 rows, but 'y' has 20");
    OK(rchan_pack(&text, "text"));
    EXPECT(RCHAN_TYPE, rchan_table_unpack(&out, text), "not a packed table");
    ck_assert(!out);
}
