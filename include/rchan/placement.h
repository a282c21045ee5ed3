/* Placement: which cores and memory nodes this process may use, as hwloc sees them. Nodes are
 * numbered from 0 as in rchan_topology, which need not be as the system numbers them. These calls
 * need no rchan_init, and give RCHAN_UNSUPPORTED if the system does not allow them. */
#ifndef RCHAN_PLACEMENT_H
#define RCHAN_PLACEMENT_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In the place of a node's number: none in particular. */
#define RCHAN_ANY_NODE (-1)

/* Workers are dealt to the nodes in turn, by rank, and share cores once there are no more. */
typedef enum rchan_pin {
    RCHAN_PIN_NONE,
    RCHAN_PIN_CORES, /* a core for each of a worker's threads, all on one node */
    RCHAN_PIN_NODES, /* all the cores of one node */
} rchan_pin;

typedef struct rchan_node {
    int system_id;
    size_t bytes;
    const int *distances; /* to each node, where 10 is local; 20 stands in for one not known */
} rchan_node;

typedef struct rchan_core {
    int node;
    int cpu_count;
    const int *cpus; /* its hardware threads, as the system numbers them */
} rchan_core;

typedef struct rchan_gpu {
    char pci_address[16]; /* "0000:3b:00.0", as cudaDeviceGetPCIBusId gives it but in lower case */
    int node;             /* or RCHAN_ANY_NODE if it is as near to several */
} rchan_gpu;

typedef struct rchan_topology {
    int node_count, core_count, gpu_count;
    const rchan_node *nodes;
    const rchan_core *cores; /* only those in the allowed CPU set */
    const rchan_gpu *gpus;   /* NVIDIA's, in the order of their addresses */
} rchan_topology;

/* It is read on first use, and is borrowed for the life of the process. */
rchan_status rchan_topology_get(const rchan_topology **out);

/* How many threads this process can keep busy: the CPUs that its main thread may run on, within
 * the CPU quota of its control group and of that group's ancestors. A quota is rounded up, so this
 * is at least 1. It reads a few small files on each call. */
int rchan_cores_available(void);

/* Keeps this thread, and threads that it starts, on a node's cores, so that the memory which they
 * touch first is that node's too. RCHAN_ANY_NODE undoes it. RCHAN_NOT_FOUND if there is no such
 * node, or this thread may use none of its cores. */
rchan_status rchan_run_on_node(int node);

#ifdef __cplusplus
}
#endif
#endif
