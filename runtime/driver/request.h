/* Requests that block the calling thread. Each makes a failure this thread's error, and on success
 * gives the reply to the caller, unless `reply` is NULL. */
#pragma once

#include "runtime/core/references.h"

enum patience {
    /* At the timeout, ask the owner to give up, and wait for its word: an item may have moved. */
    TIMEOUT_BY_OWNER,
    /* At the timeout, stop waiting, once the owner has had a fair time to answer. */
    GIVE_UP,
    /* The same, for what is answered without waiting. Only this kind goes on in a
     * cancelled call. */
    NEVER_WAITS,
};

/* A request to a process, which must be alive. */
rchan_status request_to_process(int id, struct message draft, int timeout_ms, struct message **reply);

/* A draft for an object's owner. One with no type is MESSAGE_OPERATE. */
struct message addressed(struct message draft, const struct reference *target);

/* A request to an object's owner. */
rchan_status proxy_request(const struct reference *target, struct message draft, int timeout_ms,
                       enum patience patience, struct message **reply);

/* Has `owner` create an object. The draft's text names the kind. */
rchan_status ask_to_create(struct reference **out, rchan_kind kind, int owner,
                           struct message draft);

/* Waits until any of them would answer OPERATION_WAIT, in whatever way, and leaves no waiter. */
rchan_status await_any(const struct reference *const *targets, size_t count, int timeout_ms);
