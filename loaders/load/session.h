/* One process's part in a load: it leases tile ids, reads the tiles, and replies for each once it
 * is in place. It leases the next tile before the last is finished, so that its threads and its
 * GPU's bus are not idle between tiles. One thread uses a session, which is a handle.
 *
 * A reply is an outcome (see outcome.h) that holds the tile, the attempt, the process, the seconds,
 * the tally of I/O paths as bytes, the tile function's value, and the tile's result. That is the
 * resident tile, the packed digest, the rows themselves if the array is out of reach, or nil.
 *
 * A session that fails replies with its failure, and ends. If the load can go on without it, the
 * reply is WORKER_GAVE_UP in place of a status, and then a list of its id, the tile or -1, and the
 * error. That is so when it has no more memory, or when the caller reads too. */
#pragma once

#include "loaders/load/destination.h"

#include <rchan/channel.h>

enum { WORKER_GAVE_UP = -1 };

struct session;

/* All of these are borrowed for the life of the session. */
struct session_setup {
    const struct job *job;
    struct site site;
    const struct destination *destination; /* NULL if there is none, or it is out of reach */
    rchan_channel *jobs, *results;
    int threads;
    bool is_caller;
};

rchan_status session_new(struct session **out, const struct session_setup *setup);

/* Does a little of the work: at most two tasks, and one reply. With no tile in hand it waits that
 * long for one, and may give RCHAN_TIMEOUT. RCHAN_CLOSED once the session has ended. */
rchan_status session_step(struct session *session, int timeout_ms);

/* The reply for this thread's failure. The job is NULL if even that could not be unpacked. */
rchan_status session_pack_failure(rchan_value **out, const struct session_setup *setup,
                                  rchan_status failure, int64_t tile);
