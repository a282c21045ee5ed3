/* The calls that rchan_everywhere replays on workers that join later. */
#pragma once

#include <rchan/handle.h>

/* On the master, with the core's lock held, as soon as a worker has an id: queues them as the first
 * call that it gets. *out stays NULL if there are none. */
rchan_status replays_send(rchan_future **out, int id);
