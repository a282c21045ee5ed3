/* Placement: the cores and memory nodes that this process may use, as hwloc sees them. A node is a
 * NUMA node, and its number is its index in rchan_topology, which can differ from the number that
 * the system gives it. These calls do not need rchan_init. They give RCHAN_UNSUPPORTED if the
 * system does not allow them. */
#ifndef RCHAN_PLACEMENT_H
#define RCHAN_PLACEMENT_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The node number that means no particular node. */
#define RCHAN_ANY_NODE (-1)

/* Which CPUs a worker is restricted to. Workers are assigned to the nodes in turn, in order of
 * rank. Once every core has been assigned, further workers share cores. */
typedef enum rchan_pin {
    RCHAN_PIN_NONE,
    RCHAN_PIN_CORES, /* one core for each of the worker's threads, all on one node */
    RCHAN_PIN_NODES, /* all the cores of one node */
} rchan_pin;

/* A memory node. */
typedef struct rchan_node {
    int system_id;        /* the system's number for it */
    size_t bytes;         /* its total memory */
    const int *distances; /* to each node; 10 means local, and an unknown distance is 20 */
} rchan_node;

/* A physical core. */
typedef struct rchan_core {
    int node;
    int cpu_count;
    const int *cpus; /* its hardware threads, as the system numbers them */
} rchan_core;

/* A GPU, and the node that it is attached to. */
typedef struct rchan_gpu {
    char pci_address[16]; /* "0000:3b:00.0", as cudaDeviceGetPCIBusId gives it but in lower case */
    int node;             /* RCHAN_ANY_NODE if it is equally near to several */
} rchan_gpu;

/* The nodes, cores and GPUs of this host. */
typedef struct rchan_topology {
    int node_count, core_count, gpu_count;
    const rchan_node *nodes;
    const rchan_core *cores; /* only those that this process may run on */
    const rchan_gpu *gpus;   /* only NVIDIA's, in the order of their PCI addresses */
} rchan_topology;

/* Gives this host's topology. It is read on the first call, and is borrowed for the life of the
 * process. */
rchan_status rchan_topology_get(const rchan_topology **out);

/* Returns how many threads this process can keep busy. That is the number of CPUs that its main
 * thread may run on, limited by the CPU quota of its control group and of that group's ancestors. A
 * quota is rounded up, so the result is at least 1. Each call reads a few small files. */
int rchan_cores_available(void);

/* Restricts this thread, and the threads that it starts later, to the cores of one node. Memory
 * that they are the first to touch then comes from that node. RCHAN_ANY_NODE restores the thread's
 * earlier CPUs. Gives RCHAN_NOT_FOUND if there is no such node, or if this process may use none of
 * its cores. */
rchan_status rchan_run_on_node(int node);

#ifdef __cplusplus
}
#endif
#endif
