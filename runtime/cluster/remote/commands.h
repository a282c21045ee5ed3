/* The commands, such as ssh, that launchers run on the master's host. commands.c tells a command's
 * life. Call these functions without the core's lock, unless a comment says otherwise. */
#pragma once

#include "runtime/cluster/launchers/launchers.h"
#include "runtime/cluster/remote/cluster_file.h"
#include "runtime/cluster/workers.h"

/* One call of rchan_addprocs. The caller sets `request.workers` and `plan`, and zeroes the rest. */
struct launch {
    rchan_launch_request request; /* it is first, so rchan_launch_run can cast it to the launch */
    struct launch_plan *plan;
    struct pending_worker pending[MAX_WORKERS];
    int pending_count;
    int earlier_workers; /* how many workers of earlier launches' commands there are */
    const struct cluster_file *cluster_file; /* NULL unless it uses the join server */
    char held_stderr[3000]; /* what its commands print, until the launch succeeds or fails */
};

/* Has the plan's launcher start the launch's workers. It needs `cluster_file` set, and
 * workers_start_mutex held. */
rchan_status commands_start(struct launch *launch);

/* The arguments of rchan_launch_run, and the choices that only the built-in launchers have. */
struct command_spec {
    const char *const *words;
    size_t flags_at; /* the user's flags go before the word that has this index */
    const char *where;
    int copies, workers_each;
    const char *variable;      /* a "NAME=value" to set for the command, or NULL */
    bool exports_cluster_file; /* in CLUSTER_FILE_VARIABLE, as well as on stdin */
};

/* Works as rchan_launch_run does. */
rchan_status commands_run(struct launch *launch, const struct command_spec *spec);

/* Call it with the launch's status, once its workers are ready or gone. After a success it prints
 * the held stderr. After a failure it ends the launch's commands, and appends their stderr to the
 * error message. It returns `status`. */
rchan_status commands_finish_launch(struct launch *launch, rchan_status status);

/* With the core's lock held: sends SIGTERM to a command unless it has workers left. A command whose
 * host is lost might otherwise hang. */
void command_end_if_unused(int command_id);

/* Waits a short while for all commands to exit, and then kills them. Call it at shutdown, once
 * every worker has gone. */
void commands_end_all(void);
