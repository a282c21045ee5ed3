/* The master's care of a worker: enlisting it, spawning it here, noticing its end, and replacing
 * it. */
#pragma once

#include "runtime/cluster/worker_list.h"

/* A worker on its way in. */
struct recruit {
    int id;
    rchan_future *replay;
};

/* One thread starts workers at a time, and shutdown waits for it. It is taken before any other
 * lock. */
extern pthread_mutex_t workers_starting;

/* With that held, for a worker that has been enlisted. If it fails, that has been declared gone. */
rchan_status worker_spawn(int id);

/* The rest want the core's lock held. */

/* Lists a copy of the draft, with a new id. It must then be spawned, unless it is remote. */
rchan_status worker_enlist(struct recruit *out, const struct worker *draft);

/* The lowest that no worker on that machine has. */
int workers_lowest_free_rank(uint64_t machine);

/* How many more there may be. */
int workers_room(void);

struct briefing worker_make_config(const struct worker *worker);

/* Declares that it has exited, or is lost. If a successor is enlisted, *successor has its id. The
 * lock must be let go before the next such declaration. */
void worker_declare_end(struct worker *worker, const char *fate, struct recruit *successor);
