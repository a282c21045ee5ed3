/* How the master of `rchan map` sets its own slots or its workers to work, and notices when none of
 * them is left. */
#pragma once

#include "cli/map/sweep.h"

struct dispatch_options {
    bool runs_here;       /* the master has slots of its own */
    bool can_be_joined;   /* it has a cluster file, so it waits for others when its workers die */
    bool tasks_are_slots; /* the user chose the number of workers, to run one job each */
};

/* Starts the slots here and on every worker, including those that join later. If none is left that
 * could run the remaining jobs, it closes the results channel. */
rchan_status dispatch_start(const struct sweep *sweep, struct dispatch_options options);

/* Returns why it closed the results channel, or NULL if it has not. */
const char *dispatch_failure(void);
