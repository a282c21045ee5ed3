/* The trace of one run: the events of all its processes, merged so that no message is received
 * before it is sent, whatever their clocks say. */
#pragma once

#include "cli/trace/stream.h"

#include <limits.h>

struct run {
    char folder[PATH_MAX];
    size_t older_runs;
    struct stream *streams; /* by process */
    size_t count;
    int64_t first_us, now_us;
    size_t events_left; /* that are wanted */
};

/* The folder is a run's, or has runs of which the newest is taken. Close it even on failure. */
rchan_status run_open(struct run *run, const char *folder);

/* The next event, or NULL. It has gained `process`, and its `time` counts from the run's first. */
rchan_status run_next(struct run *run, json_t **out);

bool run_has_more(const struct run *run);

/* The headers of its files, as a new list. */
json_t *run_processes(const struct run *run);

void run_close(struct run *run);
