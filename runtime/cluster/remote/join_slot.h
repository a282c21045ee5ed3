/* Limits how many guests on one host are joining a cluster at once.
 *
 * ZeroMQ accepts every connection to the join server, before the master can refuse the guest. A
 * burst of guests would therefore take all of the master's descriptors. So each guest first takes
 * one of a few slots. A slot is the abstract name of a Unix socket, which the kernel frees if its
 * holder dies. */
#pragma once

#include "runtime/cluster/remote/cluster_file.h"

/* Waits for a slot, and stores a descriptor that holds it until it is closed. That is -1 if this
 * process may not make Unix sockets. It fails only if the thread's call is cancelled. */
rchan_status join_slot_take(int *out, const struct cluster_file *file);
