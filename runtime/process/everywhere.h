/* The calls that rchan_everywhere replays on workers that join later. */
#pragma once

#include "runtime/core/message.h"

/* On the master, with the core's lock held, as soon as a worker has an id: queues them as the first
 * call that it gets. *out stays NULL if there are none. */
rchan_status replays_send(rchan_future **out, int id);

/* In a worker that will get such a call, before it starts to serve. */
void replays_expect(void);

/* Takes a call that must wait until the replayed ones have succeeded, and says whether it did. */
bool replays_hold(struct message *call);
