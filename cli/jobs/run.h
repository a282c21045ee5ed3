/* Runs the command of a job once, and ends all that the command started if it must stop early. */
#pragma once

#include "common/buffer.h"

#include <rchan/status.h>

enum { MAX_SLOTS = 1000 };
enum { RUN_DESCRIPTORS = 4 }; /* the most file descriptors that one run has open at a time */

/* The exit statuses that a shell gives a command. The last has the number of the signal added. */
enum { EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNALLED = 128 };

struct run_options {
    size_t index;    /* below MAX_SLOTS, and different for the runs that go on at once */
    const char *gpu; /* the value for CUDA_VISIBLE_DEVICES, or NULL */
    int timeout_ms;
    bool keeps_errors;     /* otherwise the command shares this process's stderr */
    bool program_is_input; /* so a program that cannot be started is the fault of this job */
};

/* What a run's row in a job log tells of it. */
struct run_summary {
    double start; /* in seconds since 1970 */
    double seconds;
    int exit_code, signal; /* one of the two is 0 */
    bool has_timed_out;
    size_t output_bytes;
};

/* It starts zeroed, and run_free frees it. */
struct run {
    struct buffer output, errors;
    bool is_refused; /* the output could not be kept, and is not whole */
    struct run_summary summary;
};

/* Notes the environment that commands will get, and starts a watchdog process, which ends the
 * commands that are running when this process dies. It also blocks SIGCONT, for the reason in
 * signals.h. Call it before any thread starts. */
rchan_status runs_prepare(void);

/* Runs the command, and waits until it has exited and its stdout has ended. While the system is
 * short of processes, descriptors or memory, it keeps trying to start the command.
 *
 * Two statuses mean that the job is not at fault, and that the run should not count:
 *   RCHAN_NOT_FOUND  the command cannot be started, whatever the input is
 *   RCHAN_CANCELLED  this process is stopping, and has ended the command
 * Any other failure is a failed run of the job. Its message calls the job "it". After RCHAN_LIMIT,
 * the output was too large, and the job should not be run again. */
rchan_status run_execute(struct run *run, char *const *words, const struct run_options *options);

/* For a caller that cannot use the run's output: turns `status` and this thread's error into a
 * failure as run_execute would give it. */
rchan_status run_refuse_output(const struct run *run, rchan_status status);

void run_free(struct run *run);

/* Ends every running command and all that it started, and waits for that. No command starts
 * afterwards. Any thread may call it, any number of times. */
void runs_stop(void);

/* Whether runs_stop has been called, or a signal has been caught that will lead to it. */
bool runs_are_stopping(void);

/* Sets the error to say why `program` could not be started, given the errno of its exec. */
rchan_status fail_to_start(const char *program, int error);
