/* Writes a core's trace. trace.c tells how. */
#pragma once

#include "runtime/core/core.h"

/* The folder of one run's trace. The master chooses it, and tells each other process as that one
 * starts. The path is empty if the run is not traced. */
struct trace_folder {
    char path[512];
};

/* The state of one trace file. */
struct recorder {
    int64_t (*now_us)(void);
    int file;
    uint64_t room; /* the bytes left before `ulimit -f`, where a write would raise a signal */
};

extern atomic_bool trace_is_on;

/* In the master: makes a new folder for this run, within the one that RCHAN_TRACE names. */
rchan_status trace_choose_folder(struct trace_folder *out);

/* Starts this process's trace, before its core is used. Only the master fails if it cannot write
 * one. Any other process prints a warning and goes on. */
rchan_status trace_open(struct core *core, const struct trace_folder *folder);

/* Makes a core's file in the folder, and records that core until it halts. The simulator calls this
 * directly, with its own cores and clock. */
rchan_status recorder_open(struct recorder *recorder, struct core *core, const char *folder,
                           int64_t (*now_us)(void));

/* These two record a call. Call them only if trace_is_on, and without the core's lock. The error of
 * a failed call is taken from this thread. */
void trace_call_start(const char *function);
void trace_call_end(const char *function, rchan_status status, const rchan_value *result);
