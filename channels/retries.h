/* Decides which taker gets which item of a channel whose leases have failed. retries.c has the
 * rules. Every call needs the core's lock held. */
#pragma once

#include "channels/queue_items.h"

/* While this is false, the first taker gets the first item, and the calls below are not needed. */
static inline bool retries_apply(const struct queue *queue) {
    return queue->failed.groups || queue->takers.rested_since_success;
}

/* Returns the first request of the wait queue that may have an item now, or NULL. On the way, it
 * answers with advice the requests whose takers are newly rested, or must ask again later.
 * `has_next` tells whether the channel has an item, which may be that of a waiting put. */
struct message *retries_next_taker(struct core *core, struct object *object, int wait_queue,
                                   bool has_next);

/* Moves the next item for the QUEUE_LEASE that retries_next_taker has just given to the head of the
 * queue, which must not be empty. Returns false if there is none, or no memory. */
bool retries_bring_forward(struct queue *queue, const struct message *request);
