/* Checking a load's options against the source and the machine, and settling what they
 * leave open. */
#pragma once

#include "loaders/devices/device.h"
#include "loaders/load/fleet.h"
#include "loaders/load/tiling.h"

struct plan {
    rchan_load_options options; /* with the device and the I/O options settled */
    rchan_load_plan advice;
    struct site site; /* the caller's */
    int gpus;         /* that the workers of a host share; 0 for host memory */
    int local_gpus;     /* of those, this host's */
    bool caller_reads;
    bool workers_send_rows; /* as the array is private, or on a GPU that decoders stay off */
    int caller_threads;
    size_t cache_budget; /* this and the next are as in a job */
    bool reads_ahead;
    struct inventory inventory;
    struct tiling tiling;
};

/* With 0 workers, it plans for as many as it advises. Clear the plan whatever this returns. */
rchan_status plan_make(struct plan *plan, const rchan_source *source,
                       const rchan_load_options *given, size_t workers);

/* What a user can do about a load that does not fit in memory. */
const char *plan_memory_hint(const rchan_source *source, rchan_destination into);

static inline void plan_clear(const struct plan *plan) { rchan_release(plan->tiling.starts); }
#define PLAN_AUTO __attribute__((cleanup(plan_clear)))
