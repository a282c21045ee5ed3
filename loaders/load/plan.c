/* Plans a load, and implements rchan_load_check; see plan.h. The first part of the file takes the
 * inventory of the workers on other hosts, and plan_make near the end lists the steps of
 * planning. */
#include "loaders/load/plan.h"

#include "abi/sized.h"
#include "loaders/base/support.h"
#include "loaders/base/thread_pool.h"
#include "loaders/devices/device.h"
#include "loaders/io/input.h"
#include "loaders/io/settings.h"
#include "loaders/load/output.h"
#include "loaders/load/tile_function.h"
#include "loaders/source/source.h"

#include <rchan/status.h>

#include <sched.h>
#include <stdio.h>

#define INVENTORY_FUNCTION "rchan.load.survey"

/* One remote worker's answer to the inventory call. */
struct worker_report {
    rchan_future *call;
    rchan_process_info info;
    /* Workers of a host that have the same first CPU are taken to share their cores. Slurm may give
     * each worker separate ones. */
    int cores, first_cpu;
};

static int first_cpu(void) {
    cpu_set_t allowed;
    int cpu = 0;
    if (!sched_getaffinity(0, sizeof allowed, &allowed))
        while (!CPU_ISSET(cpu, &allowed))
            cpu++;
    return cpu;
}

/* The inventory call, which runs on a worker. */
static rchan_status describe_self(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    struct device device = {0};
    bool wants_gpus = false;
    int gpus = 0;
    size_t gpu_bytes = 0;
    TRY(rchan_unpack(args, &wants_gpus));
    rchan_status status = wants_gpus ? gpus_find(&device.gpu, &gpus) : RCHAN_OK;
    if (wants_gpus && !status)
        status = device_check(device, "report its size", device.gpu->capacity(&gpu_bytes, 0));
    return rchan_pack(result, rchan_cores_available(), first_cpu(), rchan_memory_available(), gpus,
                      gpu_bytes, status ? rchan_error() : "");
}

__attribute__((constructor)) static void register_inventory(void) {
    rchan_register(INVENTORY_FUNCTION, describe_self, NULL);
}

/* Adds one worker's answer, or nothing if the worker has died. A host's memory is counted once. A
 * shared GPU is counted in full for each worker, which overestimates; a worker that runs out of
 * memory during the load gives its tile back. */
static rchan_status add_report(struct inventory *inventory, struct worker_report *reports,
                               size_t index) {
    struct worker_report *report = &reports[index];
    RCHAN_AUTO const char *problem = NULL;
    size_t host_bytes = 0;
    size_t gpu_bytes = 0;
    int gpus = 0;
    rchan_status status = rchan_fetch(report->call, &report->cores, &report->first_cpu, &host_bytes,
                                      &gpus, &gpu_bytes, &problem);
    if (status)
        return status == RCHAN_DIED ? RCHAN_OK : status;
    for (size_t i = 0; i < index; i++)
        if (reports[i].cores && !strcmp(reports[i].info.host, report->info.host))
            host_bytes = 0;
    inventory->workers++;
    inventory->host_bytes += host_bytes;
    inventory->gpu_bytes += gpu_bytes;
    inventory->gpus = MAX(inventory->gpus, gpus);
    if (*problem)
        snprintf(inventory->gpu_problem, sizeof inventory->gpu_problem, "on %.64s %s",
                 report->info.host, problem);
    return RCHAN_OK;
}

static size_t fewest_cores(const struct worker_report *reports, size_t count) {
    size_t fewest = SIZE_MAX;
    for (const struct worker_report *one = reports; one < reports + count; one++) {
        size_t sharers = 1;
        for (const struct worker_report *other = reports; other < reports + count; other++)
            sharers += other != one && other->first_cpu == one->first_cpu &&
                       !strcmp(other->info.host, one->info.host);
        fewest = one->cores ? MIN(fewest, one->cores / sharers) : fewest;
    }
    return fewest;
}

rchan_status list_workers(int **ids, size_t *count) {
    size_t capacity = rchan_workers(NULL, 0);
    *ids = calloc(capacity + 1, sizeof **ids);
    if (!*ids)
        return fail_memory();
    size_t present = rchan_workers(*ids, capacity);
    *count = MIN(present, capacity);
    return RCHAN_OK;
}

/* Counts the workers on other hosts, without sending them anything. */
static rchan_status inventory_count(struct inventory *out) {
    FREE_AUTO int *ids = NULL;
    size_t present = 0;
    TRY(list_workers(&ids, &present));
    *out = (struct inventory){.cores_each = SIZE_MAX};
    rchan_process_info info;
    for (size_t i = 0; i < present; i++)
        out->workers += !rchan_process_is_local(ids[i]) && !rchan_process_describe(ids[i], &info);
    return RCHAN_OK;
}

/* Asks each worker on another host what it has, and waits until each has answered or died. They
 * look for GPUs only if `wants_gpus` is set. */
static rchan_status inventory_query(struct inventory *out, bool wants_gpus) {
    FREE_AUTO int *ids = NULL;
    size_t present = 0;
    TRY(list_workers(&ids, &present));
    FREE_AUTO struct worker_report *reports = calloc(present + 1, sizeof *reports);
    if (!reports)
        return fail_memory();
    *out = (struct inventory){0};
    size_t count = 0;
    for (size_t i = 0; i < present; i++) {
        struct worker_report *report = &reports[count];
        if (rchan_process_is_local(ids[i]) || rchan_process_describe(ids[i], &report->info))
            continue;
        if (!rchan_remotecall(&report->call, ids[i], INVENTORY_FUNCTION, wants_gpus))
            count++;
    }
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; i < count; i++) {
        status = status ? status : add_report(out, reports, i);
        rchan_release(reports[i].call);
    }
    out->cores_each = fewest_cores(reports, count);
    return status;
}

/* A load into host memory is advised to use at most MAX_HOST_WORKERS workers, and about one for
 * each BYTES_PER_HOST_WORKER. Further workers would cost more to start than they save. */
enum { MAX_HOST_WORKERS = 32, BYTES_PER_HOST_WORKER = 16 << 20 };

/* A load into a GPU uses two threads even on one core, so that one keeps the copies going while the
 * other waits for the disk. */
enum { MIN_GPU_THREADS = 2 };

/* The default limit on a tile whose rows are sent to the caller. Such a tile is in memory twice
 * while it travels. */
#define LARGEST_GATHERED_TILE (32 * MIB)

static rchan_status check_options_for_all_arrays(const rchan_load_options *options) {
    const char *refused = options->into == RCHAN_INTO_NONE ? "--into none"
                          : options->rows                  ? "--rows"
                          : options->tile_rows             ? "--tile-rows"
                          : options->out                   ? "--out"
                          : options->function              ? "a tile function"
                                                           : NULL;
    if (!refused)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID,
                           "%s is for a load of one array, and not of all the arrays", refused);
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

/* Sets the plan's GPUs, and fails unless every host that is to hold rows has one. `needs_local`
 * says whether this host is one of those. */
static rchan_status find_gpus(struct plan *plan, bool needs_local) {
    if (needs_local)
        TRY(gpus_find(&plan->device.gpu, &plan->local_gpus));
    if (plan->inventory.gpu_problem[0]) {
        plan->device.gpu = NULL;
        return rchan_fail_with(RCHAN_UNSUPPORTED, "%s", plan->inventory.gpu_problem);
    }
    if (needs_local && plan->options.gpu >= plan->local_gpus) {
        plan->device.gpu = NULL;
        return rchan_fail_with(RCHAN_NOT_FOUND, "there is no GPU %d, as this process sees only %d",
                               plan->options.gpu, plan->local_gpus);
    }
    plan->device.index = plan->options.gpu;
    if (plan->options.into == RCHAN_INTO_ARRAY)
        plan->local_gpus = 1;
    plan->gpus =
        plan->options.into == RCHAN_INTO_ARRAY ? 1 : MAX(plan->local_gpus, plan->inventory.gpus);
    return RCHAN_OK;
}

/* Chooses between GPU and host memory. If the caller reads, the workers on other hosts are only
 * counted and not queried, because they may be busy and the load must not wait for them. */
static rchan_status choose_device(struct plan *plan, size_t workers) {
    rchan_device wanted = plan->options.device;
    TRY(plan->caller_reads ? inventory_count(&plan->inventory)
                           : inventory_query(&plan->inventory, wanted != RCHAN_DEVICE_CPU));
    rchan_status status = RCHAN_OK;
    if (wanted != RCHAN_DEVICE_CPU)
        status = find_gpus(plan, plan->options.into == RCHAN_INTO_ARRAY ||
                                     !plan->inventory.workers || workers > plan->inventory.workers);
    if (status == RCHAN_NOT_FOUND)
        return status;
    if (status && wanted == RCHAN_DEVICE_GPU)
        return rchan_fail_with(status, "%s; load into host memory with --device cpu",
                               rchan_error());
    if (status)
        snprintf(plan->summary.fallback, sizeof plan->summary.fallback, "%s", rchan_error());
    plan->summary.device = plan->options.device = plan->gpus ? RCHAN_DEVICE_GPU : RCHAN_DEVICE_CPU;
    return RCHAN_OK;
}

/* Returns how many of the `workers` are on this host. */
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

/* The workers of a host divide its cores among them. A caller that reads sizes its threads for all
 * the cores, because the workers may be busy with other calls. */
static rchan_status choose_threads(struct plan *plan, size_t workers, size_t cores) {
    size_t sharers = local_workers(plan, workers);
    rchan_io_options for_caller;
    TRY(resolve_io(&for_caller, plan, cores));
    plan->caller_threads = for_caller.read_threads;
    return resolve_io(&plan->options.io, plan,
                      MIN(plan->inventory.cores_each, sharers ? cores / sharers : cores));
}

/* Returns the number of workers to recommend. A caller that reads has its own threads, so it needs
 * workers only for a decoder that cannot run on several threads. */
static int suitable_workers(const struct plan *plan, const rchan_source *source, size_t cores) {
    size_t bytes = rows_count(rows_wanted(source, &plan->options)) * source->layout.row_bytes;
    int on_host = (int)MIN(MIN(cores, 1 + bytes / BYTES_PER_HOST_WORKER), MAX_HOST_WORKERS);
    if (plan->inventory.workers)
        return (int)rchan_workers(NULL, 0);
    if (plan->caller_reads)
        return source->needs_processes ? on_host - 1 : 0;
    return plan->gpus ? plan->gpus : on_host;
}

/* Gives the GPU memory that the load could use. For the caller's array that is the GPU's free
 * memory. For GPUs that only workers use it is their total size, because asking what is free would
 * make the caller create a context on each. */
static rchan_status measure_gpu_memory(size_t *available, const struct plan *plan, size_t workers) {
    struct device device = plan->device;
    if (plan->options.into == RCHAN_INTO_ARRAY) {
        PRESERVE_CURRENT_GPU(device);
        TRY(device_select(device));
        return device_check(device, "say how much memory is free",
                            device.gpu->available(available));
    }
    *available = plan->inventory.gpu_bytes;
    for (; device.gpu && device.index < MIN(plan->local_gpus, (int)local_workers(plan, workers));
         device.index++) {
        size_t capacity = 0;
        TRY(device_check(device, "report its size", device.gpu->capacity(&capacity, device.index)));
        *available += capacity;
    }
    return RCHAN_OK;
}

const char *plan_memory_hint(const rchan_source *source, rchan_destination into) {
    if (source->is_all_arrays)
        return "load fewer of the arrays with --names";
    return into == RCHAN_INTO_NONE ? "use smaller tiles or fewer workers"
                                   : "stream the rows with --into none (RCHAN_INTO_NONE)";
}

/* Fails with RCHAN_NO_MEMORY if the rows would not fit. It also decides two things from the memory
 * that is left: the page cache's budget, and whether a streaming worker may hold a second tile. */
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
    size_t available = host_available;
    if (plan->gpus)
        TRY(measure_gpu_memory(&available, plan, workers));
    plan->cache_budget = input_cache_budget(host_available, plan->gpus ? 0 : needed);
    plan->reads_ahead = !streams || needed <= available / 4;
    if (needed <= available)
        return RCHAN_OK;
    const char *hint = plan_memory_hint(source, plan->options.into);
    if (plan->gpus && is_array)
        return rchan_fail_with(RCHAN_NO_MEMORY,
                               "the load needs %.3g GB, but %.3g GB of GPU %d's memory is free; %s",
                               gigabytes(needed), gigabytes(available), plan->device.index, hint);
    return rchan_fail_with(RCHAN_NO_MEMORY, "the load needs %.3g GB, but %.3g GB of %s; %s",
                           gigabytes(needed), gigabytes(available),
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
    plan->summary.workers = suitable_workers(plan, source, cores);
    workers = workers ? workers : (size_t)MAX(plan->summary.workers, 1);
    TRY(choose_threads(plan, workers, cores));
    if (!plan->gpus && given->device == RCHAN_DEVICE_AUTO &&
        options->io.compat_mode == RCHAN_MODE_OFF)
        return rchan_fail_with(RCHAN_UNSUPPORTED,
                               "compat_mode is OFF, which insists on cuFile, but %s; "
                               "load into host memory with --device cpu",
                               plan->summary.fallback);
    plan->workers_send_rows =
        plan->gpus ? plan->caller_reads && source->needs_processes : options->private_memory;
    bool has_others = workers > 1 || plan->summary.workers || !is_only_worker();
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
    struct saved_error saved;
    error_save(&saved);
    PLAN_AUTO struct plan plan = {0};
    TEMP_FILE_AUTO struct temp_file trial = {0};
    TRY(plan_make(&plan, source, &known, MAX(workers, 0)));
    if (known.out)
        TRY(output_open(&trial, &(size_t){0}, known.out, source, rows_count(plan.tiling.rows)));
    *out = plan.summary;
    return error_restore(&saved, RCHAN_OK);
}
