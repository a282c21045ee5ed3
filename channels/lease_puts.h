/* The owner's side of rchan_lease_put. The request that finishes a lease carries its puts, as
 * queue.h describes, and they are stored all or not at all. Every call needs the core's lock held.
 */
#pragma once

#include "channels/queue_items.h"

/* Stores the request's puts whatever the capacities, and then the result of a QUEUE_REPLY in
 * `results`, which is NULL for other requests. `jobs` is the channel that granted the lease. The
 * channel of each put is passed to `on_change`. If any item is refused, it stores none, fails the
 * request, and returns false. */
bool lease_puts_store(struct core *core, const struct object *jobs, struct queue *results,
                      struct message *request, void (*on_change)(struct object *channel));
