/* A launch's options, checked and completed from the variables. */
#pragma once

#include "runtime/cluster/launchers/hosts.h"

#include <rchan/process.h>

enum { WORKERS_UNSET = -1, WORKERS_AUTO = -2 };

struct launch_plan {
    rchan_launch options; /* with no field left to default, but the texts */
    const rchan_launcher *launcher;
    struct hosts hosts;
    int first_port, last_port;
};

/* Keeps the variables of rchan_launch, and gives RCHAN_WORKERS. From rchan_init, before any plan.
 */
rchan_status options_read_variables(int *workers);
void options_unset_variables(void);

/* Any thread may call it. Clear the plan, which starts zeroed, whatever this returns. */
rchan_status options_settle(struct launch_plan *plan, const rchan_launch *given);

static inline void launch_plan_clear(struct launch_plan *plan) { hosts_clear(&plan->hosts); }
#define LAUNCH_PLAN_AUTO __attribute__((cleanup(launch_plan_clear)))

/* How many workers "auto" is. */
rchan_status options_count_workers(int *out, const struct launch_plan *plan);

/* RCHAN_WORKERS alone. */
rchan_status options_read_workers(int *out);
