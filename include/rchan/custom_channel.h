/* Channels of your own design, such as a dictionary or a priority queue. One is an rchan_channel:
 * put, take, fetch, wait, isready, select, close, bind and their timeouts all work on it, from any
 * process. A batch moves one item. Leases and rchan_join give RCHAN_UNSUPPORTED. */
#ifndef RCHAN_CUSTOM_CHANNEL_H
#define RCHAN_CUSTOM_CHANNEL_H

#include <rchan/call.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each operation gets the channel's state as its context. It runs on the owner, on a thread of
 * rchan's, even while that process is computing, and never beside another on the same channel.
 *
 * An operation does not wait. If it cannot go on it returns RCHAN_TIMEOUT, having changed nothing,
 * and is tried again after each put or take that succeeds. Any other failure reaches the caller as
 * it is. A put's arguments are its ITEMS; those of the others are the key, or nil. */
typedef struct rchan_channel_type {
    const char *name;
    rchan_status (*create)(const rchan_value *args, void **state); /* runs as a call does */
    void (*destroy)(void *state);                                  /* may be NULL */
    rchan_function *put;
    rchan_function *take;
    rchan_function
        *fetch;           /* gives what a take would, so that an item can be checked against OUTS */
    rchan_function *wait; /* default: as fetch */
    rchan_function *isready; /* RCHAN_TIMEOUT is no; default: as wait */
} rchan_channel_type;

/* Under the rules of rchan_register. The type must outlive its channels: make it static. */
rchan_status rchan_register_channel_type(const rchan_channel_type *type);

/* rchan_custom_channel_new(rchan_channel **out, int owner, const char *type, ITEMS) has the owner
 * create one from the items, and waits and fails as rchan_remotecall_fetch does. */
#define rchan_custom_channel_new(out, owner, ...) \
    rchan_custom_channel_new_items(out, owner, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_custom_channel_new_items(rchan_channel **out, int owner, const char *type,
                                            const rchan_item *items, size_t count);

/* The reading calls of channel.h, with a key: one ITEM, which can be a packed tuple. On an ordinary
 * channel they give RCHAN_INVALID.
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
