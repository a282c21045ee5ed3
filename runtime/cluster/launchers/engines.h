/* The launchers that there are, by name. Any thread may call it. */
#pragma once

#include <rchan/launch.h>

/* These two start no command, and have no `start`. */
extern const rchan_launcher local_launcher, join_launcher;

extern const rchan_launcher ssh_launcher, srun_launcher, mpirun_launcher;

/* RCHAN_NOT_FOUND, with a list of the names. */
rchan_status launcher_find(const rchan_launcher **out, const char *name);

/* The usual number of workers: one for each core of this host, within its CPU quota. */
rchan_status count_cores(int *out);
