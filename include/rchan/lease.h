/* Leases. A lease is a take that is undone if its holder dies, or releases it unfinished: the item
 * returns to the head of its channel, even a full or closed one. After three leases it is set aside
 * instead; rchan_join, and takes from the ended channel, then give RCHAN_FAILED and name it.
 *
 * While a lease is out, a closed channel keeps its takers waiting in case the item returns. Only a
 * process that holds one of its leases gets RCHAN_CLOSED early, so that it cannot wait
 * for itself. */
#ifndef RCHAN_LEASE_H
#define RCHAN_LEASE_H

#include <rchan/items.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Waits, times out and ends as rchan_take_within does. */
rchan_status rchan_lease_take(rchan_channel *channel, int timeout_ms, rchan_lease **out);

/* The item, borrowed from the lease. */
const rchan_value *rchan_lease_value(const rchan_lease *lease);

/* 1 the first time that this item is leased, 2 once it has come back, and so on. */
int rchan_lease_attempt(const rchan_lease *lease);

/* Finishes the lease, and waits for the owner to know. RCHAN_INVALID if it is finished already.
 * Neither this nor a reply releases the handle. */
rchan_status rchan_lease_done(rchan_lease *lease);

/* rchan_lease_reply(rchan_lease *lease, rchan_channel *results, ITEMS) puts a result and finishes
 * the lease in one step, so that each job has exactly one result. Both channels must have one
 * owner. It waits and fails as rchan_put does, and on failure the lease is still unfinished. */
#define rchan_lease_reply(lease, ...) rchan_lease_reply_items(lease, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_lease_reply_items(rchan_lease *lease, rchan_channel *results,
                                     const rchan_item *items, size_t count);

/* Sets how many leases an item of this channel gets before it is set aside: 1 or more. */
rchan_status rchan_lease_limit(rchan_channel *channel, int leases);

/* Waits until the channel is empty and none of its items is leased. It times out as rchan_wait
 * does. If the channel is closed with a failure before that, it gives the failure. */
rchan_status rchan_join(rchan_channel *channel, int timeout_ms);

#ifdef __cplusplus
}
#endif
#endif
