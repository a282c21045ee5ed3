/* The launchers, and the options of a launch. launchers.c holds the table of launchers, and says
 * how to add one. options.c takes each option from the caller's rchan_launch or, if it is not set
 * there, from a variable that rchan_init has read. */
#pragma once

#include "runtime/cluster/launchers/hosts.h"

#include <rchan/process.h>

/* The launchers. Any thread may call these functions. */

/* These two run no command, so they have no `start`. rchan_addprocs treats them specially. */
extern const rchan_launcher local_launcher, join_launcher;

/* Fails with RCHAN_NOT_FOUND if there is no such launcher. The message lists those there are. */
rchan_status launcher_find(const rchan_launcher **out, const char *name);

/* Gives the default number of workers: one for each core of this host, within its CPU quota. */
rchan_status count_cores(int *out);

/* The options. */

/* The values of RCHAN_WORKERS that are not numbers. */
enum { WORKERS_UNSET = -1, WORKERS_AUTO = -2 };

/* A launch's options, completed and checked. */
struct launch_plan {
    rchan_launch options; /* its strings are borrowed, and may be NULL */
    const rchan_launcher *launcher;
    struct hosts hosts;
    int first_port, last_port; /* 0 for any */
    const char *variables;     /* a packed list: see variables.h */
};

/* Reads a timeout from a variable: at least 0.1 seconds, or 0 for no timeout. *out_ms is left as it
 * is if the variable is not set. */
rchan_status seconds_from_variable(int *out_ms, const char *name);

/* Gives the index of a variable's value in `choices`, which ends with NULL, or 0 if it is not set.
 * `wanted` lists the choices for the error message. */
rchan_status choice_from_variable(int *out, const char *name, const char *wanted,
                                  const char *const *choices);

/* Gives the value of RCHAN_WORKERS. */
rchan_status options_read_workers(int *out);

/* Reads and keeps the variables that stand for rchan_launch's fields, and gives RCHAN_WORKERS.
 * rchan_init calls it before any plan is made. */
rchan_status options_read_variables(int *workers);

/* Removes those variables, RCHAN_TRACE and RCHAN_DEBUG from the environment, so that children do
 * not inherit them. */
void options_unset_variables(void);

/* Fills in a zeroed plan. `given` may be NULL. Any thread may call it. The plan must be cleared
 * afterwards, even if this fails. */
rchan_status launch_plan_make(struct launch_plan *plan, const rchan_launch *given);

static inline void launch_plan_clear(struct launch_plan *plan) {
    hosts_clear(&plan->hosts);
    rchan_release(plan->variables);
}
#define LAUNCH_PLAN_AUTO __attribute__((cleanup(launch_plan_clear)))

/* Returns the number of tasks that the user's flags for srun or mpirun ask for, or else 0. */
int launcher_count_in_flags(const struct launch_plan *plan);

/* Gives the number of workers that "auto" stands for. That is the number in the launcher's flags,
 * or else the slots of the plan's hosts, or else the launcher's own count. */
rchan_status launch_plan_count(int *out, const struct launch_plan *plan);
