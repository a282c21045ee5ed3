/* Waiting for new workers to be ready. Call these without the core's lock. */
#pragma once

#include "runtime/cluster/workers.h"

enum { USUAL_WELCOME_MS = 60000 };

/* Makes them all ready, or removes them all, as it does if `started` is a failure. */
rchan_status welcome(struct recruit *recruits, int count, rchan_status started, int timeout_ms);

/* For one that no caller waits for: a failure is printed. */
void welcome_unasked(struct recruit recruit, rchan_status started);

/* With the lock held: waits for a change, and takes the time from *patience_ms. A pause of the
 * whole job takes a second at most. False once there is none left, or if this thread is cancelled;
 * a negative one lasts for ever. */
bool await_change(int *patience_ms);
