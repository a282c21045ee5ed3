/* The join server: the part of the master that admits node agents and guests. join_server.c tells
 * how. Call these without the core's lock. */
#pragma once

#include <rchan/process.h>

/* Starts the server and stores its port, unless it runs already. `options` are for the external
 * workers that will join. It needs workers_start_mutex held, and the driver listening. */
rchan_status join_server_start(int *port, const rchan_launch *options);

/* Does nothing if the server was not started. Every worker and guest must have gone. */
void join_server_stop(void);
