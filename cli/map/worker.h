/* The part of `rchan map` that runs jobs. It is the same in the master, in a worker that a launcher
 * started, and in the guest of `rchan map --join`. */
#pragma once

#include "cli/jobs/slots.h"

/* The master calls this function on each worker, with the arguments of struct worker_share. */
#define WORK_FUNCTION "map.work"

/* Which part of its host a process may use. */
struct worker_share {
    size_t rank, sharers; /* it is this one, from 0, of so many workers on the host */
    bool has_one_slot;    /* by default; otherwise it has one for each core */
};

/* Registers WORK_FUNCTION, and prepares to run commands. Call it before rchan_init. */
rchan_status worker_prepare(void);

/* Runs the sweep's jobs until there are no more, which gives RCHAN_OK. If `own` is not NULL, its -j
 * and --gpus take the place of the master's. */
struct slots_end worker_run(struct worker_share share, const struct job_settings *own);
