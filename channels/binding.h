/* A binding closes a channel when a call ends (rchan_bind) or when another channel does
 * (rchan_close_after). The channel's owner does the waiting, so a binding outlives the process that
 * made it. Both functions need the core's lock held. */
#pragma once

#include "runtime/calls/kind.h"

struct binding;

/* Closes the channel, unless it is closed already. `error` is borrowed reference-counted text. */
typedef void channel_closer(struct core *core, struct object *channel, rchan_status status,
                            const char *error);

/* Answers a QUEUE_BIND, and adds a binding to `list` for each of its values. The channel is closed
 * with a failure as soon as any binding fails, or cleanly when the last has ended. */
void bindings_add(struct core *core, struct binding **list, struct object *channel,
                  channel_closer *close, struct message *request);

/* Frees the bindings without closing the channel. */
void bindings_abandon(struct core *core, struct binding **list);
