#include "loaders/load/farm.h"

#include "loaders/base/support.h"
#include "loaders/load/outcome.h"
#include "loaders/load/output_writer.h"
#include "loaders/load/plan.h"
#include "loaders/source/source.h"

#include <stdio.h>

/* How often the caller looks for a failed call, a tile that has come back, or an interrupt. */
enum { CHECK_INTERVAL_MS = 100 };

static struct worker_slot *find_worker(const struct farm *farm, int id) {
    for (size_t i = 0; i < farm->worker_count; i++)
        if (farm->workers[i].id == id)
            return &farm->workers[i];
    return NULL;
}

/* The master counts as a worker only in a load that began with no others. */
static rchan_status list_new_workers(struct farm *farm) {
    size_t capacity = rchan_workers(NULL, 0);
    FREE_AUTO int *ids = calloc(capacity, sizeof *ids);
    struct worker_slot *workers =
        ids ? reallocarray(farm->workers, farm->worker_count + capacity, sizeof *workers) : NULL;
    if (!workers)
        return fail_allocation();
    farm->workers = workers;
    size_t present = rchan_workers(ids, capacity);
    for (size_t i = 0; i < MIN(present, capacity); i++)
        if (!find_worker(farm, ids[i]) && (ids[i] != 1 || !farm->worker_count))
            workers[farm->worker_count++] = (struct worker_slot){ids[i], NULL};
    return RCHAN_OK;
}

/* It listens before it asks who is there, so that no death falls between the two. */
rchan_status farm_open(struct farm *farm) {
    TRY(rchan_notices(&farm->notices));
    TRY(rchan_channel_new(&farm->call.jobs, rchan_myid(), RCHAN_UNBOUNDED, "int"));
    TRY(rchan_channel_new(&farm->call.results, rchan_myid(), RCHAN_UNBOUNDED, "int,any"));
    rchan_set_label(farm->notices, "notices");
    rchan_set_label(farm->call.jobs, "tile ids");
    rchan_set_label(farm->call.results, "tile results");
    return list_new_workers(farm);
}

bool coordinator_has_other_workers(const struct farm *farm) {
    return farm->worker_count > (find_worker(farm, rchan_myid()) != NULL);
}

static rchan_status start_workers(struct farm *farm, size_t first) {
    for (size_t i = first; !farm->caller_reads_alone && i < farm->worker_count; i++) {
        struct worker_slot *worker = &farm->workers[i];
        if (worker->id == rchan_myid() && farm->dataset->job->caller_reads)
            continue;
        rchan_status status = worker_start(&worker->call, &worker->setup, worker->id, &farm->call);
        TRY(status == RCHAN_DIED ? farm_lose(farm, worker->id, rchan_error()) : status);
    }
    return RCHAN_OK;
}

static rchan_status pack_worker_call(struct farm *farm, const rchan_value *job,
                                     bool shares_destination) {
    const rchan_dataset *dataset = farm->dataset;
    TRY(rchan_pack(&farm->call.job, job));
    TRY(source_pack(&farm->call.source, dataset->job->source));
    return shares_destination ? destination_pack(&farm->call.destination, dataset->destination)
                              : rchan_pack(&farm->call.destination);
}

rchan_status farm_start(struct farm *farm, const rchan_value *job, bool shares_destination,
                        int caller_threads) {
    rchan_dataset *dataset = farm->dataset;
    bool caller_reads = dataset->job->caller_reads;
    farm->caller_reads_alone = caller_reads && !coordinator_has_other_workers(farm);
    if (!farm->caller_reads_alone) {
        rchan_status status = pack_worker_call(farm, job, shares_destination);
        if (status && !caller_reads)
            return status;
        if ((farm->caller_reads_alone = status)) /* as where GPU memory cannot be shared */
            dataset_note_fallback(dataset, "no worker reads", rchan_error());
    }
    for (size_t tile = 0; tile < dataset->report.tiles; tile++)
        TRY(rchan_put(farm->call.jobs, tile));
    TRY(start_workers(farm, 0));
    if (!caller_reads)
        return RCHAN_OK;
    struct session_setup setup = {.job = dataset->job,
                                  .site = dataset->destination->blocks[0]->site,
                                  .destination = dataset->destination,
                                  .jobs = farm->call.jobs,
                                  .results = farm->call.results,
                                  .threads = caller_threads,
                                  .is_caller = true};
    return session_new(&farm->session, &setup);
}

static rchan_status requeue(struct farm *farm, struct tile *tile) {
    farm->tiles_in_place--;
    farm->bytes_in_place -= tile->report.bytes;
    tile->retried = true;
    tile_reset(tile);
    return rchan_put(farm->call.jobs, tile->report.index);
}

rchan_status farm_lose(struct farm *farm, int worker, const char *exit_reason) {
    struct worker_slot *slot = find_worker(farm, worker);
    if (!slot)
        return RCHAN_OK;
    snprintf(farm->exit_reason, sizeof farm->exit_reason, "%s", exit_reason);
    rchan_release(slot->call);
    slot->call = NULL;
    for (size_t i = 0; i < farm->dataset->report.tiles; i++) {
        struct tile *tile = &farm->dataset->tiles[i];
        if (tile->resident && tile->report.worker == worker)
            TRY(requeue(farm, tile));
    }
    return RCHAN_OK;
}

static rchan_status take_notice(struct farm *farm, const rchan_value *notice) {
    RCHAN_AUTO const char *event = NULL;
    RCHAN_AUTO const char *sentence = NULL;
    int worker = 0;
    TRY(rchan_unpack(notice, &event, &worker, &sentence));
    if (strcmp(event, "joined") != 0)
        TRY(farm_lose(farm, worker, sentence));
    size_t known = farm->worker_count;
    TRY(list_new_workers(farm));
    return start_workers(farm, known);
}

static rchan_status keep_tile_result(struct tile *tile, const rchan_dataset *dataset,
                                     const rchan_value *tile_result) {
    const struct job *job = dataset->job;
    if (rchan_value_kind(tile_result) == RCHAN_KIND_ARRAY) {
        RCHAN_AUTO rchan_array *rows = NULL;
        TRY(rchan_unpack(tile_result, &rows));
        int64_t begun = rchan_span_begin();
        rchan_status status =
            destination_write(destination_tile(dataset->destination, job, tile->report.index),
                              rchan_array_data(rows), &job->io);
        rchan_span_end(begun, "copy", NULL);
        return status;
    }
    if (job->into == RCHAN_INTO_TILES)
        return rchan_unpack(tile_result, &tile->resident);
    tile->digested = job->into == RCHAN_INTO_NONE && digest_wanted(job);
    return tile->digested ? digest_unpack(&tile->digest, tile_result) : RCHAN_OK;
}

static rchan_status take_back(struct farm *farm, const rchan_value *outcome) {
    RCHAN_AUTO const char *error = NULL;
    int worker = 0;
    int64_t tile = 0;
    TRY(rchan_value_at(outcome, 1, &worker, &tile, &error));
    find_worker(farm, worker)->gave_up = true;
    snprintf(farm->give_up_reason, sizeof farm->give_up_reason, "%s", error);
    if (farm->dataset->job->caller_reads)
        dataset_note_fallback(farm->dataset, "a worker left its tiles to the caller", error);
    return tile < 0 ? RCHAN_OK : rchan_put(farm->call.jobs, tile);
}

static rchan_status take_result(struct farm *farm, const rchan_value *outcome) {
    rchan_dataset *dataset = farm->dataset;
    RCHAN_AUTO rchan_value *reply = NULL;
    RCHAN_AUTO rchan_value *tile_result = NULL;
    RCHAN_AUTO rchan_value *paths = NULL;
    size_t index = 0;
    int attempt = 0;
    int kind = 0;
    if (!rchan_value_at(outcome, 0, &kind) && kind == WORKER_GAVE_UP)
        return take_back(farm, outcome);
    TRY(outcome_unpack(&reply, outcome));
    TRY(rchan_value_at(reply, 0, &index));
    struct tile *tile = &dataset->tiles[index];
    rchan_tile_report *report = &tile->report;
    TRY(rchan_unpack(reply, &index, &attempt, &report->worker, &report->seconds, &paths,
                     &report->value, &tile_result));
    TRY(keep_tile_result(tile, dataset, tile_result));
    struct read_counters read_counters = {0};
    memcpy(&read_counters, rchan_value_bytes(paths), MIN(rchan_value_length(paths), sizeof read_counters - 1));
    dataset_note_paths(dataset, tile, &read_counters);
    tile->retried |= attempt > 1;
    farm->tiles_in_place++;
    farm->bytes_in_place += report->bytes;
    bool went_with_its_worker = tile->resident && !find_worker(farm, report->worker)->call;
    if (went_with_its_worker)
        return requeue(farm, tile);
    if (!farm->progress)
        return RCHAN_OK;
    return farm->progress(report, farm->bytes_in_place, dataset->report.layout.bytes,
                          farm->progress_context);
}

/* With nothing to take, the load has either a reader to wait for or a reason to end. */
static rchan_status check_can_finish(const struct farm *farm) {
    if (rchan_join(farm->call.jobs, 0) == RCHAN_FAILED)
        return rchan_fail("a tile ends each worker that reads it (%s); in the jobs channel, %s",
                          farm->exit_reason, rchan_error());
    if (farm->dataset->job->caller_reads)
        return RCHAN_OK;
    bool any_full = false;
    for (size_t i = 0; i < farm->worker_count; i++) {
        if (farm->workers[i].call && !farm->workers[i].gave_up)
            return RCHAN_OK;
        any_full = any_full || farm->workers[i].call;
    }
    if (!any_full)
        return rchan_fail_with(RCHAN_DIED, "no worker is left to load: %s", farm->exit_reason);
    const struct job *job = farm->dataset->job;
    return rchan_fail_with(RCHAN_NO_MEMORY,
                           "every worker is full, with %zu of %zu tiles loaded: %s; %s",
                           farm->tiles_in_place, farm->dataset->report.tiles, farm->give_up_reason,
                           plan_memory_hint(job->source, job->into));
}

/* A worker that is short of memory may be unable even to put its failure. */
static rchan_status check_calls(const struct farm *farm) {
    for (size_t i = 0; i < farm->worker_count; i++) {
        rchan_status status =
            farm->workers[i].call ? rchan_wait(farm->workers[i].call, 0) : RCHAN_OK;
        if (status && status != RCHAN_TIMEOUT && status != RCHAN_DIED)
            return status;
    }
    return RCHAN_OK;
}

/* RCHAN_TIMEOUT if the caller has nothing to read. A session that has ended has put its failure
 * among the results. */
static rchan_status read_some(struct farm *farm) {
    rchan_status status = farm->session ? session_step(farm->session, 0) : RCHAN_TIMEOUT;
    if (status != RCHAN_CLOSED)
        return status;
    rchan_release(farm->session);
    farm->session = NULL;
    return RCHAN_OK;
}

/* Only a wait that may block notices an interrupt or a cancellation, so a caller that is busy
 * reading makes a very short one now and then. */
rchan_status farm_collect(struct farm *farm) {
    rchan_channel *const channels[] = {farm->call.results, farm->notices};
    double last_check = seconds_now();
    while (farm->tiles_in_place < farm->dataset->report.tiles) {
        RCHAN_AUTO rchan_value *item = NULL;
        size_t which = 0;
        bool check_is_due = seconds_now() - last_check > CHECK_INTERVAL_MS / 1e3;
        rchan_status status = rchan_select(channels, 2, check_is_due, &which, &item);
        if (check_is_due && status == RCHAN_TIMEOUT)
            last_check = seconds_now();
        if (status == RCHAN_TIMEOUT && !(status = read_some(farm)))
            continue;
        if (status == RCHAN_TIMEOUT) {
            TRY(check_can_finish(farm));
            status = rchan_select(channels, 2, CHECK_INTERVAL_MS, &which, &item);
        }
        if (status == RCHAN_TIMEOUT)
            status = check_calls(farm);
        else if (!status)
            status = which ? take_notice(farm, item) : take_result(farm, item);
        TRY(status);
    }
    return RCHAN_OK;
}

/* A worker stops at its next reply or lease, and a dead one has exited. A caller that reads
 * does not wait for a worker that is busy with something else. Any other load leaves no object. */
void farm_close(struct farm *farm) {
    FREE_AUTO char *error = strdup(rchan_error());
    bool caller_reads = farm->dataset && farm->dataset->job->caller_reads;
    rchan_close(farm->call.results, NULL);
    rchan_close(farm->call.jobs, NULL);
    rchan_release(farm->session);
    for (size_t tile = 0; !rchan_take_within(farm->call.jobs, 0, &tile);)
        continue;
    for (size_t i = 0; i < farm->worker_count; i++)
        worker_end(farm->workers[i].call, farm->workers[i].setup, !caller_reads);
    output_writer_close(farm->writer);
    free(farm->workers);
    rchan_release(farm->call.job);
    rchan_release(farm->call.source);
    rchan_release(farm->call.destination);
    rchan_release(farm->call.jobs);
    rchan_release(farm->call.results);
    rchan_release(farm->notices);
    restore_error(RCHAN_OK, error);
}
