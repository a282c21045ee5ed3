/* Which CPUs a worker or a thread runs on. */
#include "runtime/placement/placement.h"
#include "runtime/placement/topology.h"

#include <errno.h>

static int cores_on(const rchan_topology *topology, int node) {
    int count = 0;
    for (int i = 0; i < topology->core_count; i++)
        count += topology->cores[i].node == node;
    return count;
}

/* Adds `count` of a node's cores, from its `first` on. */
static void add_cores(struct cpus *cpus, const rchan_topology *topology, int node, int first,
                      int count) {
    int place = 0;
    for (const rchan_core *core = topology->cores; core < topology->cores + topology->core_count;
         core++) {
        if (core->node != node || place++ < first || place - first > count)
            continue;
        for (int i = 0; i < core->cpu_count; i++)
            CPU_SET_S(core->cpus[i], sizeof cpus->sets, cpus->sets);
    }
}

/* How many workers a node takes before any must share. One with any core takes at least one. */
static int seats_on(const rchan_topology *topology, int node, int threads) {
    int cores = cores_on(topology, node);
    return cores < threads ? cores > 0 : cores / threads;
}

/* Seats are dealt a row at a time, across the nodes that still have one. */
int placement_choose(struct cpus *out, const rchan_topology *topology, rchan_pin pin, int rank,
                     int threads) {
    int seats = 0;
    for (int node = 0; node < topology->node_count; node++)
        seats += seats_on(topology, node, threads);
    int left = seats ? rank % seats : 0;
    *out = (struct cpus){0};
    for (int row = 0; row < seats; row++) {
        for (int node = 0; node < topology->node_count; node++) {
            if (row >= seats_on(topology, node, threads) || left--)
                continue;
            bool whole_node = pin == RCHAN_PIN_NODES;
            add_cores(out, topology, node, whole_node ? 0 : row * threads,
                      whole_node ? MAX_CPUS : threads);
            return node;
        }
    }
    return RCHAN_ANY_NODE;
}

rchan_status placement_of_worker(struct cpus *out, int *node, rchan_pin pin, int rank,
                                 int threads) {
    const struct machine *machine = NULL;
    rchan_status status = machine_get(&machine);
    if (status)
        return status;
    *node = placement_choose(out, &machine->topology, pin, rank, threads);
    out->imagined = !hwloc_topology_is_thissystem(machine->hwloc);
    return RCHAN_OK;
}

int cpus_enter(const struct cpus *cpus, struct cpus *before) {
    if (before)
        *before = (struct cpus){0};
    if ((before && sched_getaffinity(0, sizeof before->sets, before->sets)) ||
        (!cpus->imagined && sched_setaffinity(0, sizeof cpus->sets, cpus->sets)))
        return errno;
    return 0;
}

static rchan_status choose_node(struct cpus *out, int node) {
    const struct machine *machine = NULL;
    rchan_status status = machine_get(&machine);
    if (status || (status = machine_check_node(machine, node)))
        return status;
    if (!cores_on(&machine->topology, node))
        return rchan_fail_with(RCHAN_NOT_FOUND, "this process may use no core of node %d", node);
    *out = (struct cpus){.imagined = !hwloc_topology_is_thissystem(machine->hwloc)};
    add_cores(out, &machine->topology, node, 0, MAX_CPUS);
    return RCHAN_OK;
}

rchan_status rchan_run_on_node(int node) {
    static _Thread_local struct cpus original;
    static _Thread_local bool away;
    if (node == RCHAN_ANY_NODE && !away)
        return RCHAN_OK;
    struct cpus cpus = original;
    rchan_status status = node == RCHAN_ANY_NODE ? RCHAN_OK : choose_node(&cpus, node);
    int error = status ? 0 : cpus_enter(&cpus, away ? NULL : &original);
    if (error)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "cannot move the thread: %s", strerror(error));
    if (!status)
        away = node != RCHAN_ANY_NODE;
    return status;
}
