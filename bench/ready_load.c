/* Times a load into GPUs whose workers have started CUDA already, as the peers in gpu.py have.
 *
 * Usage: ready_load SOURCE [IO-OPTION VALUE | into array]...
 * It prints the bytes and the seconds as JSON. */
#include "common/try.h"

#include <rchan/rchan.h>

#include <stdio.h>
#include <string.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* A load of one row starts CUDA in every worker. */
static rchan_status get_ready(const char *path, rchan_load_options options) {
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *row = NULL;
    rchan_load_plan plan;
    options.rows = &(rchan_range){0, 1};
    TRY(rchan_source_open(&source, &path, 1));
    TRY(rchan_load_check(&plan, source, &options, 0));
    TRY(rchan_addprocs(plan.workers, NULL));
    return rchan_load(&row, source, &options);
}

static rchan_status time_load(const char *path, const rchan_load_options *options) {
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    double start = now();
    TRY(rchan_source_open(&source, &path, 1));
    TRY(rchan_load(&dataset, source, options));
    printf("{\"bytes\": %zu, \"seconds\": %f}\n", rchan_source_layout(source)->bytes,
           now() - start);
    return RCHAN_OK;
}

static rchan_status run(int argc, char **argv) {
    rchan_load_options options = {.device = RCHAN_DEVICE_GPU};
    if (argc % 2)
        return rchan_fail("give a source, and then pairs of an option and its value");
    TRY(rchan_init(argc, argv));
    for (int i = 2; i < argc; i += 2) {
        if (!strcmp(argv[i], "into") && !strcmp(argv[i + 1], "array"))
            options.into = RCHAN_INTO_ARRAY;
        else
            TRY(rchan_io_option_parse(&options.io, argv[i], argv[i + 1]));
    }
    TRY(get_ready(argv[1], options));
    return time_load(argv[1], &options);
}

int main(int argc, char **argv) {
    rchan_status status = run(argc, argv);
    if (status)
        fprintf(stderr, "ready_load: %s\n", rchan_error());
    return status != RCHAN_OK;
}
