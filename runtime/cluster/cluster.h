/* This folder starts, joins and ends the processes of a cluster. This header is what runtime/init.c
 * calls in the master and in a guest. Call these functions without the core's lock.
 *
 *   addprocs_rmprocs.c  the public calls that add and remove workers
 *   workers.c           a worker's life, as the master sees it
 *   child.c             spawning a process, passing it its config, and forwarding its output
 *   variables.c         the environment variables that a launch gives its workers
 *   launchers/          the launchers, their options, and lists of hosts
 *   remote/             workers on other hosts, and guests; join_server.c tells how they join */
#pragma once

#include "runtime/driver/driver.h"

/* The callbacks that every process passes to driver_start. */
extern const struct driver_callbacks cluster_callbacks;

/* The master. */

/* Reads and checks the variables that describe a launch. Call it before the driver starts. */
rchan_status cluster_read_variables(void);

/* Starts the workers and writes the cluster file that those variables asked for. It removes the
 * variables from the environment first, so that no child acts on them again. */
rchan_status cluster_add_first_workers(void);

/* Removes every worker and guest, and waits until all are gone. None can be added afterwards. */
void cluster_remove_all(void);

/* A guest. Only one thread at a time may call these two. */

/* Joins the cluster that the file describes, and starts the driver. If it fails before the driver
 * has started, it may be called again. */
rchan_status guest_join(const char *path);

/* Stops the driver, and waits a short while for the master to learn that this guest has left. Does
 * nothing if the guest has left already. */
void guest_leave(void);
