/* Channels of your own design, such as a dictionary or a priority queue. A custom channel is an
 * rchan_channel. Put, take, fetch, wait, isready, select, close and bind all work on it from any
 * process, with their timeouts. rchan_put_many and rchan_take_many move one item at a time. The
 * calls of lease.h, and rchan_set_capacity, give RCHAN_UNSUPPORTED. */
#ifndef RCHAN_CUSTOM_CHANNEL_H
#define RCHAN_CUSTOM_CHANNEL_H

#include <rchan/call.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The operations of a type of channel. `name`, `create`, `put`, `take` and `fetch` are required.
 *
 * Each operation receives the channel's state as its context. The arguments of `put` are the
 * caller's ITEMS, and those of the other operations are the key, or nil if there is no key.
 * Operations run on the owner, on one of rchan's threads, even while that process is busy with
 * other work. Two operations never run at once on the same channel.
 *
 * An operation must not wait. If it cannot proceed, it must change nothing and return
 * RCHAN_TIMEOUT. rchan then tries it again after each put or take that succeeds. Any other failure
 * reaches the caller with its own status and message. */
typedef struct rchan_channel_type {
    const char *name;
    rchan_status (*create)(const rchan_value *args, void **state); /* runs as a remote call */
    void (*destroy)(void *state);                                  /* may be NULL */
    rchan_function *put;
    rchan_function *take;

    /* Gives the item that `take` would give, without removing it. rchan also calls it before a
     * take, to check the item against OUTS. */
    rchan_function *fetch;
    rchan_function *wait;    /* if NULL, `fetch` is used */
    rchan_function *isready; /* returns RCHAN_TIMEOUT for "no"; if NULL, `wait` is used */
} rchan_channel_type;

/* Registers a type of channel. As with rchan_register, call it before rchan_init, and once for each
 * name. rchan keeps the pointer, so make the type static. */
rchan_status rchan_register_channel_type(const rchan_channel_type *type);

/* rchan_custom_channel_new(rchan_channel **out, int owner, const char *type, ITEMS) creates a
 * channel of a registered type on process `owner`, passing the items to the type's `create`. It
 * waits and fails as rchan_remotecall_fetch does, and gives RCHAN_NOT_FOUND if the type is unknown
 * there. */
#define rchan_custom_channel_new(out, owner, ...) \
    rchan_custom_channel_new_items(out, owner, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_custom_channel_new_items(rchan_channel **out, int owner, const char *type,
                                            const rchan_item *items, size_t count);

/* These work as the calls of channel.h that read, and also pass a key to the channel's operation.
 * The key is one of the ITEMS; for several, pack them as a tuple. On an ordinary channel they give
 * RCHAN_INVALID.
 *   rchan_take_key(rchan_channel *channel, key, int timeout_ms, OUTS)
 *   rchan_fetch_key(rchan_channel *channel, key, int timeout_ms, OUTS)
 *   rchan_wait_key(rchan_channel *channel, key, int timeout_ms)
 *   rchan_isready_key(rchan_channel *channel, key, bool *out) */
#define rchan_take_key(channel, key, ...) \
    rchan_take_key_outs(channel, RCHAN_ITEM(key), RCHAN_OUTS_(__VA_ARGS__))
#define rchan_fetch_key(channel, key, ...) \
    rchan_fetch_key_outs(channel, RCHAN_ITEM(key), RCHAN_OUTS_(__VA_ARGS__))
#define rchan_wait_key(channel, key, timeout_ms) \
    rchan_wait_key_item(channel, RCHAN_ITEM(key), timeout_ms)
#define rchan_isready_key(channel, key, out) rchan_isready_key_item(channel, RCHAN_ITEM(key), out)
rchan_status rchan_take_key_outs(rchan_channel *channel, rchan_item key, int timeout_ms,
                                 const rchan_out *outs, size_t count);
rchan_status rchan_fetch_key_outs(rchan_channel *channel, rchan_item key, int timeout_ms,
                                  const rchan_out *outs, size_t count);
rchan_status rchan_wait_key_item(rchan_channel *channel, rchan_item key, int timeout_ms);
rchan_status rchan_isready_key_item(rchan_channel *channel, rchan_item key, bool *out);

#ifdef __cplusplus
}
#endif
#endif
