/* How the master of `rchan map` sets its own slots or its workers to work, and notices when none of
 * them is left. */
#pragma once

#include "cli/map/sweep.h"

/* Sets the variables that tell rchan_init which workers to start, from --workers and the
 * LAUNCH_FLAGS that follow it. Only --cluster makes rchan_init write a cluster file: an
 * RCHAN_CLUSTER that was already set is left to the jobs. A wrong value is a usage error. */
void dispatch_configure(const struct arguments *arguments, int workers_flag);

/* Starts the slots here and on every worker, including those that join later. If none is left that
 * could run the remaining jobs, it closes the results channel. */
rchan_status dispatch_start(const struct sweep *sweep);

/* Returns why it closed the results channel, or NULL if it has not. */
const char *dispatch_failure(void);

/* Whether a worker has died or left before its slots had finished. */
bool dispatch_has_lost_worker(void);
