/* The messaging workloads, written on rchan's public API with its default settings. The programs in
 * bench/peers/ do the same work. Each workload checks its own result, and exits if that is wrong.
 */
#pragma once

#include "examples/example.h"

enum { ARRAY_BYTES = 1 << 26 };

typedef void workload(int64_t count);

void workloads_register(void);

/* The master calls x + 1 on a worker and waits. */
void call_once(int64_t x);
void call(int64_t count);

/* A worker puts integers in the master's channel of capacity 1,024, singly or in batches of 1,024.
 */
void stream(int64_t count);
void batches(int64_t count);

/* Every worker takes empty jobs and puts results, through two channels of capacity 32. */
void farm(int64_t count);

/* The workers compute x + 1 over a range, with no batch size given. */
void pmap(int64_t count);

/* A worker fills arrays and puts them; the master reads a byte of every page. */
void bulk(int64_t count);

/* A channel is made on worker 2, is asked by worker 3 whether it is ready, and is released. */
void refs(int64_t count);

/* Returns the list 1, 2, ... count, which the caller releases. */
rchan_value *range_of(int64_t count);

/* Runs the workload once to warm up, and returns the median time of three more runs. */
double median_seconds(workload *run, int64_t count);

/* Prints one figure as a line of JSON, in the format that the peers use. */
void report(const char *name, double value, const char *unit);
