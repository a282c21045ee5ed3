/* The table that pairs requests with their replies. driver/request.c makes a thread wait for one.
 *
 * A request completes exactly once: when its reply arrives, when its peer dies, or when the core
 * halts. A timeout is a reply too, which the requester asks the owner for with request_cancel. So
 * the owner alone decides whether a put or a take happened. */
#pragma once

#include "runtime/base/table.h"
#include "runtime/core/message.h"

struct core;

/* The requester owns this record, and must not move it until it has completed or been abandoned. */
struct request {
    struct table_row row;
    uint64_t id; /* 0 unless the request is pending */

    /* These are copied from the message. */
    int peer;
    struct object_id object;
    enum message_type type;
    int code, undo;

    /* The requester sets this callback. It runs under the lock, possibly from within request_start,
     * and must not abandon another request. */
    void (*complete)(struct core *core, struct request *request);

    /* The outcome. A failure has an `error`, unless memory ran out. A success has a `reply`. */
    rchan_status status;
    const char *error;
    rchan_value *error_value; /* of a failed call, if it has one */
    struct message *reply;
    int64_t stored; /* after a put has failed: how many of its items were stored before that */
};

/* Queues a copy of the message for `message->to`, and lists the request as pending. */
void request_start(struct core *core, struct request *request, const struct message *message);

/* Asks the owner to reply with RCHAN_TIMEOUT, unless it has replied already. */
void request_cancel(struct core *core, struct request *request);

/* Cancels a request and stops waiting for its reply, which is discarded if it comes. Do not abandon
 * a request whose reply could carry an item away from its owner. */
void request_abandon(struct core *core, struct request *request);

/* Frees the outcome. It needs no lock. */
void request_clear(struct request *request);

/* Fails every pending request to `peer`, or to anyone if `peer` is 0. */
void requests_fail(struct core *core, int peer, rchan_status status, const char *error);

/* Returns the error, as reference-counted text, for a message whose `dropped_bytes` is set. It
 * needs no lock. */
const char *describe_dropped_payload(const struct message *message);

void requests_on_reply(struct core *core, struct message *message);

/* Each of these turns a request's own message into its reply and queues it, so replying needs no
 * memory. The integer fields stay as they are. A request that wants no reply is freed.
 *
 * reply_value retains `value`, which may be NULL. reply_failure takes ownership of the
 * reference-counted text `error`. reply_as_is sends the text and values that the message has now.
 */
void reply_value(struct core *core, struct message *message, const rchan_value *value);
void reply_failure(struct core *core, struct message *message, rchan_status status,
                   const char *error);
void reply_as_is(struct core *core, struct message *message, rchan_status status);

/* A core that has a filter shows it the reply to each operation, before that is queued. If the
 * filter returns true it has taken the reply, which it queues later. */
typedef bool reply_filter(struct core *core, struct message *reply, int operation, void *context);
