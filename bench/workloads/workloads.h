/* The messaging workloads, written on rchan's public API with its default settings. The programs in
 * bench/peers/ do the same work. Each workload checks its own result, and exits if that is wrong.
 * The workers must have the ids 2, 3 and so on. */
#pragma once

#include "examples/example.h"

enum { ARRAY_BYTES = 1 << 26, MOST_WORKERS = 1024 };

typedef void workload(int64_t count);

void workloads_register(void);

/* The master calls x + 1 on a worker and waits. */
void call_once(int worker, int64_t x);
void call(int64_t count);

/* The master has one thread for each worker, and each thread makes `count` such calls. */
void concurrent_calls(int64_t count);

/* A worker puts integers in the master's channel of capacity 1,024: with rchan_put, with
 * rchan_put_pipelined, or in batches of 1,024. The master takes them singly, or in such batches. */
void stream(int64_t count);
void pipelined(int64_t count);
void batches(int64_t count);

/* As stream and pipelined, but every worker puts a share of the items. */
void fan_in(int64_t count);
void fan_in_pipelined(int64_t count);

/* Every worker takes empty jobs and puts results, through two channels of capacity 32. */
void farm(int64_t count);

/* The workers compute x + 1 over a range, with no batch size given. */
void pmap(int64_t count);

/* The same, but each item first sleeps for 1 ms. Busy items would take the cores from the master
 * and the network, which does not happen to workers that have a host of their own. */
void slow_pmap(int64_t count);

/* A worker fills arrays and puts them; the master reads a byte of every page. */
void bulk(int64_t count);

/* A channel is made on worker 2, is asked by worker 3 whether it is ready, and is released. */
void refs(int64_t count);

/* Returns the list 1, 2, ... count, which the caller releases. */
rchan_value *range_of(int64_t count);

/* Return the time of one run, and the median time of three. The caller warms the workload up. */
double seconds_of(workload *run, int64_t count);
double median_seconds(workload *run, int64_t count);

/* Prints one figure as a line of JSON, in the format that the peers use. */
void report(const char *name, double value, const char *unit);
