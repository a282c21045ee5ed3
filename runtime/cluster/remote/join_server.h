/* The master's thread for keepers. It gives each its workers, passes on their ends and their
 * sentences, and declares those of a keeper that stays silent lost. It admits guests too. */
#pragma once

#include "runtime/cluster/workers.h"

/* Once this process listens. A worker that comes by itself is a copy of the draft. */
rchan_status reception_open(int *port, const struct worker *draft);

/* If it is open, once every worker has gone. */
void join_server_close(void);
