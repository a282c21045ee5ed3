/* The cancellation of the call that this thread is running. */
#pragma once

#include "runtime/core/future.h"

/* Around a call. NULL for one that cannot be cancelled, and after it. */
void cancel_follow(struct cancellation *cancellation);

/* NULL unless this thread can be cancelled now. */
struct cancellation *cancel_current(void);

/* Asks this thread's interrupt function, if it has one and that is due. With no lock held. */
void cancel_poll(void);

/* RCHAN_CANCELLED, if it has been. */
rchan_status cancel_check(void);

/* Waits once, with the core's lock held. False at the deadline, or if it is `cancellable` and this
 * thread's call is cancelled. */
bool cancel_wait(pthread_cond_t *condition, int64_t deadline, bool cancellable);
