/* Requests and replies. A request completes exactly once: by its reply, by its peer's death, or by
 * the core halting. A timeout is a reply, which the requester asks for with request_cancel. */
#pragma once

#include "runtime/core/core.h"

/* The requester owns it, and keeps it in place until it has completed or been abandoned. */
struct request {
    struct table_row row;
    uint64_t id; /* 0 unless it is pending */
    int peer;
    struct object_id object;
    enum message_type type; /* these three as in the draft */
    int code, undo;

    /* Runs under the lock, maybe from request_start. It must not abandon another request. */
    void (*complete)(struct core *core, struct request *request);
    rchan_status status;
    const char *error;     /* on failure, unless memory ran out */
    struct message *reply; /* on success */
};

/* Sends a copy of the draft to its `to`. */
void request_start(struct core *core, struct request *request, const struct message *draft);

/* Asks the owner to answer RCHAN_TIMEOUT, unless it has answered. */
void request_cancel(struct core *core, struct request *request);

/* Cancels it and forgets it. Only for one whose reply can be thrown away with nothing lost. */
void request_abandon(struct core *core, struct request *request);

/* Frees the outcome. It does not need the lock. */
void request_clear(struct request *request);

/* Fails the requests to one peer, or with 0 all of them. */
void requests_fail(struct core *core, int peer, rchan_status status, const char *error);

/* Counted text that says why a message is hollow. */
const char *describe_dropped_payload(const struct core *core, const struct message *message);

void requests_on_reply(struct core *core, struct message *message);

/* Each turns a request's message into its reply, which keeps the numbers and needs no memory.
 * reply_value borrows `value`, which may be NULL; reply_failure takes the counted text `error`;
 * reply_as_is sends the values that the message has now. */
void reply_value(struct core *core, struct message *message, const rchan_value *value);
void reply_failure(struct core *core, struct message *message, rchan_status status,
                   const char *error);
void reply_as_is(struct core *core, struct message *message, rchan_status status);
