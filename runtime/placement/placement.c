/* The implementation of placement, in three parts: reading the machine's topology from hwloc,
 * choosing CPUs, and placing pages. The topology is read once, on first use, and never changes
 * afterwards, so there is no lock. */
#include "runtime/placement/placement.h"

#include "runtime/base/error.h"
#include "runtime/base/memory.h"

#include <errno.h>
#include <hwloc.h>
#include <pthread.h>
#include <stdio.h>

#include <unistd.h>

/* The topology. */

enum { LOCAL_DISTANCE = 10, REMOTE_DISTANCE = 20, NVIDIA = 0x10de, DISPLAY_CLASS = 0x03 };

static hwloc_topology_t hwloc;
static rchan_topology here;
static int failure; /* the errno with which reading the topology failed, or 0 */

static hwloc_obj_t node_at(int node) {
    return hwloc_get_obj_by_type(hwloc, HWLOC_OBJ_NUMANODE, node);
}

/* Returns the first node whose CPUs include all of `cpus`, or RCHAN_ANY_NODE. If the same CPUs have
 * several kinds of memory, the first node is the ordinary memory. */
static int node_containing(hwloc_const_cpuset_t cpus) {
    for (int node = 0; node < here.node_count; node++)
        if (hwloc_bitmap_isincluded(cpus, node_at(node)->cpuset))
            return node;
    return RCHAN_ANY_NODE;
}

static int distance(struct hwloc_distances_s *known, int from, int to) {
    hwloc_uint64_t there = 0;
    hwloc_uint64_t back = 0;
    if (known && !hwloc_distances_obj_pair_values(known, node_at(from), node_at(to), &there, &back))
        return (int)there;
    return from == to ? LOCAL_DISTANCE : REMOTE_DISTANCE;
}

/* The matrix of distances follows the nodes in the same allocation. */
static bool read_nodes(void) {
    int count = hwloc_get_nbobjs_by_type(hwloc, HWLOC_OBJ_NUMANODE);
    rchan_node *nodes = count > 0 ? calloc(count, sizeof *nodes + count * sizeof(int)) : NULL;
    if (!nodes)
        return false;
    here.nodes = nodes;
    here.node_count = count;
    struct hwloc_distances_s *known = NULL;
    hwloc_distances_get_by_type(hwloc, HWLOC_OBJ_NUMANODE, &(unsigned){1}, &known,
                                HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
    int *distances = (int *)(nodes + count);
    for (int from = 0; from < count; from++) {
        nodes[from] = (rchan_node){(int)node_at(from)->os_index,
                                   node_at(from)->attr->numanode.local_memory, distances};
        for (int to = 0; to < count; to++)
            *distances++ = distance(known, from, to);
    }
    if (known)
        hwloc_distances_release(hwloc, known);
    return true;
}

/* Lists the cores that have an allowed CPU. The cores' lists of CPUs follow them in the same
 * allocation. */
static bool read_cores(hwloc_const_cpuset_t allowed) {
    int depth = hwloc_get_type_or_below_depth(hwloc, HWLOC_OBJ_CORE);
    int most = hwloc_get_nbobjs_by_type(hwloc, HWLOC_OBJ_PU);
    rchan_core *cores = calloc(most, sizeof *cores + sizeof(int));
    if (!cores)
        return false;
    here.cores = cores;
    int *cpus = (int *)(cores + most);
    for (hwloc_obj_t core = NULL; (core = hwloc_get_next_obj_by_depth(hwloc, depth, core));) {
        int count = 0;
        for (int cpu = -1; (cpu = hwloc_bitmap_next(core->cpuset, cpu)) >= 0;)
            if (hwloc_bitmap_isset(allowed, cpu))
                cpus[count++] = cpu;
        int node = node_containing(core->cpuset);
        if (count)
            cores[here.core_count++] = (rchan_core){node < 0 ? 0 : node, count, cpus};
        cpus += count;
    }
    return true;
}

static int by_address(const void *a, const void *b) {
    return strcmp(((const rchan_gpu *)a)->pci_address, ((const rchan_gpu *)b)->pci_address);
}

static bool read_gpus(void) {
    int devices = hwloc_get_nbobjs_by_type(hwloc, HWLOC_OBJ_PCI_DEVICE);
    rchan_gpu *gpus = calloc(devices > 0 ? devices : 1, sizeof *gpus);
    if (!gpus)
        return false;
    here.gpus = gpus;
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(hwloc, device));) {
        const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
        if (pci->vendor_id != NVIDIA || pci->class_id >> 8 != DISPLAY_CLASS)
            continue;
        rchan_gpu *gpu = &gpus[here.gpu_count++];
        snprintf(gpu->pci_address, sizeof gpu->pci_address, "%04x:%02x:%02x.%x",
                 pci->domain & 0xffff, pci->bus, pci->dev, pci->func);
        gpu->node = node_containing(hwloc_get_non_io_ancestor_obj(hwloc, device)->cpuset);
    }
    qsort(gpus, here.gpu_count, sizeof *gpus, by_address);
    return true;
}

/* The allowed CPUs are read from the main thread, because the calling thread may have been
 * restricted to one node. */
static bool read_machine(hwloc_cpuset_t allowed) {
    if (hwloc_topology_init(&hwloc) ||
        hwloc_topology_set_type_filter(hwloc, HWLOC_OBJ_PCI_DEVICE,
                                       HWLOC_TYPE_FILTER_KEEP_IMPORTANT) ||
        hwloc_topology_load(hwloc) ||
        hwloc_get_proc_cpubind(hwloc, getpid(), allowed, HWLOC_CPUBIND_THREAD))
        return false;
    return read_nodes() && read_cores(allowed) && read_gpus();
}

static void read_once(void) {
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    if (!allowed || !read_machine(allowed) || !here.core_count)
        failure = errno ? errno : EINVAL;
    hwloc_bitmap_free(allowed);
}

/* Reads the topology if that has not been done. Call it before using `here` or `hwloc`. */
static rchan_status need_topology(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_once);
    if (failure)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "hwloc cannot read this machine's topology: %s",
                               strerror(failure));
    return RCHAN_OK;
}

static rchan_status check_node(int node) {
    if (node >= 0 && node < here.node_count)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_NOT_FOUND, "there is no node %d; this machine's are 0 to %d", node,
                           here.node_count - 1);
}

rchan_status rchan_topology_get(const rchan_topology **out) {
    TRY(out ? need_topology() : fail_null("out"));
    *out = &here;
    return RCHAN_OK;
}

/* CPUs. */

static int cores_on(const rchan_topology *topology, int node) {
    int count = 0;
    for (int i = 0; i < topology->core_count; i++)
        count += topology->cores[i].node == node;
    return count;
}

/* Adds the CPUs of up to `count` of a node's cores, after skipping its `first` cores. */
static void add_cores(struct cpus *cpus, const rchan_topology *topology, int node, int first,
                      int count) {
    int index = 0; /* among the cores of this node */
    for (int i = 0; i < topology->core_count; i++) {
        const rchan_core *core = &topology->cores[i];
        if (core->node != node)
            continue;
        for (int j = 0; index >= first && index - first < count && j < core->cpu_count; j++)
            CPU_SET_S(core->cpus[j], sizeof cpus->sets, cpus->sets);
        index++;
    }
}

/* Returns how many workers fit on a node without sharing a core. A node that has any core has room
 * for at least one. */
static int slots_on(const rchan_topology *topology, int node, int threads) {
    int cores = cores_on(topology, node);
    return cores < threads ? cores > 0 : cores / threads;
}

/* Ranks are assigned round-robin: each round gives one worker to every node that still has a free
 * slot. When all the slots are used, the assignment starts again. */
int placement_choose(struct cpus *out, const rchan_topology *topology, rchan_pin pin, int rank,
                     int threads) {
    int slots = 0;
    for (int node = 0; node < topology->node_count; node++)
        slots += slots_on(topology, node, threads);
    int left = slots ? rank % slots : 0;
    *out = (struct cpus){0};
    for (int round = 0; round < slots; round++) {
        for (int node = 0; node < topology->node_count; node++) {
            if (round >= slots_on(topology, node, threads) || left--)
                continue;
            bool whole_node = pin == RCHAN_PIN_NODES;
            add_cores(out, topology, node, whole_node ? 0 : round * threads,
                      whole_node ? MAX_CPUS : threads);
            return node;
        }
    }
    return RCHAN_ANY_NODE;
}

rchan_status placement_of_worker(struct cpus *out, int *node, rchan_pin pin, int rank,
                                 int threads) {
    TRY(need_topology());
    *node = placement_choose(out, &here, pin, rank, threads);
    out->is_synthetic = !hwloc_topology_is_thissystem(hwloc);
    return RCHAN_OK;
}

int cpus_bind_thread(const struct cpus *cpus, struct cpus *before) {
    if (before)
        *before = (struct cpus){0};
    if ((before && sched_getaffinity(0, sizeof before->sets, before->sets)) ||
        (!cpus->is_synthetic && sched_setaffinity(0, sizeof cpus->sets, cpus->sets)))
        return errno;
    return 0;
}

static rchan_status cpus_of_node(struct cpus *out, int node) {
    TRY(need_topology());
    TRY(check_node(node));
    if (!cores_on(&here, node))
        return rchan_fail_with(RCHAN_NOT_FOUND, "this process may use no core of node %d", node);
    *out = (struct cpus){.is_synthetic = !hwloc_topology_is_thissystem(hwloc)};
    add_cores(out, &here, node, 0, MAX_CPUS);
    return RCHAN_OK;
}

rchan_status rchan_run_on_node(int node) {
    static _Thread_local struct cpus original;
    static _Thread_local bool is_bound;
    if (node == RCHAN_ANY_NODE && !is_bound)
        return RCHAN_OK;
    struct cpus cpus = original;
    if (node != RCHAN_ANY_NODE)
        TRY(cpus_of_node(&cpus, node));
    int error = cpus_bind_thread(&cpus, is_bound ? NULL : &original);
    if (error)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "cannot move the thread: %s", strerror(error));
    is_bound = node != RCHAN_ANY_NODE;
    return RCHAN_OK;
}

/* Pages. */

/* Returns how much memory can safely be bound to a node. If a node runs out, the kernel kills the
 * process rather than take a bound page from another node. A tenth is left for the kernel's own
 * use. */
static size_t room_on(int node) {
    size_t room = hwloc_topology_is_thissystem(hwloc)
                      ? memory_available_on(here.nodes[node].system_id)
                      : here.nodes[node].bytes;
    return room - room / 10;
}

rchan_status pages_place(void *data, size_t size, rchan_pages policy, int node) {
    bool bound = policy == RCHAN_PAGES_BOUND;
    if (policy == RCHAN_PAGES_FIRST_TOUCH)
        return RCHAN_OK;
    TRY(need_topology());
    if (bound)
        TRY(check_node(node));
    if (here.node_count == 1) /* there is no choice, and a container may forbid the system call */
        return RCHAN_OK;
    if (bound && size > room_on(node))
        return rchan_fail_with(RCHAN_NO_MEMORY,
                               "%zu bytes do not fit in the %zu that are free on node %d", size,
                               room_on(node), node);
    hwloc_const_nodeset_t nodes =
        bound ? node_at(node)->nodeset : hwloc_topology_get_allowed_nodeset(hwloc);
    if (hwloc_set_area_membind(hwloc, data, size, nodes,
                               bound ? HWLOC_MEMBIND_BIND : HWLOC_MEMBIND_INTERLEAVE,
                               HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT))
        return rchan_fail_with(RCHAN_UNSUPPORTED, "cannot place the pages: %s", strerror(errno));
    return RCHAN_OK;
}
