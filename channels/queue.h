/* What a channel's owner answers, beyond the common operations of objects.h. */
#pragma once

#include "runtime/core/objects.h"

#define QUEUE_KIND "channel"
#define LEASE_FINISHED "the lease is finished already"

/* MESSAGE_CREATE has the capacity and then whether it gets notices in its numbers, and its type's
 * pattern as its value. A lease is known by the number that its take was answered with. */
enum {
    QUEUE_TAKE = OPERATION_OF_KIND, /* numbers: how many at most; text: a pattern, if only one */
    QUEUE_LEASE,                    /* the reply's numbers: the lease, its attempt */
    QUEUE_DONE,                     /* numbers: the lease */
    QUEUE_RETURN,                   /* numbers: the lease */
    QUEUE_REPLY,       /* a put; numbers: the lease, its channel's creator and sequence */
    QUEUE_LEASE_LIMIT, /* numbers: the limit */
    QUEUE_JOIN,
    QUEUE_CLOSE, /* numbers: the status; text: its sentence */
    QUEUE_BIND,  /* values: the futures, none of them fetched */
};

/* Under the core's lock. The first close wins. It borrows the counted text `error`. */
void queue_close(struct core *core, struct object *object, rchan_status status, const char *error);
