/* A worker's part in a pmap: running a batch of its items.
 *
 * The arguments are the function, the list of items, and whether the batch may be cut short. The
 * result is the seconds taken, and a list with (status, result or error) for each item that ran. */
#pragma once

#define BATCH_FUNCTION "rchan.pmap.batch"

/* What a batch of automatic size aims to take: long beside a round trip, short beside a person. */
#define BATCH_SECONDS 0.005
