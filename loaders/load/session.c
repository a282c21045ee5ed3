#include "loaders/load/session.h"

#include "loaders/base/support.h"
#include "loaders/load/outcome.h"
#include "loaders/load/reader.h"
#include "loaders/load/resident.h"
#include "loaders/load/tile_function.h"
#include "loaders/source/source.h"

#include <stdio.h>

struct leased_tile {
    rchan_lease *lease; /* NULL if there is no tile */
    int64_t index;
    struct block *block; /* unless the tile is in the destination; streamed tiles reuse it */
    struct reading reading;
    bool is_being_read;
    bool may_look_ahead;
    double start;
    int64_t span_begun;
};

struct session {
    struct session_setup setup;
    struct reader *reader;
    struct leased_tile *current, *next; /* which swap when a tile is finished */
    struct leased_tile tiles[2];
};

static void drop_lease(const struct session *session, struct leased_tile *tile) {
    rchan_release(tile->lease);
    tile->lease = NULL;
    if (session->setup.job->into != RCHAN_INTO_NONE) {
        rchan_release(tile->block);
        tile->block = NULL;
    }
}

/* Returns the tile to the jobs channel as if it had never been leased. */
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
    PRESERVE_CURRENT_GPU(session->setup.site);
    device_select(session->setup.site);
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
    PRESERVE_CURRENT_GPU(setup->site);
    TRY(device_select(setup->site));
    TRY(reader_new(&session->reader, setup->job, setup->site, setup->threads));
    return hand_out(out, session);
}

static rchan_status lease_tile(const struct session *session, struct leased_tile *tile,
                               int timeout_ms) {
    TRY(rchan_lease_take(session->setup.jobs, timeout_ms, &tile->lease));
    return rchan_unpack(rchan_lease_value(tile->lease), &tile->index);
}

/* A tile that has come back may be what ended its last reader, so it is read by itself. Near the
 * end there is no looking ahead either, which leaves the last tiles to whoever is free. */
static rchan_status start_tile(const struct session *session, struct leased_tile *tile) {
    const struct job *job = session->setup.job;
    const struct destination *destination = session->setup.destination;
    tile->start = seconds_now();
    tile->span_begun = rchan_span_begin();
    tile->may_look_ahead = job->reads_ahead && rchan_lease_attempt(tile->lease) == 1 &&
                           job->tiling.tiles - tile->index > job->readers;
    if (!destination && !tile->block) {
        size_t size = job->into == RCHAN_INTO_NONE
                          ? job->tiling.max_rows * job->source->layout.row_bytes
                          : spec_tile_region(job, tile->index, NULL).size;
        TRY(block_new(&tile->block, session->setup.site, size, BLOCK_SENDABLE));
    }
    reader_start(session->reader, &tile->reading,
                 destination ? destination_tile(destination, job, tile->index)
                             : spec_tile_region(job, tile->index, tile->block));
    tile->is_being_read = true;
    return RCHAN_OK;
}

/* Whatever fails here is met again when the tile is leased in its turn. */
static void look_ahead(const struct session *session) {
    struct leased_tile *next = session->next;
    session->current->may_look_ahead = false;
    if (lease_tile(session, next, 0) || rchan_lease_attempt(next->lease) > 1 ||
        start_tile(session, next))
        return_tile(session, next);
}

static rchan_status run_function(rchan_value **out, const struct job *job, struct span span) {
    if (!job->function[0])
        return rchan_pack(out);
    int64_t begun = rchan_span_begin();
    rchan_status status =
        tile_function_run(out, job->function, job->args, job, span, job->into == RCHAN_INTO_TILES);
    rchan_span_end(begun, "function", job->function);
    return status;
}

static rchan_status pack_rows(rchan_value **out, struct span span) {
    if (span.block->array)
        return rchan_pack(out, span.block->array);
    RCHAN_AUTO rchan_array *rows = NULL;
    TRY(rchan_array_new(&rows, "uint8", 1, &(int64_t){(int64_t)span.size}));
    TRY(block_read(span.block, 0, span.size, rchan_array_mutable(rows)));
    return rchan_pack(out, rows);
}

static rchan_status pack_tile_result(rchan_value **out, const struct session_setup *setup,
                                     struct span span) {
    const struct job *job = setup->job;
    if (job->into == RCHAN_INTO_ARRAY && !setup->destination)
        return pack_rows(out, span);
    if (job->into == RCHAN_INTO_TILES) {
        RCHAN_AUTO rchan_object *resident = NULL;
        TRY(resident_new(&resident, job, span.tile, span.block));
        return rchan_pack(out, resident);
    }
    if (job->into == RCHAN_INTO_NONE && digest_wanted(job)) {
        struct digest digest;
        TRY(digest_tile(&digest, job, span));
        return digest_pack(out, &digest);
    }
    return rchan_pack(out);
}

static rchan_status finish_tile(rchan_value **outcome, const struct session *session,
                                struct leased_tile *tile) {
    RCHAN_AUTO rchan_value *paths = NULL;
    RCHAN_AUTO rchan_value *value = NULL;
    RCHAN_AUTO rchan_value *tile_result = NULL;
    RCHAN_AUTO rchan_value *reply = NULL;
    const struct read_counters *read_counters = &tile->reading.read_counters;
    tile->is_being_read = false;
    TRY(reader_finish(session->reader, &tile->reading));
    double seconds = seconds_now() - tile->start;
    TRY(run_function(&value, session->setup.job, tile->reading.span));
    TRY(pack_tile_result(&tile_result, &session->setup, tile->reading.span));
    TRY(rchan_bytes_new(&paths, read_counters, sizeof read_counters->counters + strlen(read_counters->fallback)));
    TRY(rchan_pack(&reply, tile->index, rchan_lease_attempt(tile->lease), rchan_myid(), seconds,
                   paths, value, tile_result));
    return outcome_pack(outcome, RCHAN_OK, reply);
}

rchan_status session_pack_failure(rchan_value **out, const struct session_setup *setup,
                                  rchan_status failure, int64_t tile) {
    rchan_process_info own;
    if (!rchan_process_is_local(rchan_owner(setup->results)) &&
        !rchan_process_describe(rchan_myid(), &own))
        rchan_fail("on %s, %s", own.host, rchan_error());
    bool others_can_go_on = failure == RCHAN_NO_MEMORY || (setup->job && setup->job->caller_reads);
    if (setup->is_caller || !others_can_go_on)
        return outcome_pack(out, failure, NULL);
    RCHAN_AUTO rchan_value *details = NULL;
    TRY(rchan_pack(&details, rchan_myid(), tile, rchan_error()));
    return rchan_pack(out, (int)WORKER_GAVE_UP, details);
}

/* Replies for the current tile, and moves on to the next. A failure is the tile's reply, so that no
 * other worker tries it unasked. */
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
    /* With no tile read ahead, a stream stays in the one buffer, which the CPU has cached. */
    if (session->next->lease) {
        session->current = session->next;
        session->next = tile;
    }
    return failure ? RCHAN_CLOSED : RCHAN_OK;
}

rchan_status session_step(struct session *session, int timeout_ms) {
    struct leased_tile *tile = session->current;
    PRESERVE_CURRENT_GPU(session->setup.site);
    TRY(device_select(session->setup.site));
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
        look_ahead(session); /* the other threads took its last tasks meanwhile */
    return reply(session, RCHAN_OK);
}
