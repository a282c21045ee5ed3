/* Starting this executable again as a worker, and the worker's side of that.
 *
 * The variable RCHAN_WORKER gives a worker its id and its lifeline, a pipe from the master. The
 * pipe first carries a briefing, which keeps the secret out of argv and the environment, and then
 * stays open. When it closes, for whatever reason, the kernel kills the worker. */
#pragma once

#include "runtime/process/process.h"
#include "runtime/process/relay.h"

struct briefing {
    struct credentials credentials;
    int rank, threads;
    struct card master;
};

struct child {
    pid_t pid;
    int lifeline;
    struct relay relay;
};

/* Keeps a copy of the command line for spawn_worker. */
rchan_status spawn_remember(int argc, char **argv);

/* Checks that there are descriptors for `count` more workers, raising the soft limit if it must. */
rchan_status spawn_reserve(int count);

rchan_status spawn_worker(struct child *child, const struct briefing *briefing);

/* Once the child has exited: passes on the last of its output, and closes its descriptors. */
void spawn_finish(struct child *child);

/* The id that this process was started with; 0 if it is no worker. */
int spawned_id(void);

/* In a worker: reads the briefing, and ties this process's life to the master's. */
rchan_status spawned_read_briefing(struct briefing *out);
