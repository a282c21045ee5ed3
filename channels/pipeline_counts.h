/* What a channel's owner knows of each pipeline that puts into it. runtime/core/pipeline.h explains
 * why the owner counts. All these calls need the core's lock held. */
#pragma once

#include "runtime/calls/kind.h"

struct pipeline_count {
    struct pipeline_id {
        int64_t process, number;
    } id;
    int64_t stored;     /* how many of its items the channel has stored */
    struct cursor rest; /* the items that are left of the list that is being stored */
    UT_hash_handle hh;
};

/* It starts zeroed. */
struct pipeline_counts {
    struct pipeline_count *table;
    struct pipeline_count *recent; /* a full channel asks for the same count after each take */
};

/* Returns the count of the pipeline that a request belongs to, and starts one if there is none.
 * Returns NULL when out of memory. */
struct pipeline_count *pipeline_count_of(struct pipeline_counts *counts,
                                         const struct message *request);

/* Forgets the pipeline that a request belongs to. */
void pipeline_count_remove(struct pipeline_counts *counts, const struct message *request);

/* Forgets the pipelines of a process or, if `process` is 0, of all. */
void pipeline_counts_remove(struct pipeline_counts *counts, int process);
