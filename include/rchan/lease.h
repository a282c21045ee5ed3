/* Leases: takes that are undone if the work is not finished. If the process that has a lease dies,
 * or releases the lease without finishing it, the item returns to the head of its channel. It does
 * so even if the channel is full or closed.
 *
 * An item whose lease goes unfinished three times is set aside instead of returning. rchan_join
 * then gives RCHAN_FAILED with a message that names the item, and so does a take once the channel
 * is closed and empty.
 *
 * While any lease is unfinished, a closed and empty channel keeps its takers waiting, because the
 * item may return. The exception is a process that itself has an unfinished lease on the channel.
 * Its takes end at once, so that it cannot wait for itself. */
#ifndef RCHAN_LEASE_H
#define RCHAN_LEASE_H

#include <rchan/items.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Leases the first item of a channel. It waits and fails as rchan_take_within does. The caller
 * finishes the lease with rchan_lease_done, rchan_lease_keep or rchan_lease_reply, and then
 * releases it. */
rchan_status rchan_lease_take(rchan_channel *channel, int timeout_ms, rchan_lease **out);

/* Takes one lease on up to `capacity` items, stopping at about 1 MiB. It waits only for the first
 * item, and fails as rchan_lease_take does. The value of the lease is the list of its items. */
rchan_status rchan_lease_take_many(rchan_channel *channel, size_t capacity, int timeout_ms,
                                   rchan_lease **out);

/* Returns the leased item, which is borrowed from the lease. */
const rchan_value *rchan_lease_value(const rchan_lease *lease);

/* Returns 1 the first time that an item is leased, 2 after it has returned once, and so on. For a
 * lease on several items, the count is that of the first item. */
int rchan_lease_attempt(const rchan_lease *lease);

/* Finishes the lease, so that its item never returns, and waits until the owner knows. Gives
 * RCHAN_INVALID if the lease is already finished. Finishing a lease does not release its handle.
 *
 * Each call that finishes a lease first flushes this thread's pipelined puts. If that fails, the
 * lease stays unfinished. */
rchan_status rchan_lease_done(rchan_lease *lease);

/* Finishes the lease for only its first `count` items, which may be none. The other items return to
 * the head of the channel, and this lease does not count towards their limit. It waits and fails as
 * rchan_lease_done does. */
rchan_status rchan_lease_keep(rchan_lease *lease, size_t count);

/* Finishes the lease, and sets its items aside at once, for a job that another attempt could not
 * help. It waits and fails as rchan_lease_done does. */
rchan_status rchan_lease_give_up(rchan_lease *lease);

/* rchan_lease_reply(rchan_lease *lease, rchan_channel *results, ITEMS) puts a result and finishes
 * the lease in one atomic step, so that each job has exactly one result. It waits and fails as
 * rchan_put does, and after a failure the lease is still unfinished. Gives RCHAN_INVALID unless
 * `results` has the same owner as the channel that the lease came from. */
#define rchan_lease_reply(lease, ...) rchan_lease_reply_items(lease, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_lease_reply_items(rchan_lease *lease, rchan_channel *results,
                                     const rchan_item *items, size_t count);

/* Sets how many times an item of this channel can be leased before it is set aside, and waits until
 * the owner knows. The limit must be at least 1, and the default is 3. */
rchan_status rchan_lease_limit(rchan_channel *channel, int leases);

/* Asks the owner for the list of all the items that have been set aside. An error message names
 * only the first 16 of them. */
rchan_status rchan_lease_set_aside(rchan_channel *channel, rchan_value **out);

/* Waits until the channel is empty and none of its items is leased. It then gives RCHAN_OK, or
 * RCHAN_FAILED if any item has been set aside. If the channel is closed with a failure before then,
 * it gives that failure. It times out as rchan_wait does. */
rchan_status rchan_join(rchan_channel *channel, int timeout_ms);

#ifdef __cplusplus
}
#endif
#endif
