/* A worker's side of a load: it chooses its GPU, and runs a session until the jobs channel ends. */
#pragma once

#include <rchan/channel.h>

/* What each worker is sent. */
struct worker_call {
    rchan_value *job, *source; /* packed */
    rchan_value *destination;  /* packed, or nil for a worker to send the rows of an array */
    rchan_channel *jobs, *results;
};

/* The call waits its turn behind whatever else the worker is doing. So it is given only a channel,
 * `setup`, from which it takes the rest when it begins. Release that with worker_end. */
rchan_status worker_start(rchan_future **out, rchan_channel **setup, int id,
                          const struct worker_call *call);

/* Returns once the worker cannot use the load's memory or files, and releases both handles, which
 * may be NULL. A call that has not begun is waited for only if `always_waits`; otherwise its future
 * and its empty channel last until the worker gets to it. The error is left alone. */
void worker_end(rchan_future *call, rchan_channel *setup, bool always_waits);
