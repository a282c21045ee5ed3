/* The join server: the part of the master that admits node agents and guests. join_server.c tells
 * how. Call these without the core's lock. */
#pragma once

#include "runtime/cluster/launchers/launchers.h"
#include "runtime/cluster/remote/cluster_file.h"

/* Opens the cluster to other processes, unless that has been done, and writes the cluster file if
 * the plan names one. Until then, nothing listens on the network. *out gets what a process needs in
 * order to join. It needs workers_start_mutex held. */
rchan_status join_server_open(const struct cluster_file **out, const struct launch_plan *plan);

/* Removes the cluster file and stops the join server, if it was opened. Call it at shutdown, once
 * every worker and guest has gone. */
void join_server_close(void);
