/* The caller's side of a load: rchan_load, and the coordinator that hands out tiles and collects
 * their results. The other side is in worker.c and session.c.
 *
 * Life cycle:
 * 1. coordinator_open makes the jobs and results channels, and subscribes to notices of workers
 *    that join or exit.
 * 2. plan_make chooses the device and cuts the tiles. The decisions are packed as the spec.
 * 3. coordinator_start puts every tile's index in the jobs channel, and starts one long call on
 *    each worker. In a load into an array with no tile function, the caller also opens a session of
 *    its own.
 * 4. coordinator_collect takes results and notices until every tile is in place. While none is
 *    waiting, it reads tiles through the caller's session.
 * 5. The tiles are digested, if the options ask for that. If a worker has died by the end of this
 *    step, its tiles are lost and the load goes back to step 4.
 * 6. coordinator_close closes the channels and waits for the workers to stop. The output file is
 *    then published.
 *
 * Failures: when a worker dies, the jobs channel takes back the tiles that it had leased. The
 * coordinator queues a tile again if it was resident on the dead worker, or if a worker gave up on
 * it. That is why the jobs channel stays open until the end.
 *
 * Locks: there are none, because only the thread that called rchan_load uses the coordinator and
 * the dataset. In step 5, pool threads digest the caller's array, each writing a different
 * digest. */
#include "abi/sized.h"
#include "loaders/base/support.h"
#include "loaders/load/dataset.h"
#include "loaders/load/outcome.h"
#include "loaders/load/output.h"
#include "loaders/load/plan.h"
#include "loaders/load/resident.h"
#include "loaders/load/session.h"
#include "loaders/load/worker.h"
#include "loaders/source/source.h"

#include <stdio.h>

struct worker_slot {
    int id;
    rchan_future *call;   /* NULL if the worker has exited, or was not asked to read */
    rchan_channel *setup; /* carries the call's arguments; see worker_start */
    bool gave_up;
};

struct coordinator {
    rchan_dataset *dataset;
    rchan_load_progress *progress;
    void *progress_context;

    struct worker_call call; /* what workers are sent, with the jobs and results channels */
    rchan_channel *notices;
    rchan_object *writer;    /* the output writer, or NULL */
    struct session *session; /* the caller's own session, or NULL */
    struct worker_slot *workers;
    size_t worker_count;
    bool caller_reads_alone;
    size_t tiles_in_place, bytes_in_place;
    char exit_reason[512];    /* why the most recent worker to exit did so */
    char give_up_reason[512]; /* why the most recent worker to give up did so */
};

/* How often the caller checks for a failed call, a tile that has returned to the jobs channel, or
 * an interrupt. */
enum { CHECK_INTERVAL_MS = 100 };

static struct worker_slot *find_worker(const struct coordinator *coordinator, int id) {
    for (size_t i = 0; i < coordinator->worker_count; i++)
        if (coordinator->workers[i].id == id)
            return &coordinator->workers[i];
    return NULL;
}

/* Gives a slot to each worker that has none yet. rchan_workers lists the master when there is no
 * other worker, and it gets a slot only if the load began that way. */
static rchan_status list_new_workers(struct coordinator *coordinator) {
    FREE_AUTO int *ids = NULL;
    size_t count = 0;
    TRY(list_workers(&ids, &count));
    struct worker_slot *workers =
        reallocarray(coordinator->workers, coordinator->worker_count + count + 1, sizeof *workers);
    if (!workers)
        return fail_memory();
    coordinator->workers = workers;
    for (size_t i = 0; i < count; i++)
        if (!find_worker(coordinator, ids[i]) && (ids[i] != 1 || !coordinator->worker_count))
            workers[coordinator->worker_count++] = (struct worker_slot){ids[i], NULL};
    return RCHAN_OK;
}

/* Subscribes to notices before it lists the workers, so that no exit can fall between the two. Call
 * coordinator_close even if this fails. */
static rchan_status coordinator_open(struct coordinator *coordinator) {
    TRY(rchan_notices(&coordinator->notices));
    TRY(rchan_channel_new(&coordinator->call.jobs, rchan_myid(), RCHAN_UNBOUNDED, "int"));
    TRY(rchan_channel_new(&coordinator->call.results, rchan_myid(), RCHAN_UNBOUNDED, "int,any"));
    rchan_set_label(coordinator->notices, "notices");
    rchan_set_label(coordinator->call.jobs, "tile ids");
    rchan_set_label(coordinator->call.results, "tile results");
    return list_new_workers(coordinator);
}

/* Whether any worker is a process other than the caller. */
static bool coordinator_has_other_workers(const struct coordinator *coordinator) {
    return coordinator->worker_count > (find_worker(coordinator, rchan_myid()) != NULL);
}

/* Puts a tile that was in place, but has been lost, back in the jobs channel. */
static rchan_status requeue(struct coordinator *coordinator, struct tile *tile) {
    coordinator->tiles_in_place--;
    coordinator->bytes_in_place -= tile->report.bytes;
    tile->retried = true;
    tile_reset(tile);
    return rchan_put(coordinator->call.jobs, tile->report.index);
}

/* Marks a worker as gone, and queues again the tiles that were resident on it. It is safe to call
 * twice for one worker, as a failed call and a notice can both report the exit. */
static rchan_status handle_worker_exit(struct coordinator *coordinator, int worker,
                                       const char *exit_reason) {
    struct worker_slot *slot = find_worker(coordinator, worker);
    if (!slot)
        return RCHAN_OK;
    snprintf(coordinator->exit_reason, sizeof coordinator->exit_reason, "%s", exit_reason);
    rchan_release(slot->call);
    slot->call = NULL;
    for (size_t i = 0; i < coordinator->dataset->report.tiles; i++) {
        struct tile *tile = &coordinator->dataset->tiles[i];
        if (tile->resident && tile->report.worker == worker)
            TRY(requeue(coordinator, tile));
    }
    return RCHAN_OK;
}

/* Starts the load's call on each worker from slot `first` on. */
static rchan_status start_workers(struct coordinator *coordinator, size_t first) {
    for (size_t i = first; !coordinator->caller_reads_alone && i < coordinator->worker_count; i++) {
        struct worker_slot *worker = &coordinator->workers[i];
        if (worker->id == rchan_myid() && coordinator->dataset->spec->caller_reads)
            continue;
        rchan_status status =
            worker_start(&worker->call, &worker->setup, worker->id, &coordinator->call);
        TRY(status == RCHAN_DIED ? handle_worker_exit(coordinator, worker->id, rchan_error())
                                 : status);
    }
    return RCHAN_OK;
}

static rchan_status pack_worker_call(struct coordinator *coordinator, const rchan_value *spec,
                                     bool shares_destination) {
    const rchan_dataset *dataset = coordinator->dataset;
    TRY(rchan_pack(&coordinator->call.spec, spec));
    TRY(source_pack(&coordinator->call.source, dataset->spec->source));
    return shares_destination
               ? destination_pack(&coordinator->call.destination, dataset->destination)
               : rchan_pack(&coordinator->call.destination);
}

/* Queues every tile and starts the readers. If `shares_destination` is set, workers on this host
 * write straight into the caller's array; otherwise they send their rows in their results. */
static rchan_status coordinator_start(struct coordinator *coordinator, const rchan_value *spec,
                                      bool shares_destination, int caller_threads) {
    rchan_dataset *dataset = coordinator->dataset;
    bool caller_reads = dataset->spec->caller_reads;
    coordinator->caller_reads_alone = caller_reads && !coordinator_has_other_workers(coordinator);
    if (!coordinator->caller_reads_alone) {
        rchan_status status = pack_worker_call(coordinator, spec, shares_destination);
        if (status && !caller_reads)
            return status;
        /* Packing fails where GPU memory cannot be shared, for example. The caller then reads
         * alone. */
        if (status) {
            coordinator->caller_reads_alone = true;
            dataset_note_fallback(dataset, "no worker reads", rchan_error());
        }
    }
    for (size_t tile = 0; tile < dataset->report.tiles; tile++)
        TRY(rchan_put(coordinator->call.jobs, tile));
    TRY(start_workers(coordinator, 0));
    if (!caller_reads)
        return RCHAN_OK;
    struct session_setup setup = {.spec = dataset->spec,
                                  .device = dataset->destination->blocks[0]->device,
                                  .destination = dataset->destination,
                                  .jobs = coordinator->call.jobs,
                                  .results = coordinator->call.results,
                                  .threads = caller_threads,
                                  .is_caller = true};
    return session_new(&coordinator->session, &setup);
}

/* Handles a worker's exit, and sets any worker that has joined to work. */
static rchan_status handle_notice(struct coordinator *coordinator, const rchan_value *notice) {
    RCHAN_AUTO const char *event = NULL;
    RCHAN_AUTO const char *exit_reason = NULL;
    int worker = 0;
    TRY(rchan_unpack(notice, &event, &worker, &exit_reason));
    if (strcmp(event, "joined") != 0)
        TRY(handle_worker_exit(coordinator, worker, exit_reason));
    size_t known = coordinator->worker_count;
    TRY(list_new_workers(coordinator));
    return start_workers(coordinator, known);
}

/* Stores the part of a reply that depends on the destination: rows to copy into the caller's array,
 * a tile that stays in the worker's memory, or just the tile's checksum and sums. session.h lists
 * the cases. */
static rchan_status keep_tile_result(struct tile *tile, const rchan_dataset *dataset,
                                     const rchan_value *tile_result) {
    const struct load_spec *spec = dataset->spec;
    if (rchan_value_kind(tile_result) == RCHAN_KIND_ARRAY) {
        RCHAN_AUTO rchan_array *rows = NULL;
        TRY(rchan_unpack(tile_result, &rows));
        int64_t begun = rchan_span_begin();
        rchan_status status = destination_write(dataset->destination, spec, tile->report.index,
                                                rchan_array_data(rows));
        rchan_span_end(begun, "copy", NULL);
        return status;
    }
    if (spec->into == RCHAN_INTO_TILES)
        return rchan_unpack(tile_result, &tile->resident);
    tile->digested = spec->into == RCHAN_INTO_NONE && digest_wanted(spec);
    return tile->digested ? digest_unpack(&tile->digest, tile_result) : RCHAN_OK;
}

/* Records that a worker has left the load, and queues the tile that it failed on, if there is
 * one. */
static rchan_status handle_give_up(struct coordinator *coordinator, const rchan_value *outcome) {
    RCHAN_AUTO const char *error = NULL;
    int worker = 0;
    int64_t tile = 0;
    TRY(rchan_value_at(outcome, 1, &worker, &tile, &error));
    find_worker(coordinator, worker)->gave_up = true;
    snprintf(coordinator->give_up_reason, sizeof coordinator->give_up_reason, "%s", error);
    if (coordinator->dataset->spec->caller_reads)
        dataset_note_fallback(coordinator->dataset, "a worker left its tiles to the caller", error);
    return tile < 0 ? RCHAN_OK : rchan_put(coordinator->call.jobs, tile);
}

/* Handles one item of the results channel. A resident tile's result can arrive after the notice of
 * its worker's exit, and that tile is queued again at once. */
static rchan_status handle_result(struct coordinator *coordinator, const rchan_value *outcome) {
    rchan_dataset *dataset = coordinator->dataset;
    RCHAN_AUTO rchan_value *reply = NULL;
    RCHAN_AUTO rchan_value *tile_result = NULL;
    RCHAN_AUTO rchan_value *packed_counters = NULL;
    size_t index = 0;
    int attempt = 0;
    int kind = 0;
    if (!rchan_value_at(outcome, 0, &kind) && kind == WORKER_GAVE_UP)
        return handle_give_up(coordinator, outcome);
    TRY(outcome_unpack(&reply, outcome));
    TRY(rchan_value_at(reply, 0, &index));
    struct tile *tile = &dataset->tiles[index];
    rchan_tile_report *report = &tile->report;
    TRY(rchan_unpack(reply, &index, &attempt, &report->worker, &report->seconds, &packed_counters,
                     &report->value, &tile_result));
    TRY(keep_tile_result(tile, dataset, tile_result));
    struct read_counters counters = {0};
    memcpy(&counters, rchan_value_bytes(packed_counters),
           MIN(rchan_value_length(packed_counters), sizeof counters - 1));
    dataset_note_paths(dataset, tile, &counters);
    tile->retried |= attempt > 1;
    coordinator->tiles_in_place++;
    coordinator->bytes_in_place += report->bytes;
    bool its_worker_has_exited = tile->resident && !find_worker(coordinator, report->worker)->call;
    if (its_worker_has_exited)
        return requeue(coordinator, tile);
    if (!coordinator->progress)
        return RCHAN_OK;
    return coordinator->progress(report, coordinator->bytes_in_place, dataset->report.layout.bytes,
                                 coordinator->progress_context);
}

/* Called when no result is waiting. Fails if the load can never finish: a tile has used up its
 * attempts, or every worker has exited or run out of memory. */
static rchan_status check_progress(const struct coordinator *coordinator) {
    if (rchan_join(coordinator->call.jobs, 0) == RCHAN_FAILED)
        return rchan_fail(
            "every worker that reads a certain tile dies (%s); in the jobs channel, %s",
            coordinator->exit_reason, rchan_error());
    if (coordinator->dataset->spec->caller_reads)
        return RCHAN_OK;
    bool any_is_full = false;
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        if (coordinator->workers[i].call && !coordinator->workers[i].gave_up)
            return RCHAN_OK;
        any_is_full = any_is_full || coordinator->workers[i].call;
    }
    if (!any_is_full)
        return rchan_fail_with(RCHAN_DIED, "no worker is left to load: %s",
                               coordinator->exit_reason);
    const struct load_spec *spec = coordinator->dataset->spec;
    return rchan_fail_with(RCHAN_NO_MEMORY,
                           "every worker is full, with %zu of %zu tiles loaded: %s; %s",
                           coordinator->tiles_in_place, coordinator->dataset->report.tiles,
                           coordinator->give_up_reason, plan_memory_hint(spec->source, spec->into));
}

/* Fails if a worker's call has failed. A worker normally puts its failure in the results channel,
 * but one that is out of memory may be unable to. */
static rchan_status check_calls(const struct coordinator *coordinator) {
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        rchan_status status =
            coordinator->workers[i].call ? rchan_wait(coordinator->workers[i].call, 0) : RCHAN_OK;
        if (status && status != RCHAN_TIMEOUT && status != RCHAN_DIED)
            return status;
    }
    return RCHAN_OK;
}

/* Does one step of the caller's own session. Returns RCHAN_TIMEOUT if there is no tile to read. A
 * session that ends has already put its failure in the results channel, so it is just released. */
static rchan_status read_some(struct coordinator *coordinator) {
    rchan_status status =
        coordinator->session ? session_step(coordinator->session, 0) : RCHAN_TIMEOUT;
    if (status != RCHAN_CLOSED)
        return status;
    rchan_release(coordinator->session);
    coordinator->session = NULL;
    return RCHAN_OK;
}

/* Takes results and notices until every tile is in place. Only a wait with a timeout above zero
 * notices an interrupt or a cancellation. So a caller that is busy reading waits for 1 ms once in
 * each CHECK_INTERVAL_MS. */
static rchan_status coordinator_collect(struct coordinator *coordinator) {
    rchan_channel *const channels[] = {coordinator->call.results, coordinator->notices};
    double last_check = seconds_now();
    while (coordinator->tiles_in_place < coordinator->dataset->report.tiles) {
        RCHAN_AUTO rchan_value *item = NULL;
        size_t which = 0;
        bool check_is_due = seconds_now() - last_check > CHECK_INTERVAL_MS / 1e3;
        rchan_status status = rchan_select(channels, 2, check_is_due ? 1 : 0, &which, &item);
        if (check_is_due && status == RCHAN_TIMEOUT)
            last_check = seconds_now();
        if (status == RCHAN_TIMEOUT) {
            status = read_some(coordinator);
            if (!status)
                continue;
        }
        if (status == RCHAN_TIMEOUT) {
            TRY(check_progress(coordinator));
            status = rchan_select(channels, 2, CHECK_INTERVAL_MS, &which, &item);
        }
        if (status == RCHAN_TIMEOUT)
            status = check_calls(coordinator);
        else if (!status)
            status = which ? handle_notice(coordinator, item) : handle_result(coordinator, item);
        TRY(status);
    }
    return RCHAN_OK;
}

/* Ends the load, and returns once no worker can use its memory or files. Closing the channels makes
 * each worker stop at its next lease or reply. If the caller reads, it does not wait for a worker
 * that is still busy with other work and never began. Any other load waits for every call, and so
 * leaves no object behind. The error message is preserved. */
static void coordinator_close(struct coordinator *coordinator) {
    PRESERVE_FAILURE_VALUE();
    PRESERVE_ERROR();
    bool caller_reads = coordinator->dataset && coordinator->dataset->spec->caller_reads;
    rchan_close(coordinator->call.results, NULL);
    rchan_close(coordinator->call.jobs, NULL);
    rchan_release(coordinator->session);
    for (size_t tile = 0; !rchan_take_within(coordinator->call.jobs, 0, &tile);)
        continue;
    for (size_t i = 0; i < coordinator->worker_count; i++)
        worker_end(coordinator->workers[i].call, coordinator->workers[i].setup, !caller_reads);
    output_writer_close(coordinator->writer);
    free(coordinator->workers);
    rchan_release(coordinator->call.spec);
    rchan_release(coordinator->call.source);
    rchan_release(coordinator->call.destination);
    rchan_release(coordinator->call.jobs);
    rchan_release(coordinator->call.results);
    rchan_release(coordinator->notices);
}

enum { MAX_DIGEST_DEATHS = 3 };

/* Takes one resident tile's digest. `started` is the status of starting the call. If the worker has
 * died, its tiles are queued again for the next round. The death is counted against the first of
 * its tiles that had no digest yet, and the load fails when a tile reaches MAX_DIGEST_DEATHS. */
static rchan_status await_digest(struct coordinator *coordinator, struct tile *tile,
                                 rchan_status started, rchan_future *call) {
    RCHAN_AUTO rchan_value *outcome = NULL;
    RCHAN_AUTO rchan_value *packed = NULL;
    rchan_status status = started ? started : rchan_fetch(call, &outcome);
    if (status == RCHAN_DIED && tile->resident && ++tile->digest_deaths == MAX_DIGEST_DEATHS)
        return rchan_fail("every worker that sums tile %zu or writes it out dies (%s)",
                          tile->report.index, rchan_error());
    if (status == RCHAN_DIED)
        return handle_worker_exit(coordinator, tile->report.worker, rchan_error());
    TRY(status);
    TRY(outcome_unpack(&packed, outcome));
    tile->digested = tile->resident != NULL; /* the tile may have been lost since the call */
    return digest_unpack(&tile->digest, packed);
}

static rchan_status digest_residents(struct coordinator *coordinator) {
    struct tile *tiles = coordinator->dataset->tiles;
    size_t count = coordinator->dataset->report.tiles;
    FREE_AUTO rchan_future **calls = calloc(count + 1, sizeof(rchan_future *));
    if (!calls)
        return fail_memory();
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < count; i++) {
        if (!tiles[i].resident || tiles[i].digested)
            continue;
        rchan_status started = resident_start_digest(&calls[i], tiles[i].resident);
        if (started)
            status = await_digest(coordinator, &tiles[i], started, NULL);
    }
    for (size_t i = 0; !status && i < count; i++)
        if (calls[i])
            status = await_digest(coordinator, &tiles[i], RCHAN_OK, calls[i]);
    /* Wait even after a failure. A call could still open the output by its alias, whose descriptor
     * number may soon belong to another file. */
    calls_end(calls, count, status);
    return status;
}

/* The result that completes a load may be taken while the notice of an exit is still waiting. */
static rchan_status handle_late_exits(struct coordinator *coordinator) {
    rchan_process_info unused;
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        const struct worker_slot *worker = &coordinator->workers[i];
        if (worker->call && rchan_process_describe(worker->id, &unused) == RCHAN_DIED)
            TRY(handle_worker_exit(coordinator, worker->id, rchan_error()));
    }
    return RCHAN_OK;
}

static rchan_status collect_and_digest(struct coordinator *coordinator, double start) {
    rchan_dataset *dataset = coordinator->dataset;
    const struct load_spec *spec = dataset->spec;
    do {
        TRY(coordinator_collect(coordinator));
        dataset->report.seconds = seconds_now() - start;
        if (digest_wanted(spec) && spec->into == RCHAN_INTO_TILES)
            TRY(digest_residents(coordinator));
        else if (digest_wanted(spec) && spec->into == RCHAN_INTO_ARRAY)
            TRY(dataset_digest_destination(dataset));
        if (spec->into == RCHAN_INTO_TILES)
            TRY(handle_late_exits(coordinator));
    } while (coordinator->tiles_in_place < spec->tiling.tiles);
    return RCHAN_OK;
}

static rchan_status pack_spec(rchan_value **out, const struct plan *plan,
                              const rchan_source *source, struct temp_file *output,
                              struct coordinator *coordinator) {
    const rchan_load_options *options = &plan->options;
    struct load_spec fields = {
        .tiling = plan->tiling,
        .into = options->into,
        .gpus = plan->gpus,
        .array_gpu = plan->device.index,
        .caller_reads = plan->caller_reads,
        .readers = coordinator->worker_count +
                   (plan->caller_reads && coordinator_has_other_workers(coordinator)),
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
        TRY(output_open(output, &fields.out_offset, options->out, source,
                        rows_count(plan->tiling.rows)));
        TRY(output_writer_new(&coordinator->writer, &output->file));
        fields.writer = coordinator->writer;
    }
    return spec_pack(out, &fields);
}

/* One array on the host is shared memory unless the options say otherwise, because programs may
 * rely on seeing what their forked children write to it. A source of all arrays gets private
 * memory, which is faster to fill, when there is no worker to share it with. */
static rchan_status make_destination(struct coordinator *coordinator, const struct plan *plan) {
    const struct load_spec *spec = coordinator->dataset->spec;
    bool is_private = plan->options.private_memory || (rchan_source_arrays(spec->source) &&
                                                       !coordinator_has_other_workers(coordinator));
    rchan_status status = destination_new(&coordinator->dataset->destination, spec, plan->device,
                                          is_private ? BLOCK_PRIVATE : BLOCK_SHARED);
    if (status == RCHAN_NO_MEMORY)
        rchan_fail("%s; %s", rchan_error(), plan_memory_hint(spec->source, spec->into));
    return status;
}

static rchan_status plan_and_run(struct coordinator *coordinator, struct temp_file *output,
                                 const rchan_source *source, const rchan_load_options *options) {
    double start = seconds_now();
    PLAN_AUTO struct plan plan = {0};
    RCHAN_AUTO rchan_value *packed_spec = NULL;
    RCHAN_AUTO struct load_spec *spec = NULL;
    TRY(coordinator_open(coordinator));
    TRY(plan_make(&plan, source, options, coordinator->worker_count));
    TRY(pack_spec(&packed_spec, &plan, source, output, coordinator));
    TRY(spec_unpack(&spec, packed_spec, source));
    TRY(dataset_new(&coordinator->dataset, spec));
    coordinator->dataset->report.workers = coordinator->worker_count;
    coordinator->progress = options->progress;
    coordinator->progress_context = options->progress_context;
    if (spec->into == RCHAN_INTO_ARRAY)
        TRY(make_destination(coordinator, &plan));
    TRY(coordinator_start(coordinator, packed_spec,
                          spec->into == RCHAN_INTO_ARRAY && !plan.workers_send_rows,
                          plan.caller_threads));
    return collect_and_digest(coordinator, start);
}

rchan_status rchan_load_sized(rchan_dataset **out, const rchan_source *source,
                              const rchan_load_options *options, size_t options_size) {
    if (!out || !source)
        return rchan_fail_with(RCHAN_INVALID, "rchan_load needs an out and a source");
    rchan_load_options known;
    TRY(sized_read(&known, sizeof known, options, options_size));
    struct saved_error saved;
    error_save(&saved);
    TEMP_FILE_AUTO struct temp_file output = {0};
    struct coordinator coordinator = {0};
    rchan_status status = plan_and_run(&coordinator, &output, source, &known);
    coordinator_close(&coordinator);

    RCHAN_AUTO rchan_dataset *dataset = coordinator.dataset;
    TRY(status);
    if (output.target)
        TRY(output_finish(&output));
    dataset_finish_report(dataset);
    return error_restore(&saved, retain_into(out, dataset));
}
