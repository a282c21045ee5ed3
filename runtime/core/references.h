/* Distributed reference counting. references.c explains the rules. */
#pragma once

#include "runtime/core/core.h"

/* A handle to an object on any process. Its handle type is the rchan_kind of that object. */
struct reference {
    struct object_id id;
    struct core *core;
    struct use *use; /* NULL until the core has received the message that brought the reference */
};

/* Counts the copies of a reference that were sent to `borrower`, and whose UNPIN has not come. */
struct pin {
    struct pin *next;
    int borrower;
    size_t count;
};

/* This process's local count for one object. It is a holder for as long as this record exists. */
struct use {
    struct table_row row;
    struct object_id id;
    size_t handles;
    struct pin *pins;
    struct pipeline *pipelines; /* to this channel; see pipeline.h */
};

static inline bool is_reference(const void *handle) {
    return handle_type(handle) >= RCHAN_KIND_CHANNEL && handle_type(handle) <= RCHAN_KIND_POOL;
}

/* The next two return NULL when out of memory. */

/* Makes a reference for a link to put in an arriving message. It needs no lock. */
struct reference *reference_arriving(rchan_kind kind, struct object_id id);

/* Chooses the id of a new object, and returns the first reference to it. The caller must queue the
 * message that creates the object before it releases the lock, so that ids reach `owner` in order.
 */
struct reference *reference_first(struct core *core, rchan_kind kind, int owner);

/* Stops being a holder, and frees the record, unless a handle, a pin or a pipeline needs it. */
void references_delete_if_unused(struct core *core, struct use *use);

/* Pins each reference in a message that is going to another process. */
void references_lend(struct core *core, const struct message *message);

/* Counts each reference in a message from another process, and sends its owner an ADD. */
void references_borrow(struct core *core, const struct message *message);

void references_on_add(struct core *core, const struct message *message);
void references_on_unpin(struct core *core, const struct message *message);
void references_on_del(struct core *core, const struct message *message);

/* Drops the pins on a dead owner's objects, since that owner will never send UNPIN. */
void references_forget_owner(struct core *core, int owner);

/* Removes each process whose barrier has ended from the lists of holders, and drops the pins that
 * were held for it. */
void references_purge(struct core *core);

void references_unpin_all(struct core *core);
