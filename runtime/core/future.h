/* The owner's side of a future, and the end of a call. */
#pragma once

#include "runtime/core/core.h"

#define FUTURE_WRITTEN "the future is written already, and can be written only once"

/* How a call that has a future learns that it is cancelled. It lasts as long as that object. */
struct cancellation {
    atomic_bool requested; /* it can be read without the lock */
    void (*wake)(void *waits_for);
    void *waits_for; /* NULL unless the call is blocked */
};

/* NULL if the call has no future. It does not need the lock. */
struct cancellation *call_cancellation(const struct message *call);

/* Delivers a call's outcome as its style asks: to the caller, to its future, or to the master.
 * It takes `result` and the counted text `error`, one of which is NULL. */
void call_finish(struct core *core, struct message *call, rchan_status status, rchan_value *result,
                 const char *error);
