/* `rchan load`: opens the source, checks that the load can succeed, starts the workers, loads, and
 * prints a summary. The data is dropped at exit, unless --out has written it to a file. */
#include "cli/json.h"
#include "cli/launch.h"
#include "cli/options.h"
#include "cli/summary.h"
#include "common/parse.h"
#include "common/try.h"
#include "report/progress.h"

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

/* Reads --rows LO:HI. If HI is left out, the end is -1, for the caller to replace once it knows how
 * many rows the source has. */
static rchan_range read_rows(const struct arguments *arguments) {
    const char *at = arguments->values[ROWS] ? arguments->values[ROWS] : ":";
    uint64_t first = 0;
    uint64_t end = UINT64_MAX;
    if (*at != ':')
        at = parse_digits(at, INT64_MAX, &first);
    bool has_colon = at && *at == ':';
    if (has_colon)
        at = at[1] ? parse_digits(at + 1, INT64_MAX, &end) : "";
    if (!has_colon || !at || *at || first > end)
        flag_error(arguments, ROWS, "a range such as 100:200, 100: or :200");
    return (rchan_range){(int64_t)first, (int64_t)end};
}

/* Reads --device. Naming one GPU, as in cuda:1, implies --into array, because tiles would be spread
 * over every GPU. */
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
    const char *colon = text + strlen(*text == 'c' ? "cuda" : "gpu");
    const char *end = *colon == ':' ? parse_digits(colon + 1, INT32_MAX, &number) : NULL;
    if (!end || *end)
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

/* If one worker dies while starting, rchan_addprocs adds none. A load survives later deaths, so it
 * tries again rather than fail at this one. */
static rchan_status start_workers(int count) {
    rchan_status status = RCHAN_DIED;
    for (int tries = 0; status == RCHAN_DIED && tries < 3; tries++)
        status = rchan_addprocs(count, NULL);
    return status;
}

static rchan_status check_load(rchan_load_plan *plan, const rchan_source *source,
                               const rchan_load_options *options, int workers) {
    TRY(rchan_load_check(plan, source, options, workers));
    if (plan->fallback[0])
        print_message("rchan: loading into host memory, as %s", plan->fallback);
    return RCHAN_OK;
}

/* Checks that the load can succeed, and starts its workers. For local workers the check comes
 * first, so that a hopeless load starts none. With a launcher the workers come first, because only
 * they can tell what memory and GPUs their hosts have. */
static rchan_status check_and_start(const struct arguments *arguments, const rchan_source *source,
                                    rchan_load_options *options) {
    rchan_load_plan plan;
    if (launch_is_asked_for()) {
        export_workers(arguments, WORKERS);
        TRY(rchan_init(0, NULL));
        return check_load(&plan, source, options, (int)rchan_workers(NULL, 0));
    }
    /* Given 0 workers, the check chooses their number. With --workers 0, this process reads. */
    int workers = flag_workers(arguments, WORKERS);
    TRY(check_load(&plan, source, options, workers < 0 ? 0 : MAX(workers, 1)));
    TRY(rchan_init(0, NULL));
    if (workers < 0)
        workers = plan.workers;
    options->private_memory = !workers;
    return start_workers(workers);
}

static rchan_status load(const struct arguments *arguments) {
    rchan_load_options options = read_options(arguments);
    rchan_range rows = read_rows(arguments);
    if (options.largest_tile && options.smallest_tile > options.largest_tile)
        usage_error(arguments->command, "--smallest-tile is larger than --largest-tile");
    flag_workers(arguments, WORKERS); /* reports a wrong value before any file is opened */
    export_launch_flags(arguments, FIRST_LAUNCH_FLAG);
    if (arguments->values[JSON])
        reserve_stdout_for_json();
    struct progress progress = progress_start();
    options.rows = arguments->values[ROWS] ? &rows : NULL;
    options.progress = isatty(STDERR_FILENO) ? progress_draw : NULL;
    options.progress_context = &progress;

    RCHAN_AUTO rchan_source *source = NULL;
    if (wants_all_arrays(arguments))
        TRY(open_all_arrays(&source, arguments, NAMES));
    else
        TRY(open_source(&source, arguments));
    print_warning(source);
    if (rows.end < 0)
        rows.end = MAX(rchan_source_layout(source)->shape[0], rows.first);
    TRY(check_and_start(arguments, source, &options));

    RCHAN_AUTO rchan_dataset *dataset = NULL;
    double seconds_before = progress_seconds(&progress);
    rchan_status status = rchan_load(&dataset, source, &options);
    progress_erase(&progress);
    TRY(status);
    struct finished_load finished = {dataset, &options, source,
                                     seconds_before + rchan_dataset_report(dataset)->seconds};
    if (arguments->values[JSON])
        return print_load_json(&finished);
    print_load(&finished);
    return RCHAN_OK;
}

static int run(const struct arguments *arguments) { return exit_status(load(arguments)); }

const struct command load_command = {
    "load",
    "SOURCE...",
    "Load the shards in some files, folders or globs into GPU or host memory",
    run,
    {
        FORMAT_FLAGS,
        IO_FLAGS,
        [ALL] = {"all", NULL, "load every array of safetensors, .npz or HDF5 files"},
        [NAMES] = NAMES_FLAG,
        [WORKERS] = {"workers", "N",
                     "processes (default: one per GPU, core or slot; none for an array)"},
        [DEVICE] = {"device", "auto|cpu|gpu", "auto takes a GPU if there is one; cuda:1 names one"},
        [INTO] = {"into", "tiles|array|none",
                  "the workers' memory (default), one array, or streamed"},
        [ROWS] = {"rows", "LO:HI", "only rows from LO up to, but not including, HI"},
        [TILE_ROWS] = {"tile-rows", "R", "rows in a tile; it overrides the next three"},
        [TILES_PER_WORKER] = {"tiles-per-worker", "K",
                              "how many tiles to cut for each worker (default 8)"},
        [SMALLEST_TILE] = {"smallest-tile", "SIZE", "the least size of a tile (default 1M)"},
        [LARGEST_TILE] = {"largest-tile", "SIZE",
                          "the greatest (default none; when streamed 8M, or 256M on a GPU)"},
        [STATS] = {"stats", NULL, "count, NaNs, sum, min, max and mean"},
        [CHECKSUM] = {"checksum", NULL, "zlib's crc32 of the rows, read back from memory"},
        [OUT] = {"out", "FILE.npy", "also write the rows to one file"},
        [JSON] = {"json", NULL, "print one JSON object"},
        LAUNCH_FLAGS,
    },
    .example = "rchan load shards --stats --checksum",
};
