/* The slots of `rchan work` and `rchan map`. A slot is a thread that leases one job at a time from
 * a channel, and runs it. A process has one set of slots. */
#pragma once

#include "cli/jobs/gpus.h"
#include "cli/jobs/job_flags.h"
#include "cli/jobs/run.h"

enum { RETRY_DELAY_MS = 1000 }; /* how long a slot waits before it gets back a job that it failed */

struct slot {
    int number;     /* what {%} stands for */
    char name[400]; /* for messages, such as "slot 4 (GPU 3) on node7" */
    struct run_options options;
};

struct slots {
    rchan_channel *jobs;
    size_t count;
    int first_number;
    int timeout_ms;
    struct gpus gpus; /* The slots take these in turn, if there are any. */
    const char *host; /* to be named in messages, or NULL */

    /* Runs the leased job. It finishes the lease, or leaves it unfinished to count a failed try,
     * and sets *has_failed if the try failed. It returns a failure only if the job is not at fault.
     * The job then returns with no try counted, and no more jobs start. */
    rchan_status (*run)(const struct slot *slot, rchan_lease *lease, bool *has_failed);

    /* Called after a failed try, once the channel's owner has been told. It returns as `run` does.
     */
    rchan_status (*after_failure)(int attempt);

    void (*warn)(const char *message);
};

/* Sets the count, the timeout and the GPUs from the flags. Without -j there is one slot for each
 * GPU, or else `default_count`. If `sharers` processes of this host were given the same list of
 * GPUs, this is the one with that `rank`, and it takes only its share. */
rchan_status slots_configure(struct slots *slots, const struct job_settings *settings,
                             size_t default_count, size_t rank, size_t sharers);

/* How the slots ended. The message is in rchan_error(). */
struct slots_end {
    /* RCHAN_CANCELLED if a signal or runs_stop stopped them, and RCHAN_DIED if the channel's owner
     * is gone. In both cases the running commands have been ended. Otherwise it is the status with
     * which the channel ended, or the one that a callback returned. */
    rchan_status status;
    bool is_from_callback;
    bool has_lost_runs; /* some job was ended, or could not be finished */
};

/* Runs jobs until every slot has ended. `slots` must last until the process ends. */
struct slots_end slots_run(const struct slots *slots);

/* Gives how many jobs of the channel have been given up. */
rchan_status count_given_up(rchan_channel *jobs, size_t *out);
