/* Opens a cluster to other hosts and to guests: the master and its local workers start to listen on
 * the network, the join server starts, and the cluster file is written. Call these without the
 * core's lock. */
#pragma once

#include "runtime/cluster/launchers/launchers.h"
#include "runtime/cluster/remote/cluster_file.h"

/* Opens the cluster to other processes, unless that has been done, and writes the cluster file if
 * the plan names one. Until then, nothing listens on the network. *out gets what a process needs in
 * order to join. It needs workers_start_mutex held. */
rchan_status listen_start(const struct cluster_file **out, const struct launch_plan *plan);

/* Removes the cluster file and stops the join server, if it was opened. Call it at shutdown, once
 * every worker and guest has gone. */
void listen_stop(void);
