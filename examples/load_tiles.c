/* Runs a function of its own on each tile of some float32 shards, where the tile is: it counts the
 * numbers above a threshold, with the kernel in load_tiles.cu if that is on a GPU.
 *
 * Usage: load_tiles [SOURCE...]    With no source, it writes shards to a temporary folder. */
#include <rchan/rchan.h>

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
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
    rchan_status status = rchan_unpack(args, &threshold);
    if (strcmp(tile->layout.dtype, "float32") != 0)
        return rchan_fail("it counts float32, not %s", tile->layout.dtype);
    if (!status && tile->device == RCHAN_DEVICE_GPU)
        status = count_on_gpu(&above, numbers, count, threshold);
    else
        for (size_t i = 0; i < count; i++)
            above += numbers[i] > threshold;
    return status ? status : rchan_pack(result, above);
}

static rchan_status count_in(const char *const *paths, size_t path_count, float threshold) {
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_value *args = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    rchan_status status = rchan_source_open(&source, paths, path_count);
    if (status || (status = rchan_pack(&args, threshold)))
        return status;

    rchan_load_options options = {.device = DEVICE, .function = "count_above", .args = args};
    rchan_load_plan plan;
    if ((status = rchan_load_check(&plan, source, &options, 0)) ||
        (status = rchan_addprocs(plan.workers, NULL)) ||
        (status = rchan_load(&dataset, source, &options)))
        return status;

    uint64_t total = 0;
    const rchan_tile_report *tile = NULL;
    for (size_t i = 0; (tile = rchan_dataset_tile(dataset, i)); i++) {
        uint64_t above = 0;
        if ((status = rchan_unpack(tile->value, &above)))
            return status;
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
    rchan_status status = rchan_register_tile_function("count_above", count_above, NULL);
    if (!status && !(status = rchan_init(argc, argv)))
        status = argc > 1 ? count_in((const char *const *)argv + 1, argc - 1, 0.5F)
                          : count_in_new_shards(0.5F);
    if (status)
        fprintf(stderr, "load_tiles: %s\n", rchan_error());
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
