/* The remote call that a worker runs during a load, and the caller's functions to start and end
 * it. */
#pragma once

#include <rchan/channel.h>

/* The arguments that each worker is sent. */
struct worker_call {
    rchan_value *spec, *source; /* both are packed */
    rchan_value *destination;   /* the caller's array, packed; nil if workers cannot write one */
    rchan_channel *jobs, *results;
};

/* Starts the call on a worker. The call may be queued behind other work for a long time, and its
 * arguments would keep the caller's array alive. So the call is given only a new channel, `*setup`,
 * from which it takes the real arguments when it begins. Pass both handles to worker_end. */
rchan_status worker_start(rchan_future **out, rchan_channel **setup, int id,
                          const struct worker_call *call);

/* Returns once the worker can no longer use the load's memory or files, and releases both handles,
 * which may be NULL. A call that has not begun is waited for only if `always_waits` is set.
 * Otherwise its future and its empty channel live until the worker reaches the call. The error
 * message is preserved. */
void worker_end(rchan_future *call, rchan_channel *setup, bool always_waits);
