/* A format of the user's own, with named arrays in chunks. Its rows are their own numbers. */
#include "tests/support/harness.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 1000000, CHUNK_ROWS = 170001 };

static const int64_t ends[] = {5, 5, 300000, 300001, 900000, ROWS};
static atomic_int open_files, split_chunks;

struct state {
    bool is_even;
    int64_t next_row;
};

static bool recognise(const rchan_shard_file *file) {
    return !strcmp((char *)file->start, file->context);
}

static rchan_status open_file(rchan_shard_file *file) {
    open_files++;
    file->state = calloc(1, sizeof(struct state));
    return recognise(file) ? RCHAN_OK : rchan_fail("it does not count");
}

static void close_file(rchan_shard_file *file) {
    open_files--;
    free(file->state);
}

static rchan_status list(rchan_shard_file *file, rchan_name_taker *take, void *names) {
    (void)file;
    TRY(take("uneven", names));
    return take("even", names);
}

static rchan_status describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    struct state *state = file->state;
    *state = (struct state){!strcmp(name, "even")};
    *out = (rchan_stored_array){"int64", 1, {ROWS}, .encoded = true};
    if (state->is_even)
        out->chunk_rows = CHUNK_ROWS;
    else if (!strcmp(name, "uneven") || !strcmp(name, "short"))
        *out = (rchan_stored_array){"int64",
                                    1,
                                    {ROWS},
                                    .encoded = true,
                                    .chunk_ends = ends,
                                    .chunk_count = *name == 'u' ? 6 : 5};
    else
        return rchan_fail_with(RCHAN_NOT_FOUND, "no");
    return RCHAN_OK;
}

static bool starts_a_chunk(bool is_even, int64_t row) {
    for (size_t i = 0; !is_even && i < sizeof ends / sizeof *ends; i++)
        if (row == ends[i])
            return true;
    return is_even ? row % CHUNK_ROWS == 0 : !row;
}

static rchan_status read_rows(rchan_shard_file *file, rchan_range rows, void *to) {
    struct state *state = file->state;
    split_chunks += rows.first != state->next_row && !starts_a_chunk(state->is_even, rows.first);
    state->next_row = rows.end;
    for (int64_t row = rows.first; row < rows.end; row++)
        ((int64_t *)to)[row - rows.first] = row;
    return RCHAN_OK;
}

static const rchan_format counting = {"counting", ".count", recognise, open_file,
                                      close_file, list,     describe,  read_rows};

__attribute__((constructor)) static void register_format(void) {
    rchan_register_format(&counting, "COUNT");
}

static rchan_status open_source(rchan_source **out, const char *content, const char *dataset) {
    char path[256];
    snprintf(path, sizeof path, "%s/a.count", scratch_folder());
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(content, file) >= 0 && !fclose(file));
    return rchan_source_open_with(out, &(const char *){scratch_folder()}, 1,
                                  &(rchan_source_options){.dataset = dataset});
}

TEST_EACH(tiles_and_tasks_are_cut_between_chunks, variant, 12, _i) {
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    setenv("RCHAN_GPU_PLUGIN", TEST_GPU_PLUGIN, 1);
    OK(open_source(&source, "COUNT", "*even"));
    start(variant & 1 ? 2 : 0);
    rchan_load_options options = {variant & 2 ? RCHAN_DEVICE_GPU : RCHAN_DEVICE_CPU,
                                  variant / 4,
                                  .tiles_per_worker = 3,
                                  .threads = 3,
                                  .stats = true,
                                  .io = {.task_size = 100000, .bounce_buffer_size = 30000}};
    OK(rchan_load(&dataset, source, &options));
    const rchan_tile_report *tile = NULL;
    for (size_t i = 0; (tile = rchan_dataset_tile(dataset, i)); i++)
        ck_assert(starts_a_chunk(tile->first_row < ROWS, tile->first_row % ROWS));
    ck_assert_uint_ge(rchan_dataset_report(dataset)->tiles, 3);
    ck_assert(rchan_dataset_report(dataset)->stats.sum == (double)ROWS * (ROWS - 1));
    ck_assert(split_chunks == 0 && open_files == 0);
    static int64_t rows[ROWS];
    if (options.into == RCHAN_INTO_NONE)
        return;
    OK(rchan_dataset_read(dataset, (rchan_range){ROWS / 3, ROWS / 3 + ROWS}, rows));
    int wrong = 0;
    for (int i = 0; i < ROWS; i++)
        wrong += rows[i] != (ROWS / 3 + i) % ROWS;
    ck_assert_int_eq(wrong, 0);
}

TEST(its_rows_are_converted) {
    RCHAN_AUTO rchan_source *plain = NULL;
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    rchan_source_options options = {.dataset = "uneven",
                                    .conversions = &(rchan_conversion){"un*", "float32"},
                                    .conversion_count = 1};
    OK(open_source(&plain, "COUNT", "uneven"));
    OK(rchan_source_open_with(&source, &(const char *){scratch_folder()}, 1, &options));
    ck_assert_str_eq(rchan_source_layout(source)->dtype, "float32");
    start(0);
    OK(rchan_load(&dataset, source, &(rchan_load_options){RCHAN_DEVICE_CPU, .stats = true}));
    ck_assert(rchan_dataset_report(dataset)->stats.sum == (double)ROWS * (ROWS - 1) / 2);
    ck_assert(split_chunks == 0);
}

TEST(a_largest_tile_cuts_through_a_larger_chunk) {
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    OK(open_source(&source, "COUNT", "uneven"));
    start(0);
    OK(rchan_load(&dataset, source,
                  &(rchan_load_options){RCHAN_DEVICE_CPU, .largest_tile = 2000000, .stats = true}));
    const rchan_tile_report *tile = NULL;
    for (size_t i = 0; (tile = rchan_dataset_tile(dataset, i)); i++)
        ck_assert_uint_le(tile->bytes, 2000000);
    ck_assert(rchan_dataset_report(dataset)->stats.sum == (double)ROWS * (ROWS - 1) / 2);
}

TEST(a_format_s_failures_and_mistakes_name_the_file) {
    rchan_source *source = NULL;
    EXPECT(RCHAN_FAILED, open_source(&source, "other", "even"), "a.count: it does not count");
    EXPECT(RCHAN_INVALID, open_source(&source, "COUNT", NULL), "from even, uneven");
    EXPECT(RCHAN_NOT_FOUND, open_source(&source, "COUNT", "odd"), "no array 'odd'");
    EXPECT(RCHAN_IO, open_source(&source, "COUNT", "short"), "a.count[short]: its format gave");
    EXPECT(RCHAN_INVALID, rchan_register_format(&counting, NULL), "already");
    EXPECT(RCHAN_INVALID, rchan_register_format(&(rchan_format){"bare"}, NULL), "describe");
    ck_assert(!source && open_files == 0);
}
