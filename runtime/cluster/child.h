/* Starting children: this executable again as a worker, or a launcher's command. Each has a
 * lifeline, and ends when this process does. Any thread may call these. */
#pragma once

#include "runtime/cluster/briefing.h"
#include "runtime/cluster/relay.h"

#include <limits.h>

struct child {
    int lifeline;
    struct relay relay;
};

/* Keeps a copy of the command line for the workers. */
rchan_status command_line_save(int argc, char **argv);

/* The path that this was started from, which may hold another build by now, and the arguments. */
const char *command_line_program(char path[static PATH_MAX]);
char *const *command_line_arguments(void);

/* Checks that there are descriptors for this many more workers and keepers. */
rchan_status spawn_reserve(int count, int keepers);

/* It runs on the cores that its rank and `pin` give it. */
rchan_status child_spawn_worker(struct child *child, pid_t *pid, struct briefing briefing, rchan_pin pin);

/* In a session of its own, so that neither a prompt nor Ctrl-C reaches it. Its lifeline is its
 * stdin, which carries `input` first. The caller may set the relay's `intercept` beforehand. */
rchan_status spawn_command(struct child *child, pid_t *pid, char *const *words, const char *input);

/* Once the child has exited: passes on the last of its output, and closes its descriptors. */
void spawn_finish(struct child *child);
