/* A load from start to end: plan it, farm the tiles out, and then digest them where they are. */
#include "abi/sized.h"
#include "loaders/base/support.h"
#include "loaders/load/farm.h"
#include "loaders/load/outcome.h"
#include "loaders/load/output.h"
#include "loaders/load/output_writer.h"
#include "loaders/load/plan.h"
#include "loaders/load/resident.h"

enum { MAX_DIGEST_DEATHS = 3 };

/* A tile that is lost meanwhile is queued again, and left for the next round. A worker's death is
 * laid to the first of its tiles that had not come back. */
static rchan_status await_digest(struct farm *farm, struct tile *tile, rchan_status started,
                                 rchan_future *call) {
    RCHAN_AUTO rchan_value *outcome = NULL;
    RCHAN_AUTO rchan_value *packed = NULL;
    rchan_status status = started ? started : rchan_fetch(call, &outcome);
    if (status == RCHAN_DIED && tile->resident && ++tile->digest_deaths == MAX_DIGEST_DEATHS)
        return rchan_fail("tile %zu ends each worker that sums it or writes it out (%s)",
                          tile->report.index, rchan_error());
    if (status == RCHAN_DIED)
        return farm_lose(farm, tile->report.worker, rchan_error());
    if (status || (status = outcome_unpack(&packed, outcome)))
        return status;
    tile->digested = tile->resident;
    return digest_unpack(&tile->digest, packed);
}

static rchan_status digest_residents(struct farm *farm) {
    struct tile *tiles = farm->dataset->tiles;
    size_t count = farm->dataset->report.tiles;
    FREE_AUTO rchan_future **calls = calloc(count + 1, sizeof(rchan_future *));
    if (!calls)
        return fail_allocation();
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < count; i++)
        if (tiles[i].resident && !tiles[i].digested &&
            (status = resident_start_digest(&calls[i], tiles[i].resident)))
            status = await_digest(farm, &tiles[i], status, NULL);
    for (size_t i = 0; !status && i < count; i++)
        if (calls[i])
            status = await_digest(farm, &tiles[i], RCHAN_OK, calls[i]);
    calls_end(calls, count, status); /* each could still open the output, by a name soon reused */
    return status;
}

static rchan_status collect_and_digest(struct farm *farm, double start) {
    rchan_dataset *dataset = farm->dataset;
    const struct job *job = dataset->job;
    do {
        TRY(farm_collect(farm));
        dataset->report.seconds = seconds_now() - start;
        if (digest_wanted(job) && job->into == RCHAN_INTO_TILES)
            TRY(digest_residents(farm));
        else if (digest_wanted(job) && job->into == RCHAN_INTO_ARRAY)
            TRY(dataset_digest_destination(dataset));
    } while (farm->tiles_in_place < job->tiling.tiles);
    return RCHAN_OK;
}

static rchan_status pack_spec(rchan_value **out, const struct plan *plan, const rchan_source *source,
                             struct draft *output, struct farm *farm) {
    const rchan_load_options *options = &plan->options;
    struct job draft = {
        .tiling = plan->tiling,
        .into = options->into,
        .gpus = plan->gpus,
        .array_gpu = plan->site.device,
        .caller_reads = plan->caller_reads,
        .readers = farm->worker_count + (plan->caller_reads && coordinator_has_other_workers(farm)),
        .reads_ahead = plan->reads_ahead,
        .cache_budget = plan->cache_budget,
        .io = options->io,
        .stats = options->stats,
        .checksum = options->checksum,
        .function = options->function ? options->function : "",
        .args = options->args,
        .out = options->out ? options->out : "",
        .out_alias = output->alias,
    };
    if (options->out) {
        TRY(output_open(output, &draft.out_offset, options->out, source,
                        rows_count(plan->tiling.rows)));
        TRY(output_writer_new(&farm->writer, &output->file));
        draft.writer = farm->writer;
    }
    return spec_pack(out, &draft);
}

/* One array on the host is shared memory unless the caller says otherwise, since programs may count
 * on seeing what their forked children write to it. */
static rchan_status make_destination(struct farm *farm, const struct plan *plan) {
    const struct job *job = farm->dataset->job;
    bool is_private = plan->options.private_memory ||
                      (rchan_source_arrays(job->source) && !coordinator_has_other_workers(farm));
    rchan_status status = destination_new(&farm->dataset->destination, job, plan->site,
                                          is_private ? BLOCK_PRIVATE : BLOCK_SHARED);
    if (status == RCHAN_NO_MEMORY)
        rchan_fail("%s; %s", rchan_error(), plan_memory_hint(job->source, job->into));
    return status;
}

static rchan_status plan_and_run(struct farm *farm, struct draft *output,
                                 const rchan_source *source, const rchan_load_options *options) {
    double start = seconds_now();
    PLAN_AUTO struct plan plan = {0};
    RCHAN_AUTO rchan_value *packed_spec = NULL;
    RCHAN_AUTO struct job *job = NULL;
    TRY(farm_open(farm));
    TRY(plan_make(&plan, source, options, farm->worker_count));
    TRY(pack_spec(&packed_spec, &plan, source, output, farm));
    TRY(spec_unpack(&job, packed_spec, source));
    TRY(dataset_new(&farm->dataset, job));
    farm->dataset->report.workers = farm->worker_count;
    farm->progress = options->progress;
    farm->progress_context = options->progress_context;
    if (job->into == RCHAN_INTO_ARRAY)
        TRY(make_destination(farm, &plan));
    TRY(farm_start(farm, packed_spec, job->into == RCHAN_INTO_ARRAY && !plan.workers_send_rows,
                   plan.caller_threads));
    return collect_and_digest(farm, start);
}

rchan_status rchan_load_sized(rchan_dataset **out, const rchan_source *source,
                              const rchan_load_options *options, size_t options_size) {
    if (!out || !source)
        return rchan_fail_with(RCHAN_INVALID, "rchan_load needs an out and a source");
    rchan_load_options known;
    TRY(sized_read(&known, sizeof known, options, options_size));
    FREE_AUTO char *error_before = strdup(rchan_error());
    TEMP_FILE_AUTO struct draft output = {0};
    struct farm farm = {0};
    rchan_status status = plan_and_run(&farm, &output, source, &known);
    farm_close(&farm);

    RCHAN_AUTO rchan_dataset *dataset = farm.dataset;
    TRY(status);
    if (output.target)
        TRY(output_finish(&output));
    dataset_finish_report(dataset);
    return restore_error(hand_out(out, dataset), error_before);
}
