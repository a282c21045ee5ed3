/* The launcher for Slurm. */
#pragma once

#include "runtime/cluster/launchers/launchers.h"

extern const rchan_launcher srun_launcher;

/* Returns the number of tasks that the user's flags ask for, or 0 if they name none. */
int srun_count_in_flags(const struct launch_plan *plan);
