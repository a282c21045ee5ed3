/* A worker's side of a load: it leases tile ids until the jobs channel ends.
 *
 * Each reply is an outcome (see outcome.h) that holds the tile, the attempt, the worker, the
 * seconds, the tile function's value, and then by destination the resident tile, nil, or the
 * packed digest. A worker that fails puts that outcome too, and stops. */
#pragma once

#include <rchan/channel.h>

/* `array` is the caller's packed block, or nil. Once the future is ready, the worker has let go of
 * that block. */
rchan_status worker_start(rchan_future **out, int id, const rchan_value *job,
                          const rchan_value *array, rchan_channel *jobs, rchan_channel *results);
