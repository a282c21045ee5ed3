/* The loader's C API. tests/cli checks what it loads against NumPy. */
#include "tests/support/cluster.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ROWS = 1000, COLUMNS = 3, TILE_ROWS = 50, TILES = ROWS / TILE_ROWS };

static const char *folder;
static rchan_source *source;
static uint64_t expected[ROWS][COLUMNS];

static const char *in_folder(const char *name) {
    static char path[128];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

/* The expected rows come from one shard of the same array, read without the loader. */
static rchan_load_options prepare(int workers, int variant) {
    rchan_write_options write = {1, 2, (int64_t[]){ROWS, COLUMNS}, "uint64", 5};
    folder = scratch_folder();
    OK(rchan_write_shards(folder, &write));
    FILE *file = fopen(in_folder("shard_0000.npy"), "rb");
    ck_assert(file && !fseek(file, -(long)sizeof expected, SEEK_END) &&
              fread(expected, sizeof expected, 1, file));
    fclose(file);
    write.shards = 7;
    OK(rchan_write_shards(folder, &write));
    OK(rchan_source_open(&source, &(const char *){folder}, 1));
    setenv("RCHAN_GPU_PLUGIN", TEST_GPU_PLUGIN, 1);
    start(workers);
    return (rchan_load_options){.device = variant / 3 ? RCHAN_DEVICE_GPU : RCHAN_DEVICE_CPU,
                                .into = variant % 3,
                                .tile_rows = TILE_ROWS};
}

/* Runs for each destination, on the host and on the test GPU. */
#define LOAD_TEST(name) TEST_EACH(name, variant, 6, _i)

static void expect_rows(const rchan_dataset *dataset, const rchan_load_options *options,
                        rchan_range rows) {
    static uint64_t got[ROWS][COLUMNS];
    if (options->into == RCHAN_INTO_NONE) {
        EXPECT(RCHAN_INVALID, rchan_dataset_read(dataset, rows, got), "keeps no rows");
        return;
    }
    int64_t first = rows.first + (options->rows ? options->rows->first : 0);
    OK(rchan_dataset_read(dataset, rows, got));
    ck_assert(!memcmp(got, expected[first], (rows.end - rows.first) * sizeof *got));
}

static rchan_status describe(const rchan_tile *tile, const rchan_value *args, rchan_value **result,
                             void *context) {
    (void)context;
    uint64_t first = tile->device == RCHAN_DEVICE_CPU ? *(uint64_t *)tile->data : 0;
    return rchan_pack(result, args, tile->first_row, tile->layout.shape[0], first);
}

/* Fails, or kills its worker, on one tile. The arguments are that tile's index and a channel that
 * holds one token for each failure. */
static rchan_status go_wrong(const rchan_tile *tile, const rchan_value *args, rchan_value **result,
                             void *fatal) {
    (void)result;
    RCHAN_AUTO rchan_channel *tokens = NULL;
    size_t index = 0;
    TRY(rchan_unpack(args, &index, &tokens));
    if (tile->index != index || rchan_take_within(tokens, 0))
        return RCHAN_OK;
    return fatal ? (rchan_status)raise(SIGKILL) : rchan_fail("bad row");
}

__attribute__((constructor)) static void register_tile_functions(void) {
    rchan_register_tile_function("describe", describe, NULL);
    rchan_register_tile_function("fail", go_wrong, NULL);
    rchan_register_tile_function("die", go_wrong, "fatal");
}

static rchan_value *wrong_at(size_t tile, int times) {
    RCHAN_AUTO rchan_channel *tokens = channel_on(1, RCHAN_UNBOUNDED);
    rchan_value *args = NULL;
    while (times--)
        OK(rchan_put(tokens));
    OK(rchan_pack(&args, tile, tokens));
    return args;
}

LOAD_TEST(a_tile_function_s_values_come_back_by_tile) {
    rchan_load_options options = prepare(2, variant);
    RCHAN_AUTO rchan_value *args = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    OK(rchan_pack(&args, 77));
    options.function = "describe";
    options.args = args;
    options.rows = &(rchan_range){10, 120};
    rchan_fail("earlier");
    EXPECT(RCHAN_OK, rchan_load(&dataset, source, &options), "earlier");
    ck_assert_uint_eq(rchan_dataset_report(dataset)->tiles, 3);
    for (int i = 0; i < 3; i++) {
        int argument = 0;
        int first_row = 0;
        int rows = 0;
        uint64_t first = 0;
        OK(rchan_unpack(rchan_dataset_tile(dataset, i)->value, &argument, &first_row, &rows,
                        &first));
        ck_assert(argument == 77 && first_row == 10 + 50 * i && rows == (i < 2 ? 50 : 10));
        ck_assert(options.device == RCHAN_DEVICE_GPU || first == expected[first_row][0]);
    }
    ck_assert_ptr_null(rchan_dataset_tile(dataset, 3));
    expect_rows(dataset, &options, (rchan_range){45, 107});
}

/* A caller that also reads tiles may finish the load before a worker has started its call. That
 * worker owns the call's future until it has run the call. */
static void await_late_calls(void) {
    for (double end = now_ms() + PATIENCE_MS; owned_by(2) + owned_by(3) && now_ms() < end;)
        continue;
}

LOAD_TEST(rows_are_a_copy_and_the_last_release_frees_them) {
    rchan_load_options options = prepare(2, variant);
    rchan_dataset *dataset = NULL;
    OK(rchan_load(&dataset, source, &options));
    OK(rchan_write_shards(folder, &(rchan_write_options){1, 1, (int64_t[]){1}, NULL, 0}));
    expect_rows(dataset, &options, (rchan_range){0, ROWS});
    if (options.into == RCHAN_INTO_ARRAY && options.device == RCHAN_DEVICE_CPU)
        ck_assert(!memcmp(rchan_dataset_report(dataset)->data, expected, sizeof expected));
    if (options.into == RCHAN_INTO_ARRAY)
        await_late_calls();
    ck_assert_uint_eq(owned_by(2) + owned_by(3), options.into == RCHAN_INTO_TILES ? TILES : 0);
    rchan_release(dataset);
    ck_assert_uint_eq(owned_by(1) + owned_by(2) + owned_by(3), 0);
}

static uint32_t checksum_of(rchan_load_options options) {
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    options.checksum = true;
    OK(rchan_load(&dataset, source, &options));
    return rchan_dataset_report(dataset)->crc32;
}

LOAD_TEST(a_dead_worker_s_tiles_are_read_again) {
    rchan_load_options options = prepare(3, variant);
    uint32_t crc32 = checksum_of(options);
    RCHAN_AUTO rchan_value *args = wrong_at(TILES - 1, 2);
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    options.function = "die";
    options.args = args;
    options.checksum = true;
    OK(rchan_load(&dataset, source, &options));
    const rchan_load_report *report = rchan_dataset_report(dataset);
    ck_assert(report->crc32 == crc32 && report->workers == 3 && rchan_workers(NULL, 0) == 1);
    ck_assert(options.into == RCHAN_INTO_TILES ? report->retried_tiles >= 1
                                               : report->retried_tiles == 1);
    expect_rows(dataset, &options, (rchan_range){0, ROWS});
}

static rchan_status kill_last_reader(const rchan_tile_report *tile, size_t done, size_t bytes,
                                     void *killed) {
    if (done == bytes && !*(int *)killed)
        kill_worker(*(int *)killed = tile->worker);
    return RCHAN_OK;
}

TEST(tiles_lost_before_their_checksum_are_read_again) {
    rchan_load_options options = prepare(2, 0);
    uint32_t crc32 = checksum_of(options);
    int killed = 0;
    options.progress = kill_last_reader;
    options.progress_context = &killed;
    ck_assert_uint_eq(checksum_of(options), crc32);
    ck_assert_int_gt(killed, 1);
}

TEST(tiles_lost_before_the_last_result_is_handled_are_read_again) {
    rchan_load_options options = prepare(2, 0);
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    int killed = 0;
    options.progress = kill_last_reader;
    options.progress_context = &killed;
    OK(rchan_load(&dataset, source, &options));
    ck_assert_int_gt(killed, 1);
    expect_rows(dataset, &options, (rchan_range){0, ROWS});
}

LOAD_TEST(a_tile_that_kills_its_workers_is_reported) {
    rchan_load_options options = prepare(4, variant);
    RCHAN_AUTO rchan_value *args = wrong_at(13, 99);
    rchan_dataset *dataset = NULL;
    options.function = "die";
    options.args = args;
    EXPECT(RCHAN_FAILED, rchan_load(&dataset, source, &options), "after 3 unfinished leases: 13");
    EXPECT(RCHAN_DIED, rchan_load(&dataset, source, &options), "no worker is left");
    ck_assert_ptr_null(dataset);
}

LOAD_TEST(a_failing_tile_function_ends_the_load_and_leaves_nothing) {
    rchan_load_options options = prepare(2, variant);
    rchan_value *args = wrong_at(7, 1);
    rchan_dataset *dataset = NULL;
    options.function = "fail";
    options.args = args;
    options.out = in_folder("_out.npy");
    EXPECT(RCHAN_FAILED, rchan_load(&dataset, source, &options), "fail failed on tile 7");
    ck_assert(strstr(rchan_error(), "bad row") && access(options.out, F_OK));
    rchan_release(args);
    ck_assert_uint_eq(owned_by(1) + owned_by(2) + owned_by(3), 0);
}

/* This function runs after the first tile, while the only worker has the first shard open. */
static rchan_status shrink(const rchan_tile *tile, const rchan_value *args, rchan_value **result,
                           void *context) {
    (void)tile, (void)result, (void)context;
    RCHAN_AUTO const char *path = NULL;
    TRY(rchan_unpack(args, &path));
    return truncate(path, 4200) ? rchan_fail("cannot truncate") : RCHAN_OK;
}

__attribute__((constructor)) static void register_shrink(void) {
    rchan_register_tile_function("shrink", shrink, NULL);
}

TEST_EACH(a_shard_that_shrinks_is_an_error, variant, 12, _i) {
    rchan_load_options options = prepare(1, variant % 6);
    RCHAN_AUTO rchan_value *path = NULL;
    const char *name = variant / 6 ? "shard_0000.npy" : "shard_0006.npy"; /* open, or not yet */
    OK(rchan_pack(&path, in_folder(name)));
    options.function = "shrink";
    options.args = path;
    EXPECT(RCHAN_IO, rchan_load(&(rchan_dataset *){NULL}, source, &options), name);
    ck_assert_ptr_nonnull(strstr(rchan_error(), "shrank"));
}

static rchan_status give_up(const rchan_tile_report *tile, size_t done, size_t bytes,
                            void *context) {
    (void)context;
    ck_assert(done == tile->bytes && bytes == sizeof expected);
    return rchan_fail_with(RCHAN_TIMEOUT, "enough");
}

TEST(progress_can_end_a_load_and_bad_options_start_none) {
    rchan_load_options options = prepare(0, 0);
    rchan_dataset *dataset = NULL;
    options.progress = give_up;
    EXPECT(RCHAN_TIMEOUT, rchan_load(&dataset, source, &options), "enough");
    EXPECT(RCHAN_NOT_FOUND, rchan_load(&dataset, source, &(rchan_load_options){.function = "x"}),
           "no tile function \"x\"");
    EXPECT(RCHAN_INVALID,
           rchan_load(&dataset, source, &(rchan_load_options){.rows = &(rchan_range){5, 1001}}),
           "0:1000");
    EXPECT(RCHAN_INVALID, rchan_load(&dataset, NULL, NULL), "source");
    EXPECT(RCHAN_INVALID, rchan_register_tile_function("die", go_wrong, NULL), "already");
}

REMOTE(refuse_writes) {
    signal(SIGXFSZ, SIG_IGN);
    return setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, 1}) ? rchan_fail("no limit") : RCHAN_OK;
}

/* A worker that went on would write to whichever file next got the output's descriptor. */
TEST(a_failed_output_leaves_no_worker_writing) {
    rchan_load_options options = prepare(2, 0);
    options.tile_rows = 1;
    options.out = in_folder("_out.npy");
    OK(rchan_everywhere_with("refuse_writes", NULL, &(rchan_everywhere_options){(int[]){2, 3}, 2}));
    EXPECT(RCHAN_IO, rchan_load(&(rchan_dataset *){NULL}, source, &options), "cannot write");
    ck_assert_uint_eq(owned_by(2) + owned_by(3), 0); /* a queued digest would hold its tile */
}

static void die(int signal_number) { _exit(signal_number); }

REMOTE(die_on_writing) {
    if (rchan_myid() == 1)
        return RCHAN_OK;
    signal(SIGXFSZ, die);
    return setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, 1}) ? rchan_fail("no limit") : RCHAN_OK;
}

TEST(a_tile_that_kills_whoever_writes_it_out_is_reported) {
    rchan_load_options options = prepare(0, 0);
    options.out = in_folder("_out.npy");
    OK(rchan_addprocs(1, &(rchan_launch){.replace_dead = true}));
    OK(rchan_everywhere_with("die_on_writing", NULL, &(rchan_everywhere_options){.replay = true}));
    EXPECT(RCHAN_FAILED, rchan_load(&(rchan_dataset *){NULL}, source, &options),
           "every worker that sums tile 0 or writes it out dies");
}

TEST(a_load_goes_on_with_a_replacement) {
    rchan_load_options options = prepare(0, 0);
    OK(rchan_addprocs(1, &(rchan_launch){.replace_dead = true}));
    RCHAN_AUTO rchan_value *args = wrong_at(9, 2);
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    options.function = "die";
    options.args = args;
    OK(rchan_load(&dataset, source, &options));
    expect_rows(dataset, &options, (rchan_range){0, ROWS});
    ck_assert_int_eq(rchan_dataset_tile(dataset, 0)->worker, 4);
}
