/* A session is one process's part in a load. It leases tile indexes from the jobs channel, reads
 * those tiles, and replies for each on the results channel. Each worker runs one, and so does a
 * caller that reads. A session is a counted handle that one thread uses; session.c has its life
 * cycle.
 *
 * A reply is an outcome (see outcome.h). On success its value is a list of the tile's index, the
 * lease's attempt, the process's id, the seconds spent reading, the read counters as bytes, the
 * tile function's result, and the tile's result. The tile's result is:
 * - for RCHAN_INTO_TILES, the resident tile;
 * - for RCHAN_INTO_NONE, the packed digest, or nil if none is wanted;
 * - for RCHAN_INTO_ARRAY, nil if the session wrote the caller's array, and otherwise the rows.
 *
 * A session that fails replies with its failure and ends, which fails the load. But a worker only
 * gives up, and the load goes on, if it ran out of memory or if the caller reads too. Its reply
 * then has WORKER_GAVE_UP in place of the status, followed by a list of its id, the tile or -1, and
 * the error message. */
#pragma once

#include "loaders/load/destination.h"

#include <rchan/channel.h>

enum { WORKER_GAVE_UP = -1 };

struct session;

/* The session borrows all of these for as long as it lives. */
struct session_setup {
    const struct load_spec *spec;
    struct device device;
    /* the caller's array, or NULL if this process cannot write one */
    const struct destination *destination;
    rchan_channel *jobs, *results;
    int threads;
    bool is_caller;
};

rchan_status session_new(struct session **out, const struct session_setup *setup);

/* Does a little of the work: at most two tasks and one reply. If the session has no tile, it waits
 * up to `timeout_ms` for one, and may return RCHAN_TIMEOUT. Returns RCHAN_CLOSED once the session
 * has failed or the load is over. */
rchan_status session_step(struct session *session, int timeout_ms);

/* Packs the reply for a failure, with this thread's error message. `tile` is -1 if the failure
 * belongs to no tile, and `setup->spec` is NULL if the spec could not be unpacked. */
rchan_status session_pack_failure(rchan_value **out, const struct session_setup *setup,
                                  rchan_status failure, int64_t tile);
