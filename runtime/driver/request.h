/* Requests that block the calling thread. request.c tells a request's life from send to wake-up. */
#pragma once

#include "runtime/core/future.h"
#include "runtime/core/references.h"
#include "runtime/driver/request_types.h"

/* One request at a time. Call these without the core's lock. On failure each sets this thread's
 * error. On success *reply is the reply, which the caller frees; `reply` may be NULL. */

/* Sends a request to a process, which must be alive. */
rchan_status request_to_process(int id, struct message message, int timeout_ms,
                                struct message **reply);

/* Works as proxy_request does, for a message that is addressed already. The caller holds the core's
 * lock, which this releases. */
rchan_status request_and_unlock(struct core *core, const struct message *message, int timeout_ms,
                                enum timeout_policy policy, struct message **reply);

/* Returns the message, addressed to the object. Its type is MESSAGE_OPERATE unless it has one. */
struct message message_to_owner(struct message message, const struct reference *target);

/* Several requests at a time. A waiter and its pending requests belong to one thread, which usually
 * keeps them on its stack. */

/* It starts zeroed. */
struct waiter {
    struct condition woken;
    struct pending_request *answered; /* completed, and not yet returned by waiter_wait */
    atomic_bool has_answer;           /* whether that list has any; may be read without the lock */
    const struct request *watching;   /* set by waiter_watch, or NULL */
};

/* With the core's lock held: queues a copy of the message. Do not move `pending` until it has been
 * answered or abandoned. */
void waiter_start_request(struct waiter *waiter, struct pending_request *pending,
                          const struct message *message);

/* With the core's lock held: prepares `pending` for a pipeline to that channel to complete. It
 * sends nothing, and the core does not list it. */
void waiter_watch(struct waiter *waiter, struct pending_request *pending, struct object_id channel);

/* With the core's lock held: sends what is queued, and waits without the lock for an answer. It
 * returns each answered request once. It returns NULL at the deadline or, if `cancellable`, once
 * this thread's call is cancelled. */
struct pending_request *waiter_wait(struct waiter *waiter, int64_t deadline, bool cancellable);

/* Returns the waiter that started a request, or NULL if no thread is waiting for it. */
const struct waiter *waiter_of(const struct request *request);

/* Cancellation of the call that this thread is running. */

/* Makes this thread obey a call's cancellation, until it is called again with NULL. */
void cancel_follow(struct cancellation *cancellation);

/* Runs the function given to rchan_set_interrupt, if there is one and a check is due. No lock may
 * be held. */
void cancel_poll(void);
