/* The master's side of the results channel of `rchan map`: it takes each record, logs it, prints
 * it, and counts it. */
#pragma once

#include "cli/map/inputs.h"
#include "cli/map/sweep.h"

struct results_options {
    bool keeps_order, tags, as_json;
};

struct results_count {
    int64_t done, given_up; /* of the inputs that were given */
    int64_t stored;         /* how many of those that are done came from the journal */
};

/* Prints the results until their channel ends or a signal arrives, and then names the jobs that
 * were given up. Returns RCHAN_CANCELLED if the reader of the output has gone, or is too slow after
 * a signal. */
rchan_status results_print(struct results_count *count, const struct sweep *sweep,
                           const struct inputs *inputs, struct results_options options);
