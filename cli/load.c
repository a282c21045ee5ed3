#include "cli/launch.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "cli/report.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    ALL = AFTER_IO_FLAGS,
    NAMES,
    WORKERS,
    DEVICE,
    INTO,
    ROWS,
    TILE_ROWS,
    TILES_PER_WORKER,
    SMALLEST_TILE,
    LARGEST_TILE,
    STATS,
    CHECKSUM,
    OUT,
    JSON,
    FIRST_LAUNCH_FLAG
};

/* An end that is left out is -1, until the source is known. */
static rchan_range read_rows(const struct arguments *arguments) {
    const char *at = arguments->values[ROWS] ? arguments->values[ROWS] : ":";
    uint64_t first = 0;
    uint64_t end = UINT64_MAX;
    if (*at != ':')
        at = read_number(at, INT64_MAX, &first);
    if (!at || *at++ != ':' || (*at && !(at = read_number(at, INT64_MAX, &end))) || *at ||
        first > end)
        flag_error(arguments, ROWS, "a range such as 100:200, 100: or :200");
    return (rchan_range){(int64_t)first, (int64_t)end};
}

/* A GPU's number asks for one array, as tiles would be spread over every GPU. */
static void read_device(rchan_load_options *options, const struct arguments *arguments) {
    const char *text = arguments->values[DEVICE];
    uint64_t number = 0;
    if (!text || (strncmp(text, "cuda", 4) != 0 && strncmp(text, "gpu:", 4) != 0)) {
        options->device = device_option(arguments, DEVICE);
        return;
    }
    options->device = RCHAN_DEVICE_GPU;
    if (!strcmp(text, "cuda"))
        return;
    const char *digits = text + strlen(*text == 'c' ? "cuda:" : "gpu:");
    if (digits[-1] != ':' || !(digits = read_number(digits, INT32_MAX, &number)) || *digits)
        flag_error(arguments, DEVICE, "auto, cpu, gpu, or a GPU's number as in cuda:1");
    if (arguments->values[INTO] && options->into != RCHAN_INTO_ARRAY)
        usage_error(arguments->command,
                    "--device %s needs --into array, as tiles are spread over every GPU; "
                    "limit those with CUDA_VISIBLE_DEVICES",
                    text);
    options->gpu = (int)number;
    options->into = RCHAN_INTO_ARRAY;
}

static bool wants_all_arrays(const struct arguments *arguments) {
    return arguments->values[ALL] || arguments->values[NAMES];
}

static void check_flags_for_all_arrays(const struct arguments *arguments) {
    static const int one_array_flags[] = {DATASET, COLUMNS, ROWS, TILE_ROWS, OUT};
    for (size_t i = 0; i < sizeof one_array_flags / sizeof *one_array_flags; i++)
        if (arguments->values[one_array_flags[i]])
            usage_error(arguments->command, "--%s is for a load of one array, and not for --all",
                        arguments->command->flags[one_array_flags[i]].name);
    if (arguments->values[INTO] && strcmp(arguments->values[INTO], "array") != 0)
        flag_error(arguments, INTO, "array when all the arrays are loaded");
}

static rchan_load_options read_options(const struct arguments *arguments) {
    static const char *const destinations[] = {"tiles", "array", "none", NULL};
    if (arguments->values[TILE_ROWS] && arguments->values[TILES_PER_WORKER])
        usage_error(arguments->command, "give --tile-rows or --tiles-per-worker, not both");
    if (arguments->values[OUT] && !arguments->values[OUT][0])
        flag_error(arguments, OUT, "a file's name");
    if (wants_all_arrays(arguments))
        check_flags_for_all_arrays(arguments);
    rchan_load_options options = {
        .into = flag_choice(arguments, INTO, destinations),
        .tile_rows = (int64_t)flag_number(arguments, TILE_ROWS, 1, INT64_MAX),
        .tiles_per_worker = (int)flag_number(arguments, TILES_PER_WORKER, 1, INT32_MAX),
        .smallest_tile = flag_bytes(arguments, SMALLEST_TILE),
        .largest_tile = flag_bytes(arguments, LARGEST_TILE),
        .io = io_options(arguments),
        .stats = arguments->values[STATS],
        .checksum = arguments->values[CHECKSUM],
        .out = arguments->values[OUT],
    };
    read_device(&options, arguments);
    return options;
}

/* rchan_addprocs adds all or none, so an early death is worth another try. */
static rchan_status start_workers(int count) {
    rchan_status status = RCHAN_DIED;
    for (int tries = 0; status == RCHAN_DIED && tries < 3; tries++)
        status = rchan_addprocs(count, NULL);
    return status;
}

/* Other hosts can be asked what they have only once their workers are there. Otherwise a load that
 * cannot succeed starts none. */
static rchan_status check_and_start(const struct arguments *arguments, const rchan_source *source,
                                    rchan_load_options *options) {
    bool is_launched = launch_is_asked_for();
    int workers = flag_workers(arguments, WORKERS);
    if (is_launched)
        export_workers(arguments, WORKERS);
    rchan_status status = is_launched ? rchan_init(0, NULL) : RCHAN_OK;
    int planned = is_launched ? (int)rchan_workers(NULL, 0) : workers < 0 ? 0 : MAX(workers, 1);
    rchan_load_plan plan;
    if (status || (status = rchan_load_check(&plan, source, options, planned)))
        return status;
    if (plan.fallback[0])
        fprintf(stderr, "rchan: loading into host memory, as %s\n", plan.fallback);
    if (is_launched || (status = rchan_init(0, NULL)))
        return status;
    workers = workers < 0 ? plan.workers : workers;
    options->private_memory = !workers;
    return start_workers(workers);
}

static int run(const struct arguments *arguments) {
    rchan_load_options options = read_options(arguments);
    rchan_range rows = read_rows(arguments);
    if (options.largest_tile && options.smallest_tile > options.largest_tile)
        usage_error(arguments->command, "--smallest-tile is larger than --largest-tile");
    flag_workers(arguments, WORKERS);
    export_launch_flags(arguments, FIRST_LAUNCH_FLAG);
    if (arguments->values[JSON])
        reserve_stdout_for_json();
    struct progress progress = progress_start();
    options.rows = arguments->values[ROWS] ? &rows : NULL;
    options.progress = isatty(STDERR_FILENO) ? progress_draw : NULL;
    options.progress_context = &progress;

    RCHAN_AUTO rchan_source *source = NULL;
    rchan_status status = wants_all_arrays(arguments) ? open_all_arrays(&source, arguments, NAMES)
                                                      : open_source(&source, arguments);
    print_warning(source);
    if (!status && rows.end < 0)
        rows.end = MAX(rchan_source_layout(source)->shape[0], rows.first);
    if (status || (status = check_and_start(arguments, source, &options)))
        return exit_status(status);

    RCHAN_AUTO rchan_dataset *dataset = NULL;
    double seconds_before = progress_seconds(&progress);
    status = rchan_load(&dataset, source, &options);
    progress_erase(&progress);
    if (status)
        return exit_status(status);
    struct finished_load load = {dataset, &options, source,
                                 seconds_before + rchan_dataset_report(dataset)->seconds};
    return exit_status(arguments->values[JSON] ? print_load_json(&load) : print_load(&load));
}

const struct command load_command = {
    "load",
    "SOURCE...",
    "Load the shards in some files, folders or globs into GPU or host memory",
    run,
    {
        FORMAT_FLAGS,
        IO_FLAGS,
        [ALL] = {"all", NULL, "every array of safetensors, .npz or HDF5 files, as of a checkpoint"},
        [NAMES] = NAMES_FLAG,
        [WORKERS] = {"workers", "N",
                     "processes (default: one per GPU, core or slot; none for an array)"},
        [DEVICE] = {"device", "auto|cpu|gpu", "auto takes a GPU if there is one; cuda:1 names one"},
        [INTO] = {"into", "tiles|array|none",
                  "the workers' memory (default), one array, or streamed"},
        [ROWS] = {"rows", "LO:HI", "only rows from LO up to, but not including, HI"},
        [TILE_ROWS] = {"tile-rows", "R", "rows in a tile; it overrides the next three"},
        [TILES_PER_WORKER] = {"tiles-per-worker", "K", "default 8"},
        [SMALLEST_TILE] = {"smallest-tile", "SIZE", "default 1M"},
        [LARGEST_TILE] = {"largest-tile", "SIZE",
                          "default none; when streamed 8M, or 256M on a GPU"},
        [STATS] = {"stats", NULL, "count, NaNs, sum, min, max and mean"},
        [CHECKSUM] = {"checksum", NULL, "zlib's crc32 of the rows, read back from memory"},
        [OUT] = {"out", "FILE.npy", "also write the rows to one file"},
        [JSON] = {"json", NULL, "print one JSON object"},
        LAUNCH_FLAGS,
    },
    .example = "rchan load shards --stats --checksum",
};
