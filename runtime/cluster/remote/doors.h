/* Opening a cluster to other hosts. Nothing listens beyond the host until then. These want
 * workers_starting held, or rchan shutting down. */
#pragma once

#include "runtime/cluster/remote/cluster_file.h"
#include "runtime/cluster/launchers/options.h"

/* Has the master and its workers listen, unless they do, and writes the plan's cluster file. */
rchan_status doors_open(const struct launch_plan *plan);

/* Once they are open. */
const struct invitation *doors_invitation(void);

/* Once every worker has gone. It removes the cluster file. */
void doors_close(void);
