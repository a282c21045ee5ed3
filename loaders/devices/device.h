/* A device is a place that rows can be loaded into: host memory, or one GPU. Any thread may call
 * these functions. */
#pragma once

#include "loaders/devices/gpu_driver.h"

#include <rchan/status.h>

struct device {
    const struct gpu_driver *gpu; /* NULL for host memory, so a zeroed struct is the host */
    int index;                    /* the GPU's number */
};

/* Gives the GPU driver and the number of GPUs, loading the plugin on first use. Fails with
 * RCHAN_UNSUPPORTED, and the reason, if no GPU can be used. */
rchan_status gpus_find(const struct gpu_driver **driver, int *count);

/* Returns the device that holds this address. If the plugin cannot be used, the answer is always
 * the host, even for GPU memory. */
struct device device_of(const void *memory);

/* Whether device_of could mistake GPU memory for host memory, because the process has loaded a GPU
 * driver but the plugin cannot be used. */
bool may_miss_gpu_memory(void);

/* Converts the result of a gpu_driver operation into a status. The error message is "GPU 0 could
 * not ACTION: PROBLEM". */
rchan_status device_check(struct device device, const char *action, const char *problem);

/* Makes the device this thread's current GPU. Does nothing for the host. */
rchan_status device_select(struct device device);

/* PRESERVE_CURRENT_GPU restores the thread's current GPU at the end of the scope. Use it before
 * device_select in any function that may run on one of the user's threads. */
struct saved_gpu {
    const struct gpu_driver *gpu;
    void *saved;
};

static inline void saved_gpu_restore(const struct saved_gpu *saved) {
    if (saved->gpu)
        saved->gpu->restore(saved->saved);
}
#define PRESERVE_CURRENT_GPU(device)                                                   \
    __attribute__((cleanup(saved_gpu_restore), unused)) struct saved_gpu saved_gpu = { \
        (device).gpu, (device).gpu ? (device).gpu->save() : NULL}

/* Returns the NUMA node nearest to the GPU, or RCHAN_ANY_NODE for the host or if it is unknown. */
int device_node(struct device device);
