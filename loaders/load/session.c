/* One process's part in a load; session.h describes the replies. The work is done in short steps,
 * so that a caller that reads can collect results between them.
 *
 * A tile goes through these steps:
 * 1. lease_tile leases its index. If this process dies, the lease returns it to the jobs channel.
 * 2. start_tile finds memory for it and gives it to the reader, whose threads begin to read.
 * 3. Each session_step runs one of its tasks. When few tasks are left, look_ahead leases and starts
 *    the next tile, so that the threads and the GPU's bus are not idle between tiles. A session
 *    thus holds at most two tiles.
 * 4. finish_tile waits for the reader, runs the tile function, and packs the result.
 * 5. `reply` puts that in the results channel and finishes the lease, in one operation. A tile that
 *    will not be finished here goes back to the jobs channel through return_tile.
 *
 * Locks: there are none, because one thread uses a session. The reader's threads touch only a
 * tile's `reading` and its block. */
#include "loaders/load/session.h"

#include "loaders/base/support.h"
#include "loaders/load/outcome.h"
#include "loaders/load/reader.h"
#include "loaders/load/resident.h"
#include "loaders/load/tile_function.h"
#include "loaders/source/source.h"

#include <stdio.h>

struct leased_tile {
    rchan_lease *lease; /* NULL while this slot holds no tile */
    int64_t index;
    struct block *block; /* NULL if the tile goes in the destination; reused when streaming */
    struct tile_read reading;
    bool is_being_read;
    bool may_look_ahead;
    double start;
    int64_t span_begun;
};

struct session {
    struct session_setup setup;
    struct reader *reader;
    /* these point into `tiles`, and swap when a tile is finished */
    struct leased_tile *current, *next;
    struct leased_tile tiles[2];
};

static void drop_lease(const struct session *session, struct leased_tile *tile) {
    rchan_release(tile->lease);
    tile->lease = NULL;
    if (session->setup.spec->into != RCHAN_INTO_NONE || (tile->block && tile->block->loans)) {
        rchan_release(tile->block);
        tile->block = NULL;
    }
}

/* Returns a tile to the jobs channel, without counting the lease as a failed attempt. */
static void return_tile(const struct session *session, struct leased_tile *tile) {
    if (tile->is_being_read)
        reader_abandon(session->reader, &tile->reading);
    tile->is_being_read = false;
    if (tile->lease)
        rchan_lease_keep(tile->lease, 0);
    drop_lease(session, tile);
}

static void session_destroy(void *handle) {
    struct session *session = handle;
    PRESERVE_CURRENT_GPU(session->setup.device);
    device_select(session->setup.device);
    return_tile(session, session->next);
    return_tile(session, session->current);
    rchan_release(session->reader);
    rchan_release(session->next->block);
    rchan_release(session->current->block);
}

rchan_status session_new(struct session **out, const struct session_setup *setup) {
    RCHAN_AUTO struct session *session = NULL;
    TRY(rchan_handle_new((void **)&session, sizeof *session, session_destroy));
    session->setup = *setup;
    session->current = &session->tiles[0];
    session->next = &session->tiles[1];
    PRESERVE_CURRENT_GPU(setup->device);
    TRY(device_select(setup->device));
    TRY(reader_new(&session->reader, setup->spec, setup->device, setup->threads));
    return retain_into(out, session);
}

static rchan_status lease_tile(const struct session *session, struct leased_tile *tile,
                               int timeout_ms) {
    TRY(rchan_lease_take(session->setup.jobs, timeout_ms, &tile->lease));
    return rchan_unpack(rchan_lease_value(tile->lease), &tile->index);
}

/* Starts reading a tile, and decides whether the next may be leased meanwhile. A tile on a later
 * attempt is read alone, because it may be what killed its previous reader. The last tiles of a
 * load are also read alone, so that each goes to whichever process is free. */
static rchan_status start_tile(const struct session *session, struct leased_tile *tile) {
    const struct load_spec *spec = session->setup.spec;
    const struct destination *destination = session->setup.destination;
    tile->start = seconds_now();
    tile->span_begun = rchan_span_begin();
    tile->may_look_ahead = spec->reads_ahead && rchan_lease_attempt(tile->lease) == 1 &&
                           spec->tiling.tiles - tile->index > spec->readers;
    if (!destination && !tile->block) {
        size_t size = spec->into == RCHAN_INTO_NONE
                          ? spec->tiling.max_rows * spec->source->layout.row_bytes
                          : spec_tile_region(spec, tile->index, NULL).size;
        TRY(block_new(&tile->block, session->setup.device, size, BLOCK_SENDABLE));
    }
    reader_start(session->reader, &tile->reading,
                 destination ? destination_tile(destination, spec, tile->index)
                             : spec_tile_region(spec, tile->index, tile->block));
    tile->is_being_read = true;
    return RCHAN_OK;
}

/* Leases and starts the next tile, if one is waiting. A failure is not reported here: the tile is
 * returned, and whoever leases it as a current tile meets the failure again. */
static void look_ahead(const struct session *session) {
    struct leased_tile *next = session->next;
    session->current->may_look_ahead = false;
    if (lease_tile(session, next, 0) || rchan_lease_attempt(next->lease) > 1 ||
        start_tile(session, next))
        return_tile(session, next);
}

static rchan_status run_function(rchan_value **out, const struct load_spec *spec,
                                 struct region region) {
    if (!spec->function[0])
        return rchan_pack(out);
    int64_t begun = rchan_span_begin();
    rchan_status status = tile_function_run(out, spec->function, spec->args, spec, region,
                                            spec->into != RCHAN_INTO_ARRAY);
    rchan_span_end(begun, "function", spec->function);
    return status;
}

static rchan_status pack_rows(rchan_value **out, struct region region) {
    if (region.block->array)
        return rchan_pack(out, region.block->array);
    RCHAN_AUTO rchan_array *rows = NULL;
    TRY(rchan_array_new(&rows, "uint8", 1, &(int64_t){(int64_t)region.size}));
    TRY(block_read(region.block, 0, region.size, rchan_array_mutable(rows)));
    return rchan_pack(out, rows);
}

static rchan_status pack_tile_result(rchan_value **out, const struct session_setup *setup,
                                     struct region region) {
    const struct load_spec *spec = setup->spec;
    if (spec->into == RCHAN_INTO_ARRAY && !setup->destination)
        return pack_rows(out, region);
    if (spec->into == RCHAN_INTO_TILES) {
        RCHAN_AUTO rchan_object *resident = NULL;
        TRY(resident_new(&resident, spec, region.tile, region.block));
        return rchan_pack(out, resident);
    }
    if (spec->into == RCHAN_INTO_NONE && digest_wanted(spec)) {
        struct digest digest;
        TRY(digest_tile(&digest, spec, region));
        return digest_pack(out, &digest);
    }
    return rchan_pack(out);
}

static rchan_status finish_tile(rchan_value **outcome, const struct session *session,
                                struct leased_tile *tile) {
    RCHAN_AUTO rchan_value *packed_counters = NULL;
    RCHAN_AUTO rchan_value *value = NULL;
    RCHAN_AUTO rchan_value *tile_result = NULL;
    RCHAN_AUTO rchan_value *reply = NULL;
    const struct read_counters *counters = &tile->reading.counters;
    tile->is_being_read = false;
    TRY(reader_finish(session->reader, &tile->reading));
    double seconds = seconds_now() - tile->start;
    TRY(run_function(&value, session->setup.spec, tile->reading.region));
    TRY(pack_tile_result(&tile_result, &session->setup, tile->reading.region));
    TRY(rchan_bytes_new(&packed_counters, counters,
                        sizeof counters->by_path + strlen(counters->fallback)));
    TRY(rchan_pack(&reply, tile->index, rchan_lease_attempt(tile->lease), rchan_myid(), seconds,
                   packed_counters, value, tile_result));
    return outcome_pack(outcome, RCHAN_OK, reply);
}

rchan_status session_pack_failure(rchan_value **out, const struct session_setup *setup,
                                  rchan_status failure, int64_t tile) {
    rchan_process_info own;
    if (!rchan_process_is_local(rchan_owner(setup->results)) &&
        !rchan_process_describe(rchan_myid(), &own)) {
        PRESERVE_FAILURE_VALUE();
        rchan_fail("on %s, %s", own.host, rchan_error());
    }
    bool others_can_go_on =
        failure == RCHAN_NO_MEMORY || (setup->spec && setup->spec->caller_reads);
    if (setup->is_caller || !others_can_go_on)
        return outcome_pack(out, failure, NULL);
    RCHAN_AUTO rchan_value *details = NULL;
    TRY(rchan_pack(&details, rchan_myid(), tile, rchan_error()));
    return rchan_pack(out, (int)WORKER_GAVE_UP, details);
}

/* Replies for the current tile, and moves on to the next. A failure is sent as the tile's reply,
 * which finishes the lease, so another worker tries the tile only if the coordinator queues it
 * again. */
static rchan_status reply(struct session *session, rchan_status failure) {
    struct leased_tile *tile = session->current;
    RCHAN_AUTO rchan_value *outcome = NULL;
    if (!failure)
        failure = finish_tile(&outcome, session, tile);
    char label[24];
    snprintf(label, sizeof label, "%lld", (long long)tile->index);
    rchan_span_end(tile->span_begun, "tile", label);
    if (failure) {
        TRY(session_pack_failure(&outcome, &session->setup, failure, tile->index));
        return_tile(session, session->next);
    }
    TRY(rchan_lease_reply(tile->lease, session->setup.results, outcome));
    drop_lease(session, tile);
    /* Swap only if a tile was read ahead. Otherwise a streaming load reuses the same block, which
     * is still in the CPU's cache. */
    if (session->next->lease) {
        session->current = session->next;
        session->next = tile;
    }
    return failure ? RCHAN_CLOSED : RCHAN_OK;
}

rchan_status session_step(struct session *session, int timeout_ms) {
    struct leased_tile *tile = session->current;
    PRESERVE_CURRENT_GPU(session->setup.device);
    TRY(device_select(session->setup.device));
    if (!tile->lease) {
        TRY(lease_tile(session, tile, timeout_ms));
        rchan_status failure = start_tile(session, tile);
        if (failure)
            return reply(session, failure);
    }
    if (tile->may_look_ahead && reader_wants_more(session->reader))
        look_ahead(session);
    if (reader_help(session->reader, &tile->reading))
        return RCHAN_OK;
    if (tile->may_look_ahead && reader_wants_more(session->reader))
        look_ahead(session); /* other threads took the last tasks since the check above */
    return reply(session, RCHAN_OK);
}
