/* This process: its one core, and the driver that gives the core a link and threads.
 *
 * A service thread reads the link when no waiting thread does (polling.h), so an owner that is
 * computing still serves its objects. Output is sent by whichever thread lets go of the core's
 * lock; the service thread sends what was left. */
#pragma once

#include "runtime/core/core.h"
#include "runtime/links/links.h"
#include "runtime/driver/card.h"
#include "runtime/driver/trace.h"
#include "runtime/base/threadpool.h"

struct role {
    struct credentials credentials;
    int rank, node, threads, failure_timeout_ms;
    bool uses_zmq;
    uint64_t machine;
    struct network network;
    struct trace_folder trace;
};

struct process {
    struct core core;
    atomic_bool started;
    struct credentials credentials;
    struct card card;
    struct trace_folder trace;

    pthread_cond_t changed; /* with the core's lock: a join, a death, a halt, credit, `leaving` */
    atomic_bool leaving;
    atomic_bool exiting_aside; /* a thread other than main has called exit */

    struct pool calls;
    struct pool chores;  /* users' destructors and complaints, which must not wait behind a call */
    struct pool errands; /* users' code that serves an object, which must wait behind nothing */

    pthread_mutex_t link_mutex; /* taken before the core's lock, never after */
    struct links links;
    struct network network;
    bool uses_zmq;
    pthread_t service;
    _Atomic enum backlog backlog;
};

extern struct process process;

/* `master` is NULL in the master itself. */
rchan_status process_start(const struct role *role, const struct card *master);

/* Opens the link to other hosts, unless it is open. With no lock held. */
rchan_status process_listen(const struct network *network);

/* Halts the core, and waits for the service thread and for the chores. */
void driver_stop(void);

/* Halts the core with this thread's error, unless the status is RCHAN_OK. Without its lock. */
void halt_on_link_failure(rchan_status status);

/* Takes the core's lock, or fails if rchan is not running. */
rchan_status process_lock(void);

/* The same, and also fails unless that process is alive, or is a replacement on its way. */
rchan_status process_lock_for(int id);

/* Makes the core's outcome this thread's error. `error` may be NULL. */
rchan_status process_report(rchan_status status, const char *error);

/* Without the lock, after a failure. If that is because another thread has called exit, main waits
 * for the end, or it could return first and with another status. */
void process_defer_to_exit(void);

/* Runs a user's destructor, unless it is NULL, on the chores' thread. This may be the service
 * thread, which a slow destructor would stall and a blocking one deadlock. Call it without the
 * lock. */
void process_destroy_later(void (*destroy)(void *state), void *state);
