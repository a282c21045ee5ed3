/* Child processes: this executable again as a worker, or a launcher's command. child.c tells a
 * child's life. Any thread may call these functions. */
#pragma once

#include "runtime/cluster/variables.h"
#include "runtime/driver/driver.h"

#include <limits.h>

/* All that a worker or a guest is told as it starts. */
struct worker_config {
    struct process_config process;
    struct endpoint master;
    bool has_replay; /* its first call will replay the recorded calls of rchan_everywhere */
};

enum { OUTPUT_STREAMS = 2 };

/* The parent's end of a child. It must not move between the spawn and child_finish. */
struct child {
    int worker_id;                    /* 0 for a launcher's command */
    int parent_pipe;                  /* the write end */
    int output_pipes[OUTPUT_STREAMS]; /* the read ends of the child's stdout and stderr */
    int exit_event;                   /* an eventfd that tells the forwarding thread to finish */
    pthread_t forwarding_thread;

    /* The caller may set these before the spawn. The forwarding thread then passes each line of
     * stderr to `intercept`, and does not print the line if that returns true. */
    bool (*intercept)(void *context, const char *line, size_t size);
    void *context;
};

/* In the parent. */

/* Keeps a copy of this process's command line, with which its workers will be started. */
rchan_status command_line_save(int argc, char **argv);

/* Returns `path`, filled with the path from which this process was started. The file there may have
 * been replaced by another build since. */
const char *command_line_program(char path[static PATH_MAX]);

/* Returns the saved arguments, without the program's name. The list ends with NULL. */
char *const *command_line_arguments(void);

/* Fails unless there are enough file descriptors for this many more workers, and `extra` more. A
 * link that ran out of descriptors would halt the master, so this is checked in advance. */
rchan_status child_check_descriptors(int workers, int extra);

/* Starts a worker, on the cores that its rank and `pin` select. It gets the values for this turn
 * from the packed list `variables`. */
rchan_status child_spawn_worker(struct child *child, pid_t *pid, struct worker_config config,
                                rchan_pin pin, const char *variables, int turn);

/* Starts a launcher's command, which reads `input` from its stdin. The command gets a session of
 * its own, so it cannot prompt on the terminal and Ctrl-C does not reach it. It also gets
 * each "NAME=value" of `variables`, which ends with NULL. */
rchan_status child_spawn_command(struct child *child, pid_t *pid, char *const *words,
                                 const char *input, char *const *variables);

/* Runs `watch`, which waits for a child's exit, on a new detached thread. If no thread can be
 * started, it sends SIGKILL to the pid `to_kill`, runs `watch` on this thread, and returns an
 * errno. */
int child_watch(void *(*watch)(void *argument), void *argument, pid_t to_kill);

/* Call it once the child has exited. It forwards the child's last output, which may block, and
 * closes its descriptors. */
void child_finish(struct child *child);

/* In the child. */

/* Gives the config that this worker's parent sent it. */
rchan_status spawned_config(struct worker_config *out);
