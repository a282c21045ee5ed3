/* A channel's proxy is its reference. Any thread may use it. */
#pragma once

#include "channels/queue.h"
#include "runtime/driver/request.h"

#include <rchan/channel.h>

static inline const struct reference *reference_of(const rchan_channel *channel) {
    return (const struct reference *)channel;
}

rchan_status channel_check(const rchan_channel *channel);

/* Checks the handle, and then does as ask_owner does. */
rchan_status channel_ask(const rchan_channel *channel, struct message draft, int timeout_ms,
                         enum patience patience, struct message **reply);
