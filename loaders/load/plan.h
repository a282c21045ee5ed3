/* Plans a load. The plan checks the options against the source and the machines, and decides what
 * the options leave open: the device, the numbers of workers and threads, and the tiles. */
#pragma once

#include "loaders/devices/device.h"
#include "loaders/load/tiling.h"

/* What the workers on other hosts have, since their machines may differ from the caller's. */
struct inventory {
    size_t workers;               /* how many there are; 0 if rchan is not running */
    size_t cores_each;            /* the fewest cores that any of them has to itself */
    size_t host_bytes, gpu_bytes; /* their available host memory and their GPU memory, in all */
    int gpus;                     /* the most GPUs that any of them sees */
    char gpu_problem[256];        /* why one of them can use no GPU, or "" */
};

struct plan {
    rchan_load_options options; /* with the device and the I/O options resolved */
    rchan_load_plan summary;    /* what rchan_load_check gives */
    struct device device;       /* the caller's device */
    int gpus;                   /* how many GPUs the workers of a host share; 0 for host memory */
    int local_gpus;             /* how many GPUs this host can use for the load */
    bool caller_reads;
    /* Workers send their rows to the caller, because its array is private memory, or is on a GPU
     * that workers which only decode should not start CUDA on. */
    bool workers_send_rows;
    int caller_threads;
    size_t cache_budget; /* this and `reads_ahead` are as in load_spec */
    bool reads_ahead;
    struct inventory inventory;
    struct tiling tiling;
};

/* Plans for `workers` workers or, if that is 0, for the number that it recommends. Call plan_clear
 * even if this fails. */
rchan_status plan_make(struct plan *plan, const rchan_source *source,
                       const rchan_load_options *given, size_t workers);

/* Gives the ids of the present workers, in an array that the caller frees. */
rchan_status list_workers(int **ids, size_t *count);

/* Returns advice for the user about a load that does not fit in memory. */
const char *plan_memory_hint(const rchan_source *source, rchan_destination into);

static inline void plan_clear(const struct plan *plan) { rchan_release(plan->tiling.starts); }
#define PLAN_AUTO __attribute__((cleanup(plan_clear)))
