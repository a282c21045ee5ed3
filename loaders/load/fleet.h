/* What the workers on other hosts have, as the caller's machine may be quite unlike theirs. */
#pragma once

#include <rchan/status.h>

struct inventory {
    size_t workers;    /* 0 if all are on this host, or rchan is not running */
    size_t cores_each; /* the fewest that any has to itself */
    size_t host_bytes, gpu_bytes;
    int gpus;              /* the most that any sees */
    char gpu_problem[256]; /* of one that sees none, or "" */
};

/* Counts them, and asks them nothing. */
rchan_status fleet_count(struct inventory *out);

/* It waits for each of them to answer or die. GPUs are looked for only if they are wanted. */
rchan_status fleet_survey(struct inventory *out, bool wants_gpus);
