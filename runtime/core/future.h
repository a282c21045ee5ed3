/* The owner's side of a future, and the delivery of a call's result. */
#pragma once

#include "runtime/core/core.h"

#define FUTURE_WRITTEN "the future is written already, and can be written only once"

/* Tells a running call that it has been cancelled. It is stored in the call's future. */
struct cancellation {
    atomic_bool requested;       /* may be read without the lock */
    struct condition *waits_for; /* what the call's thread is blocked on, or NULL */
};

/* Returns NULL for a call that has no future, and so cannot be cancelled. It needs no lock. */
struct cancellation *call_cancellation(const struct message *call);

/* Delivers a call's outcome as its style asks: in a reply, into its future, or, for the failure of
 * a detached call, to the master's error log. It takes ownership of `result` and of the
 * reference-counted text `error`. After a failure, `result` is the failure's value, or NULL. */
void call_finish(struct core *core, struct message *call, rchan_status status, rchan_value *result,
                 const char *error);
