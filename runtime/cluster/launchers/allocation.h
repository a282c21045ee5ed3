/* What Slurm has allocated to the job in which this process runs. Any thread may call these
 * functions. */
#pragma once

#include "runtime/cluster/launchers/hosts.h"

/* Returns the number in one of Slurm's variables, or 0 if it is unset. Counts of GPUs may each
 * follow a type, as in "a100:3,v100:1", and are then added up. */
int slurm_number(const char *name);

struct allocated_node {
    const char *name;
    int gpus;
    int tasks; /* 0 unless the job names a number of tasks */
};

/* Start with it zeroed. */
struct allocation {
    struct allocated_node *nodes;
    size_t count;
};

/* Lists the job's nodes. No variable tells how many GPUs each has, so this runs scontrol. The list
 * stays empty outside a job, and if scontrol is missing, fails or is not understood. Clear it even
 * after a failure. */
rchan_status allocation_read(struct allocation *allocation);

void allocation_clear(struct allocation *allocation);
#define ALLOCATION_AUTO __attribute__((cleanup(allocation_clear)))

/* Counts one worker for each task of the job. If that names no tasks, it counts the GPUs, and
 * failing that the nodes. Fails with RCHAN_INVALID outside a job. */
rchan_status allocation_count_workers(int *out);
