/* Leases: takes that are undone if the work is not finished. If the process that has a lease dies,
 * or releases the lease without finishing it, the item returns to the head of its channel. It does
 * so even if the channel is full or closed.
 *
 * An item whose lease goes unfinished three times is set aside instead of returning. rchan_join
 * then gives RCHAN_FAILED with a message that names the item, and so does a take once the channel
 * is closed and empty.
 *
 * While any lease is unfinished, a closed and empty channel keeps its takers waiting, because the
 * item may return. The exception is a taker that itself has an unfinished lease on the channel. Its
 * takes end at once, so that it cannot wait for itself. A taker is one slot of one process, and
 * rchan_lease_take and rchan_lease_take_many use slot 0. A call that takes no lease, such as
 * rchan_take or rchan_wait, ends at once if any slot of its process has a lease.
 *
 * A taker fails an item by releasing its lease unfinished, or by dying. The item is then kept for
 * any other taker, waiting or busy, that could try it, and the one that failed takes later items
 * meanwhile. A taker that keeps failing items that others then finish is rested: for a while it
 * gets only the items that no other could take. One success ends that. docs/reliability.md has the
 * exact rules. */
#ifndef RCHAN_LEASE_H
#define RCHAN_LEASE_H

#include <rchan/items.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Leases the first item of a channel. It waits and fails as rchan_take_within does. The caller
 * finishes the lease with rchan_lease_done, rchan_lease_keep or rchan_lease_reply, and then
 * releases it.
 *
 * A busy taker may itself be waiting for a failed item. So this call leaves such an item to it for
 * at most 5 s after the failure, or 60 s if the attempt is the item's last. Those limits do not
 * apply if the caller has been rested since its last success. */
rchan_status rchan_lease_take(rchan_channel *channel, int timeout_ms, rchan_lease **out);

/* Zero is the default of every field. */
typedef struct rchan_lease_options {
    int slot;           /* tells apart the takers of one process, such as its threads; from 0 */
    int retry_delay_ms; /* how long after failing an item this taker may get it back */

    /* Is called in the taker's thread, during a take, when the taker begins to be rested.
     * `failures` is how many of its failed items others have finished. It is not called again
     * unless the taker has had a success since. If it is NULL, a line is printed on stderr. */
    void (*on_rest)(int failures, void *context);
    void *context;
} rchan_lease_options;

/* rchan_lease_take_with(rchan_channel *channel, int timeout_ms, const rchan_lease_options *options,
 * rchan_lease **out) works as rchan_lease_take does, with options, which may be NULL. But it
 * leaves a failed item to a busy taker without a time limit, so a job must not wait for another job
 * of the same channel. Gives RCHAN_INVALID if the slot or the delay is negative. */
#define rchan_lease_take_with(...) \
    rchan_lease_take_with_sized(__VA_ARGS__, sizeof(rchan_lease_options))
rchan_status rchan_lease_take_with_sized(rchan_channel *channel, int timeout_ms,
                                         const rchan_lease_options *options, rchan_lease **out,
                                         size_t options_size);

/* Takes one lease on up to `capacity` items, stopping at about 1 MiB. It waits for the first item,
 * and fails, as rchan_lease_take does. The value of the lease is the list of its items. */
rchan_status rchan_lease_take_many(rchan_channel *channel, size_t capacity, int timeout_ms,
                                   rchan_lease **out);

/* Returns the leased item, which is borrowed from the lease. */
const rchan_value *rchan_lease_value(const rchan_lease *lease);

/* Returns 1 the first time that an item is leased, 2 after it has returned once, and so on. For a
 * lease on several items, the count is that of the first item. */
int rchan_lease_attempt(const rchan_lease *lease);

/* rchan_lease_put(rchan_lease *lease, rchan_channel *channel, ITEMS) adds a put that takes effect
 * when the lease is finished, so that a job can make jobs. It only records the item, and does not
 * wait. Gives RCHAN_INVALID if the lease is finished, or unless `channel` has the same owner as the
 * channel that the lease came from. Only one thread at a time may use a lease that has such puts.
 *
 * rchan_lease_done, rchan_lease_reply, and rchan_lease_keep of at least one item store all the
 * lease's puts, in order, in the same atomic step that finishes it. Releasing the lease unfinished,
 * rchan_lease_give_up, rchan_lease_keep of no item, and the death of the process drop them.
 *
 * The puts never wait for room, so a channel may go past its capacity. The lease's own channel
 * accepts them even if it is closed. If any other channel is closed, finishing fails as rchan_put
 * would. It can also give RCHAN_TYPE, RCHAN_NO_MEMORY, or RCHAN_UNSUPPORTED for a custom channel.
 * After a failure nothing is stored, and the lease is unfinished and still has its puts. */
#define rchan_lease_put(lease, ...) rchan_lease_put_items(lease, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_lease_put_items(rchan_lease *lease, rchan_channel *channel,
                                   const rchan_item *items, size_t count);

/* Finishes the lease, so that its item never returns, and waits until the owner knows. Gives
 * RCHAN_INVALID if the lease is already finished. Finishing a lease does not release its handle.
 *
 * Each call that finishes a lease first flushes this thread's pipelined puts. If that fails, the
 * lease stays unfinished. */
rchan_status rchan_lease_done(rchan_lease *lease);

/* Finishes the lease for only its first `count` items, which may be none. The other items return to
 * the head of the channel, and this lease does not count towards their limit, or as a failure. It
 * stores all the lease's puts unless `count` is 0, so make puts only for the items that are kept.
 * It waits and fails as rchan_lease_done does. */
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
