/* A run queue is an object on a worker that runs calls through a pool, in order and one at a time.
 * It lets a caller send its next call before the last one has ended, which it cannot do with an
 * ordinary call: the worker would start that on another thread as soon as the first one blocked.
 *
 * The caller sends POOL_RUN (pool.h) in place of a call of POOL_FUNCTION, and gets the same reply.
 * A request that waits for its turn is parked, so it needs no thread. If it is cancelled there, it
 * is answered with RCHAN_TIMEOUT and never runs, and the caller must give back its assignment. */
#pragma once

#include <rchan/object.h>

/* Creates a run queue on this process. Call it without the core's lock. */
rchan_status run_queue_new(rchan_object **out);
