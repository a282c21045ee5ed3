/* The driver gives this process's one core a link and threads. driver.c tells its life cycle.
 *
 * This header is how the layers above reach the core: they get it by locking it. Unless a comment
 * says otherwise, any thread may call these functions, without the core's lock. */
#pragma once

#include "runtime/base/threadpool.h"
#include "runtime/core/core.h"
#include "runtime/driver/trace.h"
#include "runtime/links/link.h"

#include <rchan/process.h>

/* All that a process must know in order to start. The master makes one for each other member. */
struct process_config {
    struct credentials credentials;
    int rank, node, threads, failure_timeout_ms;
    bool uses_zmq;         /* for the link within the host, in place of rings */
    bool uses_main_thread; /* a worker sets it if it will call threadpool_serve on its call pool */
    uint64_t machine;
    struct network network;
    struct trace_folder trace;
};

/* Who a process is, and where it listens. */
struct endpoint {
    rchan_process_info info;
    uint64_t machine;                       /* equal for processes that can share memory */
    char address[ADDRESS_CAPACITY];         /* for peers on the same machine */
    char network_address[ADDRESS_CAPACITY]; /* for the other peers, or "" */
};

/* The messages that the layers above act on. Each callback runs with the core's lock free, and must
 * not wait. Calls arrive one at a time, and in order. */
struct driver_callbacks {
    void (*on_call)(struct message *call); /* it takes ownership of the message */
    void (*on_failure_report)(const struct message *report);
};

/* Starting and stopping. */

/* Sets what rchan_myid returns, which is MASTER until then. A worker knows its id before main runs.
 */
void driver_set_id(int id);

/* Opens the links, starts the service thread and asks to join. `master` is NULL in the master. */
rchan_status driver_start(const struct process_config *config, const struct endpoint *master,
                          struct driver_callbacks callbacks);

/* Opens the link to other hosts, unless it is open already. */
rchan_status driver_listen(const struct network *network);

/* Halts the core, closes the links, and waits a bounded time for the thread pools to finish. */
void driver_stop(void);

/* Halts the core with this status, and with this thread's error as the reason. */
void driver_halt(rchan_status status);

/* Gives the core the messages that have arrived, up to a limit that busy peers cannot extend. */
void driver_read_arrived(void);

/* Blocks until the master asks this process to leave. Fails if the core halts first. */
rchan_status driver_await_leave(void);

/* Call it first in an exit handler. Returns false if the handler must not use rchan. */
bool driver_begin_exit(void);

/* It stays true after driver_stop. */
bool driver_has_started(void);

bool driver_has_halted(void);

/* A process is leaving once it has received LEAVE or, if it is the master, once it has called
 * driver_set_leaving as it begins to shut down. */
bool driver_is_leaving(void);
void driver_set_leaving(void);

/* These two are set by driver_start. Only driver_listen changes them afterwards. */
const struct process_config *driver_config(void);
const struct endpoint *driver_endpoint(void);

/* The core's lock. Release it with core_send_and_unlock, or core_unlock. */

/* Takes the lock, and returns the core. The driver must have started. */
struct core *driver_lock(void);

/* Takes the lock for a public call. Fails, without the lock, if rchan is not running. */
rchan_status driver_lock_running(struct core **core);

/* Like driver_lock_running, but also fails unless process `id` is alive or is a replacement that is
 * still starting. */
rchan_status driver_lock_for(struct core **core, int id);

/* Returns the core to a thread that holds its lock. */
struct core *driver_core(void);

/* With the lock held: waits until a process joins or dies, credit arrives, the core halts, this
 * process is asked to leave, or a thread calls driver_signal_change. It may also return early, so
 * call it in a loop. Returns false at the deadline or, if `cancellable`, once this thread's call is
 * cancelled. */
bool driver_await_change(int64_t deadline, bool cancellable);
void driver_signal_change(void);

/* Threads. */

enum driver_pool {
    CALL_POOL,      /* runs remote calls */
    FINALIZER_POOL, /* runs users' destructors and prints errors, which must not wait behind calls
                     */
    SYSTEM_POOL,    /* serves custom channels and snapshots, which must wait behind neither */
    POOL_COUNT,
};
struct threadpool *driver_pool(enum driver_pool which);

/* Runs a user's destructor, unless it is NULL, in the finalizer pool. The calling thread may be the
 * service thread, which a slow destructor would stall and a blocking one would deadlock. */
void driver_finalize_later(void (*destroy)(void *state), void *state);

/* Has the master print a failure that no caller is waiting to hear of. */
void error_log_send(const char *text);
