/* The commands that launchers run on the master's host, such as ssh. Each has a ticket, which its
 * keepers show to be given the workers that were enlisted for it.
 *
 * Once they have, the end of a command is no death, as a keeper does without it; but the
 * script's word that its keeper has ended is one. */
#pragma once

#include "runtime/cluster/launchers/options.h"
#include "runtime/cluster/workers.h"

/* One rchan_addprocs. The rest of it starts zeroed. */
struct mission {
    rchan_launch_request request; /* first, as rchan_launch_run finds the mission by it */
    struct launch_plan *plan;
    struct worker draft;
    struct recruit recruits[MAX_WORKERS];
    int enlisted;
    char held_stderr[3000]; /* on the commands' stderr, which is held back until the outcome is known */
};

/* With workers_starting held and the doors open: has the launcher start the mission's workers. */
rchan_status commands_start(struct mission *mission);

/* Once its workers are ready or gone. After a failure it ends its commands, and adds what they said
 * to the error. It returns the status. */
rchan_status commands_conclude(struct mission *mission, rchan_status status);

/* With the core's lock held: ends one that may hang on a lost host, unless it has workers left. */
void command_end_if_unused(int ticket);

/* Once every worker has gone. */
void commands_end_all(void);
