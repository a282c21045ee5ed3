/* This process's trace: where it goes, and the events that the core does not see. */
#pragma once

#include <rchan/value.h>

#include <stdatomic.h>

/* The master's choice, which every process is told as it starts. Empty if there is no trace. */
struct trace_folder {
    char path[512];
};

extern atomic_bool trace_is_on;

/* In the master: makes a new folder for this run, within the one that RCHAN_TRACE names. */
rchan_status trace_choose_folder(struct trace_folder *out);

/* Before the core starts. Any process but the master only complains if it cannot, and goes on. */
rchan_status trace_open(const struct trace_folder *folder);

/* While it is on, and without the core's lock. A failure's sentence is this thread's error. */
void trace_call_start(const char *function);
void trace_call_end(const char *function, rchan_status status, const rchan_value *result);
