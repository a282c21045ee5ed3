/* Loads float32 shards, and runs a function on each tile, in the worker that has read the tile. The
 * function counts the numbers above a threshold. For a tile that is on a GPU, it uses the kernel in
 * load_tiles.cu.
 *
 * Usage: load_tiles [SOURCE...]    With no source, it writes shards to a temporary folder. */
#include "example.h"

#include <ftw.h>
#include <inttypes.h>
#include <string.h>

#ifdef WITH_CUDA
rchan_status count_on_gpu(uint64_t *out, const float *numbers, size_t count, float threshold);
#define DEVICE RCHAN_DEVICE_AUTO
#else
#define count_on_gpu(...) rchan_fail("this example was built without CUDA")
#define DEVICE RCHAN_DEVICE_CPU
#endif

static rchan_status count_above(const rchan_tile *tile, const rchan_value *args,
                                rchan_value **result, void *context) {
    (void)context;
    const float *numbers = tile->data;
    size_t count = tile->layout.bytes / sizeof *numbers;
    float threshold = 0;
    uint64_t above = 0;
    TRY(rchan_unpack(args, &threshold));
    if (strcmp(tile->layout.dtype, "float32") != 0)
        return rchan_fail("this example counts float32 numbers, not %s", tile->layout.dtype);
    if (tile->device == RCHAN_DEVICE_GPU)
        TRY(count_on_gpu(&above, numbers, count, threshold));
    else
        for (size_t i = 0; i < count; i++)
            above += numbers[i] > threshold;
    return rchan_pack(result, above);
}

static rchan_status count_in(const char *const *paths, size_t path_count, float threshold) {
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_value *args = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    TRY(rchan_source_open(&source, paths, path_count));
    TRY(rchan_pack(&args, threshold));

    rchan_load_options options = {.device = DEVICE, .function = "count_above", .args = args};
    rchan_load_plan plan;
    TRY(rchan_load_check(&plan, source, &options, 0));
    TRY(rchan_addprocs(plan.workers, NULL));
    TRY(rchan_load(&dataset, source, &options));

    uint64_t total = 0;
    for (size_t i = 0; rchan_dataset_tile(dataset, i); i++) {
        const rchan_tile_report *tile = rchan_dataset_tile(dataset, i);
        uint64_t above = 0;
        TRY(rchan_unpack(tile->value, &above));
        printf("tile %zu, %" PRId64 " rows on worker %d: %" PRIu64 "\n", i, tile->rows,
               tile->worker, above);
        total += above;
    }
    printf("%" PRIu64 " numbers are above %g, counted on the %s\n", total, threshold,
           plan.device == RCHAN_DEVICE_GPU ? "GPU" : "host");
    return RCHAN_OK;
}

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *place) {
    (void)facts, (void)type, (void)place;
    return remove(path);
}

static rchan_status count_in_new_shards(float threshold) {
    char folder[] = P_tmpdir "/load_tiles.XXXXXX";
    if (!mkdtemp(folder))
        return rchan_fail("cannot make a folder in " P_tmpdir);
    rchan_status status = rchan_write_shards(folder, NULL);
    if (!status)
        status = count_in(&(const char *){folder}, 1, threshold);
    nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    return status;
}

int main(int argc, char **argv) {
    check(rchan_register_tile_function("count_above", count_above, NULL));
    check(rchan_init(argc, argv));
    if (argc > 1)
        check(count_in((const char *const *)argv + 1, argc - 1, 0.5F));
    else
        check(count_in_new_shards(0.5F));
}
