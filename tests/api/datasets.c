/* Using what was loaded: functions on tiles, DLPack, and the memory's return. */
#include "loaders/devices/gpu_driver.h"
#include "tests/support/cluster.h"

#include <dlfcn.h>
#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 1000, TILE_ROWS = 300, TILE_BYTES = TILE_ROWS * 6 * 4 };

static DLManagedTensor *kept;

static void *gpu_function(const char *name) {
    return dlsym(dlopen(TEST_GPU_PLUGIN, RTLD_NOW), name);
}

static uint32_t *on_host(void *data, bool is_on_gpu) {
    uint32_t *(*content_of)(const void *) = NULL;
    *(void **)&content_of = gpu_function("test_gpu_content");
    return is_on_gpu ? content_of(data) : data;
}

/* Adds the argument to the tile's first number, and returns the sum. */
static rchan_status bump(const rchan_tile *tile, const rchan_value *args, rchan_value **result,
                         void *context) {
    (void)context;
    uint32_t step = 0;
    TRY(rchan_unpack(args, &step));
    return rchan_pack(result, *on_host(tile->data, tile->device == RCHAN_DEVICE_GPU) += step);
}

static rchan_status keep_first(const rchan_tile *tile, const rchan_value *args,
                               rchan_value **result, void *context) {
    (void)args, (void)result, (void)context;
    return tile->index ? RCHAN_OK : rchan_tile_export(&kept, tile);
}

__attribute__((constructor)) static void register_tile_functions(void) {
    rchan_register_tile_function("bump", bump, NULL);
    rchan_register_tile_function("keep_first", keep_first, NULL);
}

/* The result depends on the order of the two arguments. */
REMOTE(mix) {
    uint64_t left = 0;
    uint64_t right = 0;
    TRY(rchan_unpack(args, &left, &right));
    return rchan_pack(result, 3 * left + right);
}

REMOTE(gpu_bytes) {
    size_t (*allocated)(void) = NULL;
    *(void **)&allocated = gpu_function("test_gpu_allocated");
    return rchan_pack(result, allocated());
}

REMOTE(drop_tensor) {
    if (kept)
        kept->deleter(kept);
    return RCHAN_OK;
}

static rchan_status load(rchan_dataset **out, const char *dtype, rchan_load_options options) {
    RCHAN_AUTO rchan_source *source = NULL;
    OK(rchan_write_shards(scratch_folder(),
                          &(rchan_write_options){3, 3, (int64_t[]){ROWS, 2, 3}, dtype}));
    OK(rchan_source_open(&source, &(const char *){scratch_folder()}, 1));
    options.tile_rows = TILE_ROWS;
    return rchan_load(out, source, &options);
}

static rchan_load_options prepare(int workers, int variant) {
    setenv("RCHAN_GPU_PLUGIN", TEST_GPU_PLUGIN, 1);
    start(workers);
    return (rchan_load_options){variant & 1 ? RCHAN_DEVICE_GPU : RCHAN_DEVICE_CPU, variant / 2};
}

static size_t gpu_bytes_of_workers(void) {
    size_t bytes[2] = {0};
    OK(rchan_gc_settle(PATIENCE_MS));
    OK(rchan_remotecall_fetch(&bytes[0], 2, "gpu_bytes"));
    OK(rchan_remotecall_fetch(&bytes[1], 3, "gpu_bytes"));
    return bytes[0] + bytes[1];
}

TEST_EACH(functions_change_tiles_where_they_live_and_are_reduced_in_order, variant, 4, _i) {
    static uint32_t before[ROWS][6];
    static uint32_t after[ROWS][6];
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    RCHAN_AUTO rchan_value *step = NULL;
    RCHAN_AUTO rchan_value *each = NULL;
    RCHAN_AUTO rchan_value *total = NULL;
    OK(load(&dataset, "uint32", prepare(2, variant)));
    OK(rchan_dataset_read(dataset, (rchan_range){0, ROWS}, before));
    OK(rchan_pack(&step, 5));
    OK(rchan_dataset_map(&each, dataset, "bump", step));
    OK(rchan_dataset_reduce(&total, dataset, "bump", step, "mix"));
    uint64_t expected = 0;
    uint64_t got = 0;
    ck_assert_uint_eq(rchan_value_length(each), 4);
    for (size_t row = 0; row < ROWS; row += TILE_ROWS) {
        OK(rchan_value_at(each, row / TILE_ROWS, &got));
        ck_assert_uint_eq(got, before[row][0] + 5);
        expected = 3 * expected + (before[row][0] += 10);
    }
    OK(rchan_unpack(total, &got));
    OK(rchan_dataset_read(dataset, (rchan_range){0, ROWS}, after));
    ck_assert(got == expected && !memcmp(before, after, sizeof after));
    rchan_value *none = NULL;
    EXPECT(RCHAN_FAILED, rchan_dataset_map(&none, dataset, "bump", NULL), "bump failed on tile 0");
    EXPECT(RCHAN_NOT_FOUND, rchan_dataset_map(&none, dataset, "nonesuch", NULL), "nonesuch");
    EXPECT(RCHAN_NOT_FOUND, rchan_dataset_reduce(&none, dataset, "bump", step, "nonesuch"),
           "nonesuch");
    ck_assert_ptr_null(none);
}

TEST(tiles_that_died_with_their_worker_are_an_error) {
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    OK(load(&dataset, "uint32", prepare(2, 0)));
    kill_worker(rchan_dataset_tile(dataset, 0)->worker);
    EXPECT(RCHAN_DIED, rchan_dataset_map(&(rchan_value *){NULL}, dataset, "keep_first", NULL),
           "loaded again");
}

TEST(memory_returns_with_its_last_holder) {
    rchan_dataset *dataset = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    OK(load(&dataset, "uint32", prepare(2, 1)));
    OK(rchan_dataset_map(&results, dataset, "keep_first", NULL));
    ck_assert_uint_eq(gpu_bytes_of_workers(), rchan_dataset_report(dataset)->layout.bytes);
    rchan_release(dataset);
    ck_assert_uint_eq(gpu_bytes_of_workers(), TILE_BYTES);
    OK(rchan_everywhere("drop_tensor"));
    ck_assert_uint_eq(gpu_bytes_of_workers(), 0);
}

TEST_EACH(a_tensor_outlives_its_dataset, variant, 4, _i) {
    static uint32_t rows[ROWS][6];
    rchan_dataset *dataset = NULL;
    rchan_load_options options = prepare(0, variant);
    bool is_array = options.into == RCHAN_INTO_ARRAY;
    options.function = is_array ? NULL : "keep_first";
    OK(load(&dataset, "uint32", options));
    OK(rchan_dataset_read(dataset, (rchan_range){0, ROWS}, rows));
    EXPECT(is_array ? RCHAN_OK : RCHAN_INVALID, rchan_dataset_export(&kept, dataset), "");
    rchan_release(dataset);
    OK(rchan_gc_settle(PATIENCE_MS));
    const DLTensor *tensor = &kept->dl_tensor;
    ck_assert_int_eq(tensor->device.device_type, variant & 1 ? kDLCUDA : kDLCPU);
    ck_assert(tensor->dtype.code == kDLUInt && tensor->dtype.bits == 32 &&
              tensor->dtype.lanes == 1);
    ck_assert(tensor->ndim == 3 && tensor->shape[0] == (is_array ? ROWS : TILE_ROWS));
    ck_assert(!memcmp(tensor->strides, (int64_t[]){6, 3, 1}, 3 * sizeof(int64_t)));
    ck_assert(!memcmp(on_host(tensor->data, variant & 1), rows, tensor->shape[0] * sizeof *rows));
    kept->deleter(kept);
}

TEST(the_caller_s_choice_of_gpu_stands) {
    uint32_t row[6];
    rchan_dataset *dataset = NULL;
    RCHAN_AUTO rchan_value *step = NULL;
    RCHAN_AUTO rchan_value *each = NULL;
    RCHAN_AUTO rchan_value *report = NULL;
    rchan_load_options options = prepare(0, 3);
    options.stats = true;
    const struct gpu_driver *gpu = gpu_function("rchan_gpu_driver");
    ck_assert(!gpu->use(1));
    void *chosen = gpu->save();
    OK(load(&dataset, "uint32", options));
    OK(rchan_dataset_read(dataset, (rchan_range){0, 1}, row));
    OK(rchan_pack(&step, 1));
    OK(rchan_dataset_map(&each, dataset, "bump", step));
    OK(rchan_doctor(&report, scratch_folder(), NULL, NULL));
    OK(rchan_dataset_export(&kept, dataset));
    ck_assert_int_eq(kept->dl_tensor.device.device_id, 0);
    rchan_release(dataset);
    kept->deleter(kept);
    ck_assert_ptr_eq(gpu->save(), chosen);
}

TEST_EACH(lent_memory_is_not_exported, variant, 2, _i + 2) {
    rchan_load_options options = prepare(1, variant);
    options.function = "keep_first";
    EXPECT(RCHAN_FAILED, load(&(rchan_dataset *){NULL}, "uint32", options), "only lent");
}

TEST_EACH(an_exported_tile_is_not_overwritten_by_the_next_of_a_stream, variant, 2, _i + 4) {
    static uint32_t first[TILE_ROWS][6];
    RCHAN_AUTO rchan_dataset *streamed = NULL;
    RCHAN_AUTO rchan_dataset *whole = NULL;
    rchan_load_options options = prepare(0, variant);
    options.function = "keep_first";
    OK(load(&streamed, "uint32", options));
    RCHAN_AUTO rchan_source *source = NULL;
    OK(rchan_source_open(&source, &(const char *){scratch_folder()}, 1));
    OK(rchan_load(&whole, source, &(rchan_load_options){RCHAN_DEVICE_CPU}));
    OK(rchan_dataset_read(whole, (rchan_range){0, TILE_ROWS}, first));
    ck_assert_mem_eq(on_host(kept->dl_tensor.data, variant & 1), first, TILE_BYTES);
    kept->deleter(kept);
}

/* Neither GPU has room for all four tiles. */
TEST(a_full_worker_hands_its_tile_back_and_keeps_the_rest) {
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    setenv("TEST_GPU_ROOM_0", "8000", 1);
    setenv("TEST_GPU_ROOM_1", "22000", 1);
    rchan_load_options options = prepare(1, 1);
    EXPECT(RCHAN_NO_MEMORY, load(&dataset, "uint32", options),
           rchan_process_is_local(2) ? "full, with 1 of 4 tiles loaded: GPU 0 has no room"
                                     : "full, with 1 of 4 tiles loaded: on a, GPU 0 has no room");
    OK(rchan_addprocs(1, NULL));
    ck_assert_uint_eq(gpu_bytes_of_workers(), 0);
    OK(load(&dataset, "uint32", options));
    ck_assert_uint_eq(gpu_bytes_of_workers(), rchan_dataset_report(dataset)->layout.bytes);
    ck_assert_uint_eq(rchan_dataset_report(dataset)->retried_tiles, 0);
}
