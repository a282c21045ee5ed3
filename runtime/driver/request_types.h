/* The part of request.h that does not expose the core, so that calls/kind.h can use it too. */
#pragma once

#include "runtime/core/requests.h"

struct object;

/* Says what happens when a request's timeout passes, or when the call that made it is cancelled. */
enum timeout_policy {
    /* The caller asks the owner to cancel, and waits for the owner's answer however long it takes.
     * A put or a take needs this, because only the owner knows whether the item has moved. */
    TIMEOUT_BY_OWNER,
    /* The caller asks the owner to cancel, but waits only a short while for the answer. It suits a
     * request that changes nothing, such as a fetch. */
    TIMEOUT_BY_CALLER,
    /* The request is one that the owner answers at once. It times out as TIMEOUT_BY_CALLER does,
     * but it is still sent and awaited when the calling thread's call has been cancelled. */
    NEVER_WAITS,
};

/* A request for which a thread waits. */
struct pending_request {
    struct request request;
    struct waiter *waiter;
    struct pending_request *prev, *next;
};

/* Has process `owner` create an object, and waits for that. The message's text names the kind,
 * whose `create` callback gets the message. */
rchan_status proxy_create(void **out, rchan_kind type, int owner, struct message message);

/* Takes the core's lock and returns the object, if this process owns it and an operation on it may
 * skip its messages. Otherwise it returns NULL without the lock, and the caller sends a request.
 * That is so while a trace is written, and if the operation has a timeout and this thread's call is
 * cancelled. */
struct object *proxy_lock_own(struct core **core, const void *proxy, int timeout_ms);

/* Sends the object's owner a request, whose `code` is the operation, and waits for the answer. On
 * success *reply is the reply, unless `reply` is NULL. */
rchan_status proxy_request(const void *proxy, struct message request, int timeout_ms,
                           enum timeout_policy policy, struct message **reply);
