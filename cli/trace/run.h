/* A run is the trace of one execution of a program: a folder with a file for each process. This
 * module merges those files into one sequence of events, in which every message is sent before it
 * is received, whatever the processes' clocks say.
 *
 * run_open finds the folder and opens a stream for each file. run_next then gives one event at a
 * time. run_close frees it all. Only the main thread uses a run, so there are no locks. */
#pragma once

#include "cli/trace/stream.h"

#include <limits.h>

struct run {
    char folder[PATH_MAX];
    size_t older_runs;      /* how many other runs the folder given to run_open has */
    struct stream *streams; /* sorted by process id */
    size_t stream_count;
    int64_t first_us, now_us; /* the corrected times of the first event and of the latest */
    size_t events_left;       /* how many more events run_next may give; the caller may lower it */
};

/* `folder` is either one run's folder, or a folder of runs, of which the newest is opened. The
 * caller must close the run even if this fails. */
rchan_status run_open(struct run *run, const char *folder);

/* Gives the next event, which the caller releases, or NULL at the end. The event has one more key
 * than in its file, `process`, and its `time` is in microseconds since the run's first event. */
rchan_status run_next(struct run *run, json_t **out);

/* Whether the files have events that run_next has not given. */
bool run_has_more(const struct run *run);

/* Returns a new array of the files' headers. */
json_t *run_processes(const struct run *run);

void run_close(struct run *run);
