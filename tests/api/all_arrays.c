/* Loading all the arrays of a checkpoint, and taking them as tensors. */
#include "tests/support/cluster.h"

#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ARRAYS = 40, LENGTH = 10001 };

static uint32_t element_at(int array, int index) { return (uint32_t)(array * LENGTH + index); }

/* Opens a new safetensors file that has the arrays "w0" to "w39". */
static rchan_source *open_checkpoint(void) {
    static char header[ARRAYS * 100];
    char path[512];
    uint64_t length = 0;
    for (int i = 0; i < ARRAYS; i++)
        length +=
            snprintf(header + length, sizeof header - length,
                     "%c\"w%d\":{\"dtype\":\"U32\",\"shape\":[%d],\"data_offsets\":[%d,%d]}%s",
                     i ? ',' : '{', i, LENGTH, 4 * LENGTH * i, 4 * LENGTH * (i + 1),
                     i + 1 < ARRAYS ? "" : "}");
    snprintf(path, sizeof path, "%s/model.safetensors", scratch_folder());
    FILE *file = fopen(path, "wb");
    ck_assert(file && fwrite(&length, sizeof length, 1, file) && fputs(header, file) >= 0);
    for (uint32_t element = 0; element < ARRAYS * LENGTH; element++)
        fwrite(&element, sizeof element, 1, file);
    ck_assert(!fclose(file));
    rchan_source *source = NULL;
    OK(rchan_source_open_all(&source, &(const char *){path}, 1, NULL, NULL, 0));
    return source;
}

static void expect_array(const rchan_tensor *tensor, int array) {
    RCHAN_AUTO const rchan_tensor *on_host = NULL;
    OK(rchan_tensor_copy(&on_host, tensor, RCHAN_DEVICE_CPU));
    ck_assert(on_host->device == RCHAN_DEVICE_CPU && on_host->layout.shape[0] == LENGTH);
    int wrong = 0;
    for (int i = 0; i < LENGTH; i++)
        wrong += ((const uint32_t *)on_host->data)[i] != element_at(array, i);
    ck_assert_int_eq(wrong, 0);
}

static void expect_every_array(const rchan_dataset *dataset, const rchan_source *source) {
    ck_assert_uint_eq(rchan_source_arrays(source), ARRAYS);
    for (int i = 0; i < ARRAYS; i++) {
        RCHAN_AUTO const rchan_tensor *tensor = NULL;
        OK(rchan_dataset_tensor(&tensor, dataset, rchan_source_array_name(source, i)));
        ck_assert_uint_eq((uintptr_t)tensor->data % 256, 0);
        expect_array(tensor, i);
    }
}

static rchan_load_options options_for(int is_on_gpu) {
    setenv("RCHAN_GPU_PLUGIN", TEST_GPU_PLUGIN, 1);
    return (rchan_load_options){is_on_gpu ? RCHAN_DEVICE_GPU : RCHAN_DEVICE_CPU,
                                .tiles_per_worker = 20, .smallest_tile = 1, .gpu = is_on_gpu};
}

TEST_EACH(a_tensor_and_its_copies_outlive_the_dataset_and_the_source, is_on_gpu, 2, _i) {
    rchan_load_options options = options_for(is_on_gpu);
    start(0);
    rchan_source *source = open_checkpoint();
    rchan_dataset *dataset = NULL;
    rchan_load_plan plan;
    const rchan_tensor *tensor = NULL;
    RCHAN_AUTO const rchan_tensor *copy = NULL;
    DLManagedTensor *exported = NULL;
    OK(rchan_load_check(&plan, source, &options, 0));
    ck_assert_int_eq(plan.workers, 0);
    OK(rchan_addprocs(plan.workers, NULL));
    OK(rchan_load(&dataset, source, &options));
    expect_every_array(dataset, source);
    OK(rchan_dataset_tensor(&tensor, dataset, "w7"));
    rchan_release(dataset);
    rchan_release(source);
    ck_assert_str_eq(tensor->name, "w7");
    ck_assert_str_eq(tensor->layout.dtype, "uint32");
    OK(rchan_tensor_export(&exported, tensor));
    OK(rchan_tensor_copy(&copy, tensor, RCHAN_DEVICE_AUTO));
    ck_assert(exported->dl_tensor.data == tensor->data && copy->data != tensor->data);
    rchan_release(tensor);
    ck_assert_int_eq(exported->dl_tensor.device.device_id, is_on_gpu);
    exported->deleter(exported);
    ck_assert(copy->device == options.device && copy->gpu == is_on_gpu);
    expect_array(copy, 7);
}

TEST(what_is_for_one_array_is_refused) {
    rchan_load_options options = options_for(false);
    start(0);
    RCHAN_AUTO rchan_source *source = open_checkpoint();
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    const rchan_tensor *tensor = NULL;
    OK(rchan_load(&dataset, source, &options));
    EXPECT(RCHAN_NOT_FOUND, rchan_dataset_tensor(&tensor, dataset, "w40"), "w40");
    EXPECT(RCHAN_INVALID, rchan_dataset_tensor(&tensor, dataset, NULL), "name the one");
    EXPECT(RCHAN_INVALID, rchan_dataset_read(dataset, (rchan_range){0, 1}, &(char){0}),
           "one array");
    EXPECT(RCHAN_INVALID, rchan_dataset_export(&(DLManagedTensor *){NULL}, dataset), "one array");
    options.rows = &(rchan_range){0, 1};
    EXPECT(RCHAN_INVALID, rchan_load(&(rchan_dataset *){NULL}, source, &options), "--rows");
}

/* Keeps the caller from reading on until the worker removes the trigger file, which the worker does
 * just before it dies. */
static rchan_status await_death(const rchan_tile_report *tile, size_t bytes_done, size_t bytes,
                                void *trigger) {
    (void)tile, (void)bytes_done, (void)bytes;
    for (double end = now_ms() + PATIENCE_MS; !access(trigger, F_OK); usleep(1000))
        ck_assert(now_ms() < end);
    return RCHAN_OK;
}

TEST(a_worker_that_dies_with_a_copy_in_flight_changes_nothing) {
    char trigger[512];
    rchan_load_options options = options_for(true);
    snprintf(trigger, sizeof trigger, "%s/trigger", scratch_folder());
    ck_assert(!fclose(fopen(trigger, "w")));
    setenv("TEST_GPU_KILLS", trigger, 1);
    start(1);
    unsetenv("TEST_GPU_KILLS");
    RCHAN_AUTO rchan_source *source = open_checkpoint();
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    options.progress = await_death;
    options.progress_context = trigger;
    OK(rchan_load(&dataset, source, &options));
    ck_assert_uint_ge(rchan_dataset_report(dataset)->retried_tiles, 1);
    expect_every_array(dataset, source);
}

static rchan_status kill_at_first_tile(const rchan_tile_report *tile, size_t bytes_done,
                                       size_t bytes, void *context) {
    (void)bytes, (void)context;
    if (bytes_done == tile->bytes)
        kill_worker(2);
    return RCHAN_OK;
}

TEST(a_worker_that_is_killed_in_a_load_to_the_host_changes_nothing) {
    rchan_load_options options = options_for(false);
    start(2);
    RCHAN_AUTO rchan_source *source = open_checkpoint();
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    options.progress = kill_at_first_tile;
    OK(rchan_load(&dataset, source, &options));
    expect_every_array(dataset, source);
}

TEST(a_list_of_paths_is_reordered_with_a_warning_or_kept) {
    char paths[2][512];
    for (int i = 0; i < 2; i++) {
        char written[512];
        rchan_release(open_checkpoint());
        snprintf(written, sizeof written, "%s/model.safetensors", scratch_folder());
        snprintf(paths[i], sizeof paths[i], "%s/%d.safetensors", scratch_folder(), 10 - i);
        ck_assert(!rename(written, paths[i]));
    }
    const char *list[] = {paths[0], paths[1]};
    const char *name = "w1";
    RCHAN_AUTO rchan_source *sorted = NULL;
    RCHAN_AUTO rchan_source *kept = NULL;
    ck_assert_int_eq(rchan_source_open_list(&kept, list, 2, NULL, NULL, 0, 8), RCHAN_INVALID);
    ck_assert_int_eq(rchan_source_open_list(&kept, list, 2, NULL, &name, 1, 0), RCHAN_INVALID);
    OK(rchan_source_open_list(&sorted, list, 2, NULL, &name, 1, RCHAN_LIST_ALL_ARRAYS));
    ck_assert_ptr_nonnull(strstr(rchan_source_warning(sorted), "9.safetensors comes before"));
    OK(rchan_source_open_list(&kept, list, 2, &(rchan_source_options){.dataset = name}, NULL, 0,
                              RCHAN_LIST_KEEP_ORDER));
    ck_assert_str_eq(rchan_source_warning(kept), "");
}
