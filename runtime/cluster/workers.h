/* The master's records of its workers and guests. workers.c tells a worker's life.
 *
 * A local worker is the master's own child. A remote worker is the child of a node agent, which a
 * launcher's command has usually started. If the user started the node agent instead, by setting
 * RCHAN_JOIN to the cluster file, its workers are also called external. */
#pragma once

#include "runtime/base/child_state.h"
#include "runtime/cluster/child.h"
#include "runtime/cluster/launchers/launchers.h"

/* How long a worker may take to join when no launch has given a timeout for it. */
enum { DEFAULT_JOIN_TIMEOUT_MS = 60000 };

/* The part of a record that only remote workers and guests use. */
struct remote {
    int command_id;      /* of the command that launched it; 0 for an external worker or a guest */
    struct agent *agent; /* NULL until its node agent has reported, and once that has exited */
    bool is_stopped, is_computing;          /* as its node agent last reported */
    bool kill_requested;                    /* see worker_kill */
    char exit_reason[EXIT_REASON_CAPACITY]; /* set if its launcher's command failed */
    pid_t guest_pid;                        /* 0 unless it is a guest on the master's host */
    bool is_claimed;                        /* a launch with the "join" launcher has counted it */
};

/* The core's lock guards the list of these records, and their fields other than `child`. */
struct worker {
    struct worker *prev, *next;
    int id, rank, threads;
    rchan_pin pin;
    bool replace_dead, is_private;
    const char *variables; /* its launch's packed list; a listed record holds a count on it */
    int turn;              /* its place among that launch's workers on its host, from 0 */
    uint64_t machine;
    char host[256];

    bool is_remote;
    bool is_guest; /* a guest is also remote, and is never marked as ready */
    struct remote remote;

    /* These three are for a local worker. */
    struct child child;
    pid_t pid;             /* 0 before it is spawned, and once it is reaped */
    bool has_network_link; /* it listens for processes on other hosts */

    bool has_replay;       /* it must run the recorded calls of rchan_everywhere first */
    bool is_ready;         /* it has joined, and has run those calls */
    bool asked_to_leave;   /* the master has sent it LEAVE */
    bool has_left;         /* it is a guest, and has reported that it is leaving */
    int failed_starts;     /* how many replacements in a row died before this one, never ready */
    int unreachable_count; /* how often it could not reach another member, or be reached by one */
    char kill_reason[256]; /* why the master decided to kill it, or "" */
    bool killed_by_user;   /* that was by rchan_kill */
};

/* Returns a template for worker_register, with the fields that a launch's options decide. */
static inline struct worker worker_from_plan(const struct launch_plan *plan) {
    return (struct worker){.threads = plan->options.threads,
                           .pin = plan->options.pin,
                           .replace_dead = plan->options.replace_dead,
                           .is_private = plan->options.is_private,
                           .variables = plan->variables};
}

/* A worker that has been registered, and is not yet ready. */
struct pending_worker {
    int id;
    rchan_future *replay; /* the result of its replay, or NULL if it has none */
    bool is_replacement;
};

/* Call these without the core's lock. */

/* A thread holds this mutex while it starts workers, so that shutdown can wait for it to finish.
 * Take it before the core's lock. */
extern pthread_mutex_t workers_start_mutex;

/* Spawns a local worker that has been registered. It needs workers_start_mutex held. If it fails,
 * the worker has been declared gone. */
rchan_status worker_spawn(int id);

/* Waits until all the pending workers are ready. If any fails, or if `start_status` is already a
 * failure, it removes them all. In either case it releases their `replay` futures. */
rchan_status workers_await_ready(struct pending_worker *pending, int count,
                                 rchan_status start_status, int timeout_ms);

/* Like workers_await_ready, for a replacement or an external worker. No caller is waiting to hear
 * of its failure, so that goes to the error log. */
void worker_await_ready_or_log(struct pending_worker pending, rchan_status start_status);

/* Returns the eventfd that worker_kill signals for a remote worker, or -1 if it cannot be made. The
 * first call makes it, and it is never closed. It needs workers_start_mutex held. */
int workers_open_kill_event(void);

/* Call the rest with the core's lock held. */

/* Returns the head of the list, which is in order of registration. */
struct worker *workers_first(void);

/* Returns NULL if no worker or guest with that id is on the list. */
struct worker *worker_find(int id);

/* Returns how many more workers and guests may be registered. */
int workers_room(void);

/* Returns the lowest rank that no living worker on that machine has. */
int workers_lowest_free_rank(uint64_t machine);

/* Adds a copy of the template to the list, with a new id. It may queue messages or halt the core,
 * even if it fails. A local worker must then be passed to worker_spawn. */
rchan_status worker_register(struct pending_worker *out, const struct worker *worker_template);

/* Returns the config with which that worker or guest must start. */
struct worker_config worker_make_config(const struct worker *worker);

/* Waits for a change, as driver_await_change does, and subtracts the wait from *remaining_ms unless
 * that is RCHAN_FOREVER. Each wait counts as one second at most, so suspending the whole job does
 * not use up a timeout. Returns false if no time was left, or the thread's call is cancelled. */
bool workers_await_change(int *remaining_ms);

/* Queues LEAVE for the worker. */
void worker_ask_to_leave(struct worker *worker);

/* Sends SIGKILL to a local worker, and returns false if it has no process. For a remote worker or a
 * guest it sets `kill_requested` and wakes the join server, which does the rest. */
bool worker_kill(struct worker *worker);

/* Queues the announcement that the worker has exited or is lost. `exit_reason` is a phrase such as
 * "exited with status 1". Returns the replacement that it registered, or one whose id is 0. Call
 * core_send before declaring another worker gone. */
struct pending_worker worker_declare_gone(struct worker *worker, const char *exit_reason);

/* Returns the id of the worker that was registered in place of this one, or 0. */
int workers_find_replacement(int id);

/* Takes a worker off the list, and frees it. */
void worker_free(struct worker *worker);

/* Asks these workers to leave, kills those that remain at the timeout, and waits until all are off
 * the list. If `ids` is NULL, it removes every worker and guest. It returns with the lock released.
 * The result is the id of a worker that had to be killed, or 0. */
int workers_remove_and_unlock(struct core *core, const int *ids, size_t count, int timeout_ms);
