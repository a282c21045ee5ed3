/* Starts the command of a job, in a session of its own and with pipes for its output. */
#pragma once

#include "cli/jobs/run.h"

#include <poll.h>
#include <sys/types.h>

/* The descriptors that a run waits on. Each is -1 once it has ended, or if there is none. */
enum { OUTPUT, ERRORS, EXIT, WAIT_COUNT };

struct child {
    pid_t pid;
    struct pollfd waits[WAIT_COUNT];
};

/* Notes the environment that commands will get. */
rchan_status children_prepare(void);

/* Starts the command, and enters it in the table of running.h. It tries again for as long as a
 * transient error keeps the command from starting. Returns 0 or an errno. It starts nothing once
 * runs_are_stopping. */
int child_start(struct child *child, char *const *words, const struct run_options *options);

/* Waits for the starts that are under way. If runs_are_stopping, every command is then either in
 * the table or will never start. */
void children_await_starts(void);

void child_close_wait(struct child *child, int which);

/* Leaves a process to read the pipe to its end, so that no writer dies of SIGPIPE. That process
 * outlives this one if it must. */
void discard_rest(int read_end);
