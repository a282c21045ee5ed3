/* Pauses that let the items of a steady stream gather into batches, for `rchan take`.
 *
 * A round of take costs as much for one item as for ten: two requests, a write and, with a journal,
 * a commit. If each result of a short job has a round of its own, the jobs lose a fifth of the CPU.
 * But a pause also holds up a producer whose channel has a small capacity. So the rate is first
 * measured without pauses, and they go on only while that rate is kept. Each time that it is not,
 * the next measurement lasts twice as long. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It starts zeroed. */
struct gather {
    int64_t start_ns;      /* of the present window of rounds */
    int64_t rounds, items; /* in that window */
    int64_t plain_item_ns; /* the time for each item, in the last window that had no pauses */
    int setbacks;          /* how many times in a row the pauses have lowered the rate */
    bool is_pausing;
};

/* Call it between two rounds, with the number of items in the first. It may sleep for 5 ms. */
void gather_between_rounds(struct gather *gather, size_t items);
