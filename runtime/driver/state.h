/* The driver's state, and the functions that its files share. Only this folder may include it. */
#pragma once

#include "runtime/driver/driver.h"
#include "runtime/links/links.h"

struct driver {
    struct core core;
    struct process_config config;
    struct endpoint endpoint;
    struct driver_callbacks callbacks;
    struct threadpool pools[POOL_COUNT];

    atomic_bool has_started, is_leaving;
    atomic_bool other_thread_exits; /* a thread other than the main one has called exit */
    struct condition changed;       /* see driver_await_change */

    struct mutex link_mutex; /* of both links; taken before the core's lock, never after */
    struct links links;
    _Atomic enum backlog backlog; /* the most that a send has left since the last flush */
    pthread_t service_thread;
};

extern struct driver driver;

/* driver.c. Call these two without the core's lock. */

/* Halts the core with this thread's error, unless the status is RCHAN_OK. */
void halt_on_link_failure(rchan_status status);

/* Is called after a public call has failed. If the cause is that another thread has called exit, it
 * blocks the main thread, which could otherwise return first and exit with a different status. */
void yield_to_exiting_thread(void);

/* polling.c. Call these with no lock held, unless a comment says otherwise. */

/* Gives the core one batch of the messages that have arrived. Returns false if there were none. */
bool polling_read(void);

/* Records that this thread is about to poll, so that polling_expect can spare the service thread a
 * wake-up for the reply to a request. The core's lock may be held. polling_run must follow. */
void polling_announce(void);

/* Reads the link until *done is set, or for a short while. */
void polling_run(const atomic_bool *done);

/* The same, for an idle thread of the pool that runs calls. */
void polling_run_for_pool(const atomic_bool *has_task);

/* The service thread's poll. It ends early if another thread starts to poll, or if there is output
 * left to send. Returns true if anything arrived. */
bool polling_run_for_service(void);

/* Records that this thread is sending on a link that has threads of its own, and so is likely to
 * wait for an answer from that link. */
void polling_expect(struct link *link);

/* Returns whether this thread is between polling_announce and the end of its poll. */
bool polling_is_entered(void);

/* request.c */

/* With the core's lock held: waits on a condition once. Returns false at the deadline or, if
 * `cancellable`, once this thread's call is cancelled. */
bool cancel_wait(struct condition *condition, int64_t deadline, bool cancellable);

/* error_log.c */

/* On the master: takes a MESSAGE_LOG_ERROR, and has the finalizer pool print it. */
void error_log_print(struct message *message);
