#include "loaders/load/plan.h"

#include "abi/sized.h"
#include "loaders/base/parallel.h"
#include "loaders/base/support.h"
#include "loaders/io/input.h"
#include "loaders/io/settings.h"
#include "loaders/load/output.h"
#include "loaders/load/tile_function.h"
#include "loaders/source/source.h"

#include <stdio.h>

/* More processes than this, or one for less data than this, cost more to start than they save. */
enum { MAX_HOST_WORKERS = 32, BYTES_PER_HOST_WORKER = 16 << 20 };

/* Even on few cores, a second thread keeps a GPU's copies going while the first waits for
 * a disk. */
enum { MIN_GPU_THREADS = 2 };

/* A tile whose rows are sent to the caller is held twice over on its way. */
#define LARGEST_GATHERED_TILE (32 * MIB)

static rchan_status check_options_for_all_arrays(const rchan_load_options *options) {
    const char *mismatch = options->into == RCHAN_INTO_NONE ? "--into none"
                         : options->rows                  ? "--rows"
                         : options->tile_rows             ? "--tile-rows"
                         : options->out                   ? "--out"
                         : options->function              ? "a tile function"
                                                          : NULL;
    if (!mismatch)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID,
                           "%s is for a load of one array, and not of all the arrays", mismatch);
}

static rchan_status check_options(const rchan_source *source, const rchan_load_options *options) {
    if ((unsigned)options->device > RCHAN_DEVICE_GPU || (unsigned)options->into > RCHAN_INTO_NONE)
        return rchan_fail_with(RCHAN_INVALID, "the options name an unknown device or destination");
    if (options->tile_rows < 0 || options->tiles_per_worker < 0)
        return rchan_fail_with(RCHAN_INVALID, "tile_rows or tiles_per_worker is negative");
    if (options->threads < 0 || options->threads > MAX_THREADS)
        return rchan_fail_with(RCHAN_INVALID, "a worker reads with 1 to %d threads, not %d",
                               MAX_THREADS, options->threads);
    if (options->largest_tile && options->smallest_tile > options->largest_tile)
        return rchan_fail_with(RCHAN_INVALID, "the smallest tile is larger than the largest");
    if (options->gpu < 0)
        return rchan_fail_with(RCHAN_INVALID, "a GPU's number cannot be negative");
    if (source->is_all_arrays)
        return check_options_for_all_arrays(options);
    if (options->gpu && options->into != RCHAN_INTO_ARRAY)
        return rchan_fail_with(RCHAN_INVALID,
                               "only a load into one array can choose its GPU, as tiles are spread "
                               "over all of them; limit those with CUDA_VISIBLE_DEVICES");
    if (rows_check(rows_wanted(source, options), source->shape[0]))
        return RCHAN_INVALID;
    if (options->stats && !element_is_real(&source->element))
        return rchan_fail_with(RCHAN_TYPE, "stats need real numbers, but the dtype is %s",
                               source->element.name);
    return options->function ? tile_function_check(options->function) : RCHAN_OK;
}

/* Every host that is to hold rows must have one. */
static rchan_status find_gpus(struct plan *plan, bool needs_local) {
    rchan_status status = needs_local ? gpus_find(&plan->site.gpu, &plan->local_gpus) : RCHAN_OK;
    if (!status && plan->inventory.gpu_problem[0]) {
        plan->site.gpu = NULL;
        return rchan_fail_with(RCHAN_UNSUPPORTED, "%s", plan->inventory.gpu_problem);
    }
    if (!status && needs_local && plan->options.gpu >= plan->local_gpus) {
        plan->site.gpu = NULL;
        return rchan_fail_with(RCHAN_NOT_FOUND, "there is no GPU %d, as this process sees only %d",
                               plan->options.gpu, plan->local_gpus);
    }
    plan->site.device = status ? 0 : plan->options.gpu;
    if (plan->options.into == RCHAN_INTO_ARRAY)
        plan->gpus = plan->local_gpus = !status;
    else if (!status)
        plan->gpus = MAX(plan->local_gpus, plan->inventory.gpus);
    return status;
}

/* A caller that reads asks nothing of other hosts, whose workers may be busy. */
static rchan_status choose_device(struct plan *plan, size_t workers) {
    rchan_device wanted = plan->options.device;
    TRY(plan->caller_reads ? fleet_count(&plan->inventory)
                           : fleet_survey(&plan->inventory, wanted != RCHAN_DEVICE_CPU));
    rchan_status status = RCHAN_OK;
    if (wanted != RCHAN_DEVICE_CPU)
        status = find_gpus(plan, plan->options.into == RCHAN_INTO_ARRAY || !plan->inventory.workers ||
                                     workers > plan->inventory.workers);
    if (status == RCHAN_NOT_FOUND)
        return status;
    if (status && wanted == RCHAN_DEVICE_GPU)
        return rchan_fail_with(status, "%s; load into host memory with --device cpu",
                               rchan_error());
    if (status)
        snprintf(plan->advice.fallback, sizeof plan->advice.fallback, "%s", rchan_error());
    plan->advice.device = plan->options.device = plan->gpus ? RCHAN_DEVICE_GPU : RCHAN_DEVICE_CPU;
    return RCHAN_OK;
}

/* Of that many, those on this host. */
static size_t local_workers(const struct plan *plan, size_t workers) {
    return workers - MIN(workers, plan->inventory.workers);
}

static rchan_status resolve_io(rchan_io_options *out, const struct plan *plan, size_t cores) {
    rchan_io_options given = plan->options.io;
    size_t threads = MIN(MAX(cores, plan->gpus ? MIN_GPU_THREADS : 1), MAX_DEFAULT_THREADS);
    if (plan->options.threads)
        given.read_threads = plan->options.threads;
    return settings_resolve(out, &given, (int)threads);
}

/* Workers share the cores. A caller that reads takes them all, as the workers may be busy. */
static rchan_status choose_threads(struct plan *plan, size_t workers, size_t cores) {
    size_t sharers = local_workers(plan, workers);
    rchan_io_options for_caller;
    TRY(resolve_io(&for_caller, plan, cores));
    plan->caller_threads = for_caller.read_threads;
    return resolve_io(&plan->options.io, plan,
                     MIN(plan->inventory.cores_each, sharers ? cores / sharers : cores));
}

/* A caller that reads has threads for that. Only a decoder that threads cannot share needs more
 * processes. */
static int suitable_workers(const struct plan *plan, const rchan_source *source, size_t cores) {
    size_t bytes = rows_count(rows_wanted(source, &plan->options)) * source->layout.row_bytes;
    int on_host = (int)MIN(MIN(cores, 1 + bytes / BYTES_PER_HOST_WORKER), MAX_HOST_WORKERS);
    if (plan->inventory.workers)
        return (int)rchan_workers(NULL, 0);
    if (plan->caller_reads)
        return source->needs_processes ? on_host - 1 : 0;
    return plan->gpus ? plan->gpus : on_host;
}

/* The caller is about to use its array's GPU anyway, so it can ask what is free there. It starts
 * nothing on GPUs that only workers use, and so knows only their size. */
static rchan_status measure_gpu_memory(size_t *room, const struct plan *plan, size_t workers) {
    struct site site = plan->site;
    if (plan->options.into == RCHAN_INTO_ARRAY) {
        PRESERVE_CURRENT_GPU(site);
        TRY(device_select(site));
        return device_check(site, "say how much memory is free", site.gpu->available(room));
    }
    *room = plan->inventory.gpu_bytes;
    for (; site.gpu && site.device < MIN(plan->local_gpus, (int)local_workers(plan, workers));
         site.device++) {
        size_t capacity = 0;
        TRY(device_check(site, "give its size", site.gpu->capacity(&capacity, site.device)));
        *room += capacity;
    }
    return RCHAN_OK;
}

const char *plan_memory_hint(const rchan_source *source, rchan_destination into) {
    if (source->is_all_arrays)
        return "load fewer of the arrays with --names";
    return into == RCHAN_INTO_NONE ? "use smaller tiles or fewer workers"
                                   : "stream the rows with --into none (RCHAN_INTO_NONE)";
}

/* Also settles what follows from the memory that is left: the page cache's room, and whether
 * a streaming worker can hold a second tile. */
static rchan_status check_memory(struct plan *plan, const rchan_source *source, size_t workers) {
    const struct tiling *tiling = &plan->tiling;
    bool is_array = plan->options.into == RCHAN_INTO_ARRAY;
    bool streams = plan->options.into == RCHAN_INTO_NONE;
    size_t all = rows_count(tiling->rows);
    size_t rows = streams && workers < tiling->tiles ? MIN(workers * tiling->max_rows, all) : all;
    size_t needed = rows * source->layout.row_bytes;
    size_t host_available = is_array ? 0 : plan->inventory.host_bytes;
    if (is_array || local_workers(plan, workers))
        host_available += rchan_memory_available();
    size_t room = host_available;
    if (plan->gpus)
        TRY(measure_gpu_memory(&room, plan, workers));
    plan->cache_budget = input_cache_budget(host_available, plan->gpus ? 0 : needed);
    plan->reads_ahead = !streams || needed <= room / 4;
    if (needed <= room)
        return RCHAN_OK;
    const char *hint = plan_memory_hint(source, plan->options.into);
    if (plan->gpus && is_array)
        return rchan_fail_with(RCHAN_NO_MEMORY,
                               "the load needs %.3g GB, but %.3g GB of GPU %d's memory is free; %s",
                               gigabytes(needed), gigabytes(room), plan->site.device, hint);
    return rchan_fail_with(RCHAN_NO_MEMORY, "the load needs %.3g GB, but %.3g GB of %s; %s",
                           gigabytes(needed), gigabytes(room),
                           plan->gpus ? "GPU memory is all there is" : "host memory is available",
                           hint);
}

static bool is_only_worker(void) {
    int first = 0;
    return rchan_workers(&first, 1) <= 1 && first <= 1;
}

rchan_status plan_make(struct plan *plan, const rchan_source *source,
                       const rchan_load_options *given, size_t workers) {
    *plan = (struct plan){.options = *given};
    rchan_load_options *options = &plan->options;
    TRY(check_options(source, options));
    if (source->is_all_arrays)
        options->into = RCHAN_INTO_ARRAY;
    plan->caller_reads = options->into == RCHAN_INTO_ARRAY && !options->function;
    TRY(choose_device(plan, workers));
    size_t cores = rchan_cores_available();
    plan->advice.workers = suitable_workers(plan, source, cores);
    workers = workers ? workers : (size_t)MAX(plan->advice.workers, 1);
    TRY(choose_threads(plan, workers, cores));
    if (!plan->gpus && given->device == RCHAN_DEVICE_AUTO &&
        options->io.compat_mode == RCHAN_MODE_OFF)
        return rchan_fail_with(RCHAN_UNSUPPORTED,
                               "compat_mode is OFF, which insists on cuFile, but %s; "
                               "load into host memory with --device cpu",
                               plan->advice.fallback);
    plan->workers_send_rows =
        plan->gpus ? plan->caller_reads && source->needs_processes : options->private_memory;
    bool has_others = workers > 1 || plan->advice.workers || !is_only_worker();
    bool gathers_rows = plan->inventory.workers || (plan->workers_send_rows && has_others);
    if (options->into == RCHAN_INTO_ARRAY && gathers_rows && !options->largest_tile)
        options->largest_tile = MAX(LARGEST_GATHERED_TILE, options->smallest_tile);
    TRY(tiling_choose(&plan->tiling, source, options, workers));
    return check_memory(plan, source, workers);
}

rchan_status rchan_load_check_sized(rchan_load_plan *out, const rchan_source *source,
                                    const rchan_load_options *options, int workers,
                                    size_t options_size) {
    if (!out || !source)
        return rchan_fail_with(RCHAN_INVALID, "rchan_load_check needs an out and a source");
    rchan_load_options known;
    TRY(sized_read(&known, sizeof known, options, options_size));
    FREE_AUTO char *error_before = strdup(rchan_error());
    PLAN_AUTO struct plan plan = {0};
    TEMP_FILE_AUTO struct draft trial = {0};
    TRY(plan_make(&plan, source, &known, MAX(workers, 0)));
    if (known.out)
        TRY(output_open(&trial, &(size_t){0}, known.out, source, rows_count(plan.tiling.rows)));
    *out = plan.advice;
    return restore_error(RCHAN_OK, error_before);
}
