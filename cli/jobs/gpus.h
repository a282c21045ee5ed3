/* The GPUs that --gpus names, for slots to share out. */
#pragma once

#include <rchan/status.h>

enum { MAX_GPUS = 256, GPU_ID_CAPACITY = 96 };

/* Each id is as CUDA_VISIBLE_DEVICES takes it: a number or a UUID. */
struct gpus {
    char ids[MAX_GPUS][GPU_ID_CAPACITY];
    size_t count;
};

/* Reads a list such as "0,2,4-7", and takes its ids on trust. */
rchan_status gpus_parse(struct gpus *out, const char *list);

/* Works as gpus_parse does. But "all" stands for the ids in CUDA_VISIBLE_DEVICES or, if that is not
 * set, for the GPUs that the driver has. It fails if there are none. */
rchan_status gpus_find(struct gpus *out, const char *list);
