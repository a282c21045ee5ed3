/* A guest's stay. The master's reception gives it an id and a briefing, as a keeper is given them
 * for its workers. From then on a thread stays in touch, and halts the core if the master ends or
 * shuts it out. Only lifecycle.c calls these, one at a time. */
#pragma once

#include <rchan/status.h>

/* It starts the process. If it fails before that, it can be called again. */
rchan_status guest_arrive(const char *cluster_file);

/* It stops the process, and waits a short while for the master to know. */
void guest_leave(void);

/* 0 unless this process is or was a guest. Any thread may call it. */
int guest_id(void);
