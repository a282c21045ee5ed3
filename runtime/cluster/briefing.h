/* What a worker is told as it starts.
 *
 * The variable RCHAN_WORKER gives a worker its id and its lifeline, a pipe from its parent. The
 * pipe first carries a briefing, which keeps the secret out of argv and the environment, and then
 * stays open. When it closes, for whatever reason, the kernel kills the worker. */
#pragma once

#include "runtime/driver/driver.h"

#define WORKER_VARIABLE "RCHAN_WORKER"

struct briefing {
    struct role role;
    struct card master;
    bool has_replay;
};

/* The id that this process was started with; 0 if it is no worker. */
int is_worker(void);

/* In a worker: what its master told it. */
rchan_status spawned_briefing(struct briefing *out);
