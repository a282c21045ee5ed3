/* The operations that a channel's owner answers, and their fields. queue.c answers all of them for
 * an ordinary channel, and custom.c answers some for a custom channel. Both also answer the common
 * operations of objects.h, such as PUT and FETCH. runtime/calls/kind.h says how to add one. */
#pragma once

#include "runtime/calls/kind.h"

/* The MESSAGE_CREATE for a queue has this text, uses `create`, and has the pattern of the channel's
 * type as its value. */
#define QUEUE_KIND "channel"

#define LEASE_FINISHED "the lease is finished already"
#define WRONG_TYPE "the channel's type refuses the item: %s"

/* Each comment names the members of `union queue_fields` that the operation uses.
 *
 * QUEUE_DONE, QUEUE_KEEP and QUEUE_REPLY also carry the lease's puts, if it has any. Their values
 * are then a reply's result, the items of the puts, and a bytes value that has the `struct
 * object_id` of each put's channel. */
enum {
    QUEUE_TAKE = OPERATION_OF_KIND, /* `take`; `text`, if set, is a pattern for the first item */
    QUEUE_LEASE,                    /* `take`; the reply uses `grant`, or `advice` */
    QUEUE_DONE,                     /* `lease`: finishes the lease */
    QUEUE_RETURN,                   /* `lease`: gives the items back, unfinished */
    QUEUE_REPLY,                    /* `lease`: puts the value here, and finishes that lease */
    QUEUE_LEASE_LIMIT,              /* `lease_limit` */
    QUEUE_JOIN,                     /* waits until no item is queued or leased */
    QUEUE_CLOSE,                    /* `close`; `text` is the error message of a failure */
    QUEUE_BIND,                     /* `bind`; the values are unfetched futures, or a channel */
    QUEUE_KEEP,                     /* `keep`: finishes the first items, and gives back the rest */
    QUEUE_CAPACITY,                 /* `resize` */
    QUEUE_SET_ASIDE,                /* the reply's values are the items that were set aside */
    QUEUE_AWAIT_END,                /* as QUEUE_JOIN, but also waits until the channel is closed */
    QUEUE_PUT_BACK,                 /* the values return to the head of the queue */
    QUEUE_GIVE_UP,                  /* `lease`: sets the items aside */
    QUEUE_LENGTH,                   /* the reply uses `answer` */
    QUEUE_IS_CLOSED,                /* the reply uses `answer` */
};

/* What the sender of a QUEUE_LEASE does when it gets no item. */
enum take_timing {
    TAKE_AT_ONCE,    /* it has a timeout of 0, or its timeout has run out */
    TAKE_MAY_WAIT,   /* it waits, and needs advice if time alone could give it an item */
    TAKE_ASKS_AGAIN, /* it has had that advice, and will soon time out and ask again */
};

/* Every struct is as long as `raw`, so that an initialiser zeroes the fields that it leaves out.
 * `grant` and `lease` must start alike: if a grant cannot be received, the core sends its fields
 * back in a QUEUE_RETURN. Only such a return has an `attempt`, and it does not count as one. */
// clang-format off
union queue_fields {
    struct raw_fields raw;
    struct { int64_t capacity, gets_notices, unused[2]; } create;

    /* This lies over the `put` of an OPERATION_PUT that is not pipelined. The request asks for its
     * values to be matched, and the reply says how many of those `stored` were left out. */
    struct { int64_t stored, are_inputs, pipeline, left_out; } inputs;

    /* With `limits_hold`, the taker leaves a failed item to a busy one only for a limited time. */
    struct { int64_t max_items, slot, retry_delay_ms; int32_t timing, limits_hold; } take;
    struct { int64_t number, attempt, unused[2]; } grant;

    /* A reply whose lease number is 0 has the taker ask again, and wait for `wait_ms` at most if
     * that is not 0. If `failures` is not 0, the taker's rest has begun. */
    struct { int64_t number, wait_ms, failures, unused; } advice;

    /* Only QUEUE_REPLY reads the last two, which name the channel that granted the lease. */
    struct { int64_t number, jobs_creator, jobs_sequence, unused; } lease;
    struct { int64_t number, count, unused[2]; } keep;
    struct { int64_t attempts, unused[3]; } lease_limit;
    struct { int64_t capacity, unused[3]; } resize;
    struct { int64_t status, unused[3]; } close;
    struct { int64_t number, unused[3]; } answer;
    struct { int64_t operation, unused[3]; } bind; /* the operation that waits for each value */
};
// clang-format on

_Static_assert(sizeof(union queue_fields) == sizeof(struct raw_fields), "only `raw` is sent");

/* Sets the fields in a message's initialiser: {.code = QUEUE_TAKE, QUEUE_FIELDS(.take = {1})}. */
#define QUEUE_FIELDS(...) .raw = (union queue_fields){__VA_ARGS__}.raw

static inline union queue_fields queue_fields_of(const struct message *message) {
    return (union queue_fields){message->raw};
}

/* Returns whether the operation can have a key, which only a custom channel accepts. The key is the
 * request's value. */
static inline bool can_have_key(const struct message *request) {
    return request->code == QUEUE_TAKE || request->code == OPERATION_FETCH ||
           request->code == OPERATION_WAIT || request->code == OPERATION_ISREADY;
}

/* Takes the first item for this process, if `object` is a queue whose first item matches the
 * pattern. Otherwise it returns NULL, and changes nothing. The core's lock must be held. */
rchan_value *queue_try_take(struct core *core, struct object *object, const char *pattern);

/* Returns the state of an ordinary channel. For any other object, and for NULL, it returns NULL. */
struct queue *queue_of(const struct object *object);

/* Answers the parked requests that can proceed. The journal calls it when it has given the channel
 * items, and when it has stopped. The core's lock must be held. */
void queue_serve(struct core *core, struct object *object);

/* Whether a channel is closed, and how. */
struct close_state {
    rchan_status status; /* RCHAN_OK while it is open; RCHAN_CLOSED if it was closed cleanly */
    const char *error;   /* reference-counted text, or NULL */
};

/* Records a close, and returns true. Only the first close counts: a later one returns false, and so
 * does one whose status is RCHAN_OK, which only a faulty peer could send. */
static inline bool record_close(struct close_state *closed, rchan_status status,
                                const char *error) {
    if (closed->status || !status)
        return false;
    rchan_retain(error);
    *closed = (struct close_state){status, error};
    return true;
}

static inline void fail_out_of_memory(struct core *core, struct message *putter) {
    owner_fail(core, putter, RCHAN_NO_MEMORY,
               "process %d, which owns the channel, is out of memory for more items; "
               "what it has stored is kept",
               putter->object.owner);
}

/* Fails a request with the status and the error with which its channel was closed. */
static inline void fail_closed(struct core *core, struct message *request,
                               struct close_state closed) {
    const char *error = closed.status == RCHAN_CLOSED ? "the channel is closed" : closed.error;
    owner_fail(core, request, closed.status, error ? "%s" : NULL, error);
}
