/* A worker's side of a load: it chooses its GPU, and runs a session until the jobs channel ends. */
#pragma once

#include <rchan/channel.h>

/* What each worker is sent. */
struct worker_call {
    rchan_value *job, *source; /* packed */
    rchan_value *destination;  /* packed, or nil for a worker to send the rows of an array */
    rchan_channel *jobs, *results;
};

/* Once the future is ready, the worker has let go of the destination. */
rchan_status worker_start(rchan_future **out, int id, const struct worker_call *call);
