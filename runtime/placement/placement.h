/* Putting workers on cores, and pages on nodes. Any thread may call these. On a topology that is
 * not this machine's, such as hwloc's synthetic ones, they choose as usual and then
 * bind nothing. */
#pragma once

#include <rchan/placement.h>
#include <rchan/shared_array.h>

#include <sched.h>

enum { MAX_CPUS = 8192 };

struct cpus {
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
    bool imagined;
};

/* Where the worker of this rank goes. It reads nothing but its arguments. */
int placement_choose(struct cpus *out, const rchan_topology *topology, rchan_pin pin, int rank,
                     int threads);

/* The same on this machine, and *node is the result. */
rchan_status placement_of_worker(struct cpus *out, int *node, rchan_pin pin, int rank, int threads);

/* Moves this thread. `before` may be NULL. Returns an errno. */
int cpus_enter(const struct cpus *cpus, struct cpus *before);

/* Sets the policy of shared memory, for every process that touches it. */
rchan_status pages_place(void *data, size_t size, rchan_pages policy, int node);

/* How many nodes a policy spreads the pages over. */
int pages_ways(rchan_pages policy);

/* Stores how many of these bytes of a file are on each of the first `nodes` nodes. */
rchan_status pages_locate(int descriptor, size_t offset, size_t size, size_t *bytes, int nodes);
