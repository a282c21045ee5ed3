/* Epochs of batches: who gets which rows, in what order, and what is left afterwards. */
#include "tests/support/cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SHARDS = 3, WIDTH = 5 };

static void shard_path(char path[static 512], const char *name, int shard) {
    snprintf(path, 512, "%s/%s-%d.bin", scratch_folder(), name, shard);
}

/* Writes and opens raw shards in which each element is its row's number. */
static rchan_source *open_numbers(const char *name, int64_t rows, int64_t width) {
    char path[512];
    for (int shard = 0; shard < SHARDS; shard++) {
        shard_path(path, name, shard);
        FILE *file = fopen(path, "wb");
        ck_assert(file);
        for (int64_t row = rows * shard / SHARDS; row < rows * (shard + 1) / SHARDS; row++)
            for (int i = 0; i < width; i++)
                fwrite(&row, sizeof row, 1, file);
        ck_assert(!fclose(file));
    }
    rchan_source *source = NULL;
    snprintf(path, sizeof path, "%s/%s-*.bin", scratch_folder(), name);
    OK(rchan_source_open_with(
        &source, &(const char *){path}, 1,
        &(rchan_source_options){.dtype = "int64", .row_ndim = width > 1, .row_shape = &width}));
    return source;
}

/* Makes a table of ids and, if it has two arrays, of wider rows too. */
static rchan_table *open_table(int64_t rows, size_t arrays) {
    RCHAN_AUTO const rchan_source *ids = open_numbers("id", rows, 1);
    RCHAN_AUTO const rchan_source *wide = open_numbers("wide", rows, WIDTH);
    rchan_table *table = NULL;
    OK(rchan_table_new(&table, (const rchan_source *[]){ids, wide}, (const char *[]){"id", "wide"},
                       arrays));
    return table;
}

enum { MOST_ROWS = 20000 };

struct epoch {
    int64_t rows, batches;
    int64_t ids[MOST_ROWS], sizes[MOST_ROWS];
    rchan_status status;
};

/* Checks that the arrays of each batch have the same rows. The caller frees the result. */
static struct epoch *run_epoch(const rchan_table *table, rchan_batches_options options) {
    struct epoch *epoch = calloc(1, sizeof *epoch);
    RCHAN_AUTO rchan_batches *batches = NULL;
    int wrong = 0;
    options.device = RCHAN_DEVICE_CPU;
    OK(rchan_batches_new(&batches, table, &options));
    for (const rchan_tensor *batch[2] = {0};
         !(epoch->status = rchan_batches_next(batches, batch));) {
        const int64_t *ids = batch[0]->data;
        int64_t rows = batch[0]->layout.shape[0];
        for (int64_t i = 0; batch[1] && i < rows * WIDTH; i++)
            wrong += ((const int64_t *)batch[1]->data)[i] != ids[i / WIDTH];
        memcpy(epoch->ids + epoch->rows, ids, rows * sizeof *ids);
        epoch->rows += rows;
        epoch->sizes[epoch->batches++] = rows;
        rchan_release(batch[0]);
        rchan_release(batch[1]);
    }
    ck_assert_int_eq(wrong, 0);
    return epoch;
}

static void expect_each_row_once(const rchan_table *table, int64_t rows,
                                 rchan_batches_options options) {
    int64_t step = options.size * options.world;
    int64_t batches = options.drop_last ? rows / step : (rows + step - 1) / step;
    char *seen = calloc(rows, 1);
    int64_t distinct = 0;
    int wrong = 0;
    for (options.rank = 0; options.rank < options.world; options.rank++) {
        struct epoch *epoch = run_epoch(table, options);
        ck_assert(epoch->status == RCHAN_CLOSED && epoch->batches == batches);
        for (int64_t i = 0; i < batches; i++) {
            bool may_be_short = !options.drop_last && i >= batches - 2;
            wrong += epoch->sizes[i] > options.size ||
                     epoch->sizes[i] < (may_be_short ? 1 : options.size);
        }
        for (int64_t i = 0; i < epoch->rows; i++) {
            wrong += seen[epoch->ids[i]]++ ||
                     (!options.shuffle && !options.drop_last && epoch->ids[i] != distinct);
            distinct++;
        }
        free(epoch);
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(distinct, options.drop_last ? batches * step : rows);
    free(seen);
}

TEST_EACH(an_epoch_gives_each_row_once_over_all_ranks, variant, 4, _i) {
    start(0);
    static const int64_t lengths[] = {3, 25, 97};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        RCHAN_AUTO rchan_table *table = open_table(lengths[i], 1 + i % 2);
        rchan_batches_options options = {.shuffle = variant & 1, .drop_last = variant & 2};
        for (options.world = 1; options.world <= 3; options.world++)
            for (options.size = 2; options.size < 200; options.size *= 4)
                for (options.window = 1; options.window < 200; options.window *= 11)
                    expect_each_row_once(table, lengths[i], options);
    }
}

TEST(too_few_rows_is_an_error_on_every_rank) {
    RCHAN_AUTO rchan_table *table = open_table(5, 1);
    rchan_batches_plan plan;
    for (int rank = 0; rank < 2; rank++)
        EXPECT(RCHAN_INVALID,
               rchan_batches_check(&plan, table, &(rchan_batches_options){1, .rank = rank, 2}),
               "5 rows are too few to give each of 2 ranks 3 batches");
    EXPECT(RCHAN_INVALID,
           rchan_batches_check(&plan, table, &(rchan_batches_options){8, .world = 6}),
           "each of 6 ranks 1 batch;");
    EXPECT(RCHAN_INVALID, rchan_batches_check(&plan, table, NULL), "size is 1 or more");
    EXPECT(RCHAN_INVALID, rchan_batches_check(&plan, table, &(rchan_batches_options){2, .rank = 1}),
           "rank is from 0 to 0");
    EXPECT(RCHAN_INVALID,
           rchan_batches_check(&plan, table, &(rchan_batches_options){2, .start = 4}),
           "start is from 0 to 3");
}

TEST_EACH(neither_threads_nor_the_start_change_the_order, arrays, 2, _i + 1) {
    start(0);
    RCHAN_AUTO rchan_table *table = open_table(MOST_ROWS, arrays);
    rchan_batches_options options = {70, true, .rank = 1, .world = 2, .window = 900, .threads = 1};
    struct epoch *whole = run_epoch(table, options);
    ck_assert_int_eq(whole->batches, 143);
    for (options.start = 0; options.start <= whole->batches; options.start += 13) {
        options.threads = 1 + (int)options.start % 7;
        struct epoch *rest = run_epoch(table, options);
        ck_assert_int_eq(rest->batches, whole->batches - options.start);
        ck_assert(!memcmp(rest->ids, whole->ids + whole->rows - rest->rows,
                          rest->rows * sizeof *rest->ids));
        free(rest);
    }
    free(whole);
}

TEST(a_damaged_shard_ends_the_epoch_after_the_batches_before_it) {
    start(0);
    RCHAN_AUTO rchan_table *table = open_table(9000, 2);
    char path[512];
    shard_path(path, "wide", 1);
    ck_assert(!truncate(path, 8));
    rchan_batches_options options = {100, .window = 640, .threads = 4};
    struct epoch *before = run_epoch(table, options);
    EXPECT(RCHAN_IO, before->status, "wide-1.bin has changed");
    ck_assert_int_eq(before->rows, 3000);
    options.start = 60;
    struct epoch *after = run_epoch(table, options);
    ck_assert(after->status == RCHAN_CLOSED && after->ids[0] == 6000 && after->rows == 3000);
    free(before);
    free(after);
}

TEST(an_epoch_that_is_left_early_leaves_only_the_batch_that_is_held) {
    start(0);
    rchan_table *table = open_table(MOST_ROWS, 1);
    int descriptors = entries_in(1, "/proc/self/fd");
    RCHAN_AUTO const rchan_tensor *held = NULL;
    rchan_batches_options options = {8, .window = 500, .device = RCHAN_DEVICE_CPU, .threads = 3};
    for (int taken = 0; taken < 2000; taken = 3 * taken + 1) {
        RCHAN_AUTO rchan_batches *batches = NULL;
        OK(rchan_batches_new(&batches, table, &options));
        for (int i = 0; i < taken; i++) {
            RCHAN_AUTO const rchan_tensor *batch = NULL;
            OK(rchan_batches_next(batches, !held && i == 1 ? &held : &batch));
        }
    }
    ck_assert_int_eq(entries_in(1, "/proc/self/fd"), descriptors);
    ck_assert_uint_eq(owned_by(1), 0);
    rchan_release(table);
    ck_assert_str_eq(held->name, "id");
    ck_assert(!memcmp(held->data, (int64_t[]){8, 9, 10, 11, 12, 13, 14, 15}, held->layout.bytes));
}
