/* Binds workers to cores, and pages to memory nodes. Any thread may call these functions. If hwloc
 * has been given a synthetic topology, as in tests, they choose as usual but bind nothing. */
#pragma once

#include <rchan/placement.h>
#include <rchan/shared_array.h>

#include <sched.h>

enum { MAX_CPUS = 8192 };

/* A set of CPUs. */
struct cpus {
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
    bool is_synthetic; /* the CPUs are not this machine's, so binding to them does nothing */
};

/* Chooses the CPUs for the worker of this rank, and returns their node. The result depends only on
 * the arguments. */
int placement_choose(struct cpus *out, const rchan_topology *topology, rchan_pin pin, int rank,
                     int threads);

/* Calls placement_choose with this machine's topology, and stores the node in *node. */
rchan_status placement_of_worker(struct cpus *out, int *node, rchan_pin pin, int rank, int threads);

/* Restricts this thread to `cpus`. It stores the thread's previous CPUs in *before, unless that is
 * NULL. Returns 0 or an errno. */
int cpus_bind_thread(const struct cpus *cpus, struct cpus *before);

/* Sets which nodes the pages of some shared memory will come from, whichever process touches them.
 * `node` is used only for RCHAN_PAGES_BOUND. */
rchan_status pages_place(void *data, size_t size, rchan_pages policy, int node);
