/* Channels: queues of values that processes share. One process owns a channel and stores its items.
 * Any process that holds a handle can use the channel. Each call here waits for the owner's answer,
 * except rchan_put_pipelined and rchan_pipelined_stored.
 *
 * When a put or a take times out, the owner decides whether the timeout or the operation came
 * first. RCHAN_TIMEOUT therefore guarantees that no item moved, but it comes late if the owner does
 * not answer. A fetch or a wait moves nothing, so it gives up without the owner: at its timeout or
 * after half a second, whichever is later.
 *
 * Once a channel is closed, a put fails at once. A take, a fetch or a wait fails once the channel
 * is also empty. The status is RCHAN_CLOSED after a clean close, and otherwise the RCHAN_FAILED or
 * RCHAN_DIED that the channel was closed with. */
#ifndef RCHAN_CHANNEL_H
#define RCHAN_CHANNEL_H

#include <rchan/items.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The capacity of a channel that is never full. */
#define RCHAN_UNBOUNDED SIZE_MAX

/* Creates a channel on process `owner`, and waits until it exists. The channel stores up to
 * `capacity` items. A capacity of 0 makes a rendezvous, where each put waits for a take. Gives
 * RCHAN_NOT_FOUND if the owner is unknown.
 *
 * `type` restricts the items. It is NULL for any value, one word, or words joined by commas for a
 * tuple, such as "int,float,text". The words are any, nil, bool, int, float, text, bytes, list,
 * map, array, segment, channel, future, object, pool and shared_array. */
rchan_status rchan_channel_new(rchan_channel **out, int owner, size_t capacity, const char *type);

/* rchan_put(void *target, ITEMS) adds one item to a channel, and waits while the channel is full.
 * If the target is a future, it writes the future. When it returns RCHAN_OK, the owner has the
 * item. Gives RCHAN_TYPE if the item does not match the channel's type, and RCHAN_INVALID if the
 * future has been written already or is the result of a call.
 *
 * rchan_put_within(target, timeout_ms, ITEMS) does the same, and can give RCHAN_TIMEOUT. */
#define rchan_put(...) RCHAN_NO_TIMEOUT_(rchan_put_items, RCHAN_TARGET_, RCHAN_ITEMS_(__VA_ARGS__))
#define rchan_put_within(target, ...) \
    rchan_put_items(RCHAN_TARGET_(target), RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_put_items(void *target, int timeout_ms, const rchan_item *items, size_t count);

/* rchan_put_pipelined(rchan_channel *channel, ITEMS) adds one item to a channel, and does not wait
 * until the owner has it. A thread's items stay in order, with each other and with its later
 * operations on the channel. An item leaves at once, unless earlier ones are still on their way.
 *
 * The call waits while 8,192 items or 8 MiB are on their way, so a full channel still slows its
 * putter. A thread's first call on a channel waits for one round trip. On a rendezvous or a custom
 * channel, every call waits as rchan_put does.
 *
 * If the owner refuses an item, it stores none of the thread's later ones either. A later put or
 * rchan_flush then gives the status that rchan_put would have, such as RCHAN_CLOSED, RCHAN_TYPE or
 * RCHAN_DIED. Every pipelined put gives it from then on, until the thread calls rchan_flush.
 *
 * Some calls flush first, and fail with such a refusal. Once a thread has been told that the
 * channel has ended, of those calls only the finishing of a lease tells it again. Finishing a lease
 * and returning from a remote call flush all that the thread has put. rchan_put, rchan_put_many,
 * rchan_bind and rchan_close_after flush what it has put in that channel. rchan_close and
 * rchan_shutdown also flush for other threads. A thread that ends waits for its items, and leaves a
 * refusal for a later flush or close.
 *
 * Releasing the channel does not wait. Its items still arrive, and a refusal that no call has given
 * is printed on the master's stderr. */
#define rchan_put_pipelined(...) rchan_put_pipelined_items(RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_put_pipelined_items(rchan_channel *channel, const rchan_item *items,
                                       size_t count);

/* Waits until the owner has stored every item that this process has pipelined to the channel, from
 * any thread. If an item was refused, it gives that refusal, and this thread may then pipeline
 * items again. After RCHAN_TIMEOUT or RCHAN_CANCELLED, the remaining items are still on their way.
 */
rchan_status rchan_flush(rchan_channel *channel, int timeout_ms);

/* Gives the number of this thread's pipelined items that the channel is known to have stored. It
 * does not wait. The number is exact once rchan_flush has succeeded, or once any call has given a
 * refusal. The exceptions are RCHAN_DIED and a journal's RCHAN_IO, since the owner may then have
 * stored more than it confirmed. The count starts from 0 in each remote call, and may do so once
 * the process has released every handle to the channel. */
rchan_status rchan_pipelined_stored(rchan_channel *channel, uint64_t *out);

/* Does now what the end of this thread would do: it waits for the thread's pipelined items, and
 * leaves any refusal for a later flush or close. It is for a language whose threads can be joined
 * before the system's thread has ended. In a remote call it does nothing. */
void rchan_pipelined_end(void);

/* rchan_take(rchan_channel *channel, OUTS) removes the first item and unpacks it, and waits while
 * the channel is empty. Takers are served in the order in which they arrive. If the item does not
 * match OUTS, the call gives RCHAN_TYPE and the item stays in the channel.
 *
 * rchan_take_within(channel, timeout_ms, OUTS) does the same, and can give RCHAN_TIMEOUT. */
#define rchan_take(...) RCHAN_NO_TIMEOUT_(rchan_take_outs, , RCHAN_OUTS_(__VA_ARGS__))
#define rchan_take_within(channel, ...) rchan_take_outs(channel, RCHAN_OUTS_(__VA_ARGS__))
rchan_status rchan_take_outs(rchan_channel *channel, int timeout_ms, const rchan_out *outs,
                             size_t count);

/* rchan_fetch(void *target, OUTS) reads a value without removing it. For a channel, it waits for
 * the first item. For a future, it waits for the outcome, and unpacks the value or gives the
 * failure. A future's handle keeps the outcome that it has fetched, and no longer needs the owner.
 * Gives RCHAN_TYPE if the value does not match OUTS, and RCHAN_INVALID on a rendezvous, which
 * stores no item.
 *
 * rchan_fetch_within(target, timeout_ms, OUTS) does the same, and can give RCHAN_TIMEOUT. */
#define rchan_fetch(...) \
    RCHAN_NO_TIMEOUT_(rchan_fetch_outs, RCHAN_TARGET_, RCHAN_OUTS_(__VA_ARGS__))
#define rchan_fetch_within(target, ...) \
    rchan_fetch_outs(RCHAN_TARGET_(target), RCHAN_OUTS_(__VA_ARGS__))
rchan_status rchan_fetch_outs(void *target, int timeout_ms, const rchan_out *outs, size_t count);

/* Waits until a channel has an item or a future has its outcome, and transfers no value. If the
 * future has failed, it gives that failure. Gives RCHAN_TIMEOUT if the timeout runs out. */
rchan_status rchan_wait(void *target, int timeout_ms);

/* Asks the owner whether the target is ready, and does not wait for it to become so. A channel is
 * ready if it has an item or, for a rendezvous, a waiting put. A future is ready if it has a value
 * or a failure. */
rchan_status rchan_isready(void *target, bool *out);

/* Asks the owner how many items the channel stores. That leaves out the items that are leased or
 * set aside, and those of puts that are waiting. Gives RCHAN_UNSUPPORTED for a custom channel. */
rchan_status rchan_channel_length(rchan_channel *channel, size_t *out);

/* Asks the owner whether the channel has been closed, cleanly or with a failure. A closed channel
 * may still have items to take. */
rchan_status rchan_channel_is_closed(rchan_channel *channel, bool *out);

/* Waits until any of the channels has an item, and takes exactly one. It stores the item in *out,
 * and the index of its channel in *which, unless `which` is NULL. It starts its search at a random
 * channel, so no ready channel is starved. On a rendezvous it takes only from a put that is
 * waiting.
 *
 * If no channel has an item, it gives the failure of any channel that has failed, or RCHAN_CLOSED
 * if all of them have ended cleanly. Gives RCHAN_TIMEOUT if the timeout runs out. */
rchan_status rchan_select(rchan_channel *const *channels, size_t count, int timeout_ms,
                          size_t *which, rchan_value **out);

/* These put or take several items at once, in order. Each waits only until its first item can move,
 * and then moves as many more as it can without waiting. It stores the number in *moved, and fails
 * only if it moved none. The caller releases each value that rchan_take_many stores in `out`. An
 * owner that is short of memory hands out fewer items at a time.
 *
 * rchan_put_many stops before a value that does not match the channel's type, and gives RCHAN_TYPE
 * if that is the first value. The other statuses are those of rchan_put_within and
 * rchan_take_within. */
rchan_status rchan_put_many(rchan_channel *channel, rchan_value *const *values, size_t count,
                            int timeout_ms, size_t *moved);
rchan_status rchan_take_many(rchan_channel *channel, rchan_value **out, size_t capacity,
                             int timeout_ms, size_t *moved);

/* Returns items that the caller has taken, and cannot use, to the head of their channel. They keep
 * their order, and return even if the channel is full or closed. It waits only for the owner's
 * answer, and either all the items return or none does. The caller still releases the values.
 *
 * Other takers may have got later items, or RCHAN_CLOSED, in the meantime. A lease prevents the
 * second. Gives RCHAN_TYPE if a value does not match the channel's type, and RCHAN_UNSUPPORTED for
 * a custom channel. */
rchan_status rchan_put_back(rchan_channel *channel, rchan_value *const *values, size_t count);

/* Closes a channel. Waiting and later puts fail at once, and takes fail once they have drained the
 * channel. If `error` is NULL, they give RCHAN_CLOSED. Otherwise they give RCHAN_FAILED, with
 * `error` as the message. Closing a channel that is already closed does nothing.
 *
 * It first waits for the items that this process has pipelined to the channel. If that fails, it
 * gives the failure and closes the channel with it, so that no taker mistakes a part for the whole.
 * With an `error` it waits only for this thread's items. So a taker that wants to stop a pipelining
 * thread of its own process must give an `error`, or it would wait for itself to make room. */
rchan_status rchan_close(rchan_channel *channel, const char *error);

/* Ties the life of a channel to some calls, and does not wait for those calls. The owner closes the
 * channel cleanly when the last bound call succeeds. If a bound call fails or its process dies, the
 * owner closes the channel at once, with RCHAN_FAILED or RCHAN_DIED and the call's error
 * message. */
rchan_status rchan_bind(rchan_channel *channel, rchan_future *const *calls, size_t count);

/* Binds `channel` to the channel `source`, as rchan_bind binds it to a call. `source` counts as
 * finished once it is closed, is empty and has no unfinished lease. It counts as failed if a take
 * from it would then give a status other than RCHAN_CLOSED.
 *
 * Use it to close a results channel when its jobs channel is finished, whichever workers die on the
 * way. Gives RCHAN_INVALID if the two channels are the same. */
rchan_status rchan_close_after(rchan_channel *channel, rchan_channel *source);

/* Changes a channel's capacity. If the channel has more items than the new capacity, they all stay,
 * and puts wait until enough have been taken. */
rchan_status rchan_set_capacity(rchan_channel *channel, size_t capacity);

#define RCHAN_NO_TIMEOUT_(function, check, ...) RCHAN_INSERT_FOREVER_(function, check, __VA_ARGS__)
#define RCHAN_INSERT_FOREVER_(function, check, target, ...) \
    function(check(target), RCHAN_FOREVER, __VA_ARGS__)

#ifdef __cplusplus
}
#endif
#endif
