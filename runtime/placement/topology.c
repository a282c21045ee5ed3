#include "runtime/placement/topology.h"

#include "runtime/base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { LOCAL_DISTANCE = 10, REMOTE_DISTANCE = 20, NVIDIA = 0x10de, DISPLAY_CLASS = 0x03 };

static struct machine here;
static int failure; /* an errno */

static hwloc_obj_t node_at(int node) {
    return hwloc_get_obj_by_type(here.hwloc, HWLOC_OBJ_NUMANODE, node);
}

/* The first node whose cores include all of these. Where a node has several kinds of memory, that
 * is the ordinary one. */
static int node_around(hwloc_const_cpuset_t cpus) {
    for (int node = 0; node < here.topology.node_count; node++)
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

static bool read_nodes(void) {
    int count = here.topology.node_count = hwloc_get_nbobjs_by_type(here.hwloc, HWLOC_OBJ_NUMANODE);
    rchan_node *nodes = count > 0 ? calloc(count, sizeof *nodes + count * sizeof(int)) : NULL;
    if (!(here.topology.nodes = nodes))
        return false;
    struct hwloc_distances_s *known = NULL;
    hwloc_distances_get_by_type(here.hwloc, HWLOC_OBJ_NUMANODE, &(unsigned){1}, &known,
                                HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
    int *distances = (int *)(nodes + count);
    for (int from = 0; from < count; from++) {
        nodes[from] = (rchan_node){(int)node_at(from)->os_index,
                                   node_at(from)->attr->numanode.local_memory, distances};
        for (int to = 0; to < count; to++)
            *distances++ = distance(known, from, to);
    }
    if (known)
        hwloc_distances_release(here.hwloc, known);
    return true;
}

static bool read_cores(hwloc_const_cpuset_t allowed) {
    int depth = hwloc_get_type_or_below_depth(here.hwloc, HWLOC_OBJ_CORE);
    int most = hwloc_get_nbobjs_by_type(here.hwloc, HWLOC_OBJ_PU);
    rchan_core *cores = calloc(most, sizeof *cores + sizeof(int));
    if (!(here.topology.cores = cores))
        return false;
    int *cpus = (int *)(cores + most);
    for (hwloc_obj_t core = NULL; (core = hwloc_get_next_obj_by_depth(here.hwloc, depth, core));) {
        int count = 0;
        for (int cpu = -1; (cpu = hwloc_bitmap_next(core->cpuset, cpu)) >= 0;)
            if (hwloc_bitmap_isset(allowed, cpu))
                cpus[count++] = cpu;
        int node = node_around(core->cpuset);
        if (count)
            cores[here.topology.core_count++] = (rchan_core){node < 0 ? 0 : node, count, cpus};
        cpus += count;
    }
    return true;
}

static int by_address(const void *a, const void *b) {
    return strcmp(((const rchan_gpu *)a)->pci_address, ((const rchan_gpu *)b)->pci_address);
}

static bool read_gpus(void) {
    int devices = hwloc_get_nbobjs_by_type(here.hwloc, HWLOC_OBJ_PCI_DEVICE);
    rchan_gpu *gpus = calloc(devices > 0 ? devices : 1, sizeof *gpus);
    if (!(here.topology.gpus = gpus))
        return false;
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(here.hwloc, device));) {
        const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
        if (pci->vendor_id != NVIDIA || pci->class_id >> 8 != DISPLAY_CLASS)
            continue;
        rchan_gpu *gpu = &gpus[here.topology.gpu_count++];
        snprintf(gpu->pci_address, sizeof gpu->pci_address, "%04x:%02x:%02x.%x",
                 pci->domain & 0xffff, pci->bus, pci->dev, pci->func);
        gpu->node = node_around(hwloc_get_non_io_ancestor_obj(here.hwloc, device)->cpuset);
    }
    qsort(gpus, here.topology.gpu_count, sizeof *gpus, by_address);
    return true;
}

/* The allowed set is the main thread's: another may have been kept to one node. */
static bool read_machine(hwloc_cpuset_t allowed) {
    if (hwloc_topology_init(&here.hwloc) ||
        hwloc_topology_set_type_filter(here.hwloc, HWLOC_OBJ_PCI_DEVICE,
                                       HWLOC_TYPE_FILTER_KEEP_IMPORTANT) ||
        hwloc_topology_load(here.hwloc) ||
        hwloc_get_proc_cpubind(here.hwloc, getpid(), allowed, HWLOC_CPUBIND_THREAD))
        return false;
    return read_nodes() && read_cores(allowed) && read_gpus();
}

static void read_once(void) {
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    if (!allowed || !read_machine(allowed) || !here.topology.core_count)
        failure = errno ? errno : EINVAL;
    hwloc_bitmap_free(allowed);
}

rchan_status machine_get(const struct machine **out) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_once);
    *out = &here;
    return failure
               ? rchan_fail_with(RCHAN_UNSUPPORTED, "hwloc cannot read this machine's topology: %s",
                                 strerror(failure))
               : RCHAN_OK;
}

rchan_status machine_check_node(const struct machine *machine, int node) {
    if (node >= 0 && node < machine->topology.node_count)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_NOT_FOUND, "there is no node %d; this machine's are 0 to %d", node,
                           machine->topology.node_count - 1);
}

rchan_status rchan_topology_get(const rchan_topology **out) {
    const struct machine *machine = NULL;
    rchan_status status = out ? machine_get(&machine) : fail_null("out");
    if (!status)
        *out = &machine->topology;
    return status;
}
