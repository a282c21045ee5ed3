/* What the public calls on channels have in common. Any thread may call these. */
#pragma once

#include "channels/queue.h"
#include "channels/support.h"

#include <rchan/channel.h>

static inline rchan_status channel_check(const rchan_channel *channel) {
    return handle_check(channel, RCHAN_KIND_CHANNEL, "the channel");
}

/* Parses a channel's type. If `words` is NULL, the pattern matches any value. */
rchan_status channel_type_parse(struct pattern *out, const char *words);

/* Checks the handle, and then works as proxy_request does. */
static inline rchan_status channel_request(const rchan_channel *channel, struct message request,
                                           int timeout_ms, enum timeout_policy policy,
                                           struct message **reply) {
    TRY(channel_check(channel));
    return proxy_request(channel, request, timeout_ms, policy, reply);
}

/* Sends a request that the owner answers at once, and waits for that answer. */
static inline rchan_status channel_command(const rchan_channel *channel, struct message request) {
    return channel_request(channel, request, RCHAN_FOREVER, NEVER_WAITS, NULL);
}
