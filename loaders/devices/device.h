/* Where rows can be: in host memory, or on one of the GPUs. Any thread may call these. */
#pragma once

#include "loaders/devices/gpu_driver.h"

#include <rchan/status.h>

struct site {
    const struct gpu_driver *gpu; /* NULL for the host */
    int device;
};

/* Loads the plugin on first use. RCHAN_UNSUPPORTED, with the reason, unless there is a GPU. */
rchan_status gpus_find(const struct gpu_driver **driver, int *count);

/* The host's, too, if it is on a GPU that the plugin cannot use. */
struct site device_of(const void *memory);

/* Whether that could be so. */
bool may_miss_gpu_memory(void);

/* Makes a driver's answer a status: "GPU 0 could not ACTION: PROBLEM". */
rchan_status device_check(struct site site, const char *action, const char *problem);

/* Makes the site's GPU, if it has one, this thread's. */
rchan_status device_select(struct site site);

/* For a thread that may be the user's: its own choice of GPU comes back at the end of the scope. */
struct saved_gpu {
    const struct gpu_driver *gpu;
    void *saved;
};

static inline void saved_gpu_restore(const struct saved_gpu *choice) {
    if (choice->gpu)
        choice->gpu->restore(choice->saved);
}
#define PRESERVE_CURRENT_GPU(site)                                                             \
    __attribute__((cleanup(saved_gpu_restore), unused)) struct saved_gpu saved_gpu = { \
        (site).gpu, (site).gpu ? (site).gpu->save() : NULL}

/* The memory node that the site's GPU is near, or RCHAN_ANY_NODE. */
int device_node(struct site site);
