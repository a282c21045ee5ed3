/* Worker pools, which send each call to an idle worker. A call through a pool waits until a worker
 * is idle. That worker is then busy until the call ends or its caller is gone. The process that
 * creates a pool owns it, and the handle can be sent to any process.
 *
 * A worker that dies or leaves is removed from the pool, and its replacement, if it has one, takes
 * its place. If no worker is left, a call gives RCHAN_DIED. */
#ifndef RCHAN_POOL_H
#define RCHAN_POOL_H

#include <rchan/call.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Options for rchan_pool_new. */
typedef struct rchan_pool_options {
    const int *ids; /* the pool's workers; by default all of them, and any that join later */
    size_t count;
    const rchan_value *state; /* sent to each worker once, and kept there while the pool lives */
} rchan_pool_options;

/* Creates a pool that this process owns. It does not block. Gives RCHAN_NOT_FOUND if an id is
 * unknown. */
rchan_status rchan_pool_new(rchan_pool **out, const rchan_pool_options *options);
rchan_status rchan_pool_new_sized(rchan_pool **out, const rchan_pool_options *options,
                                  size_t options_size);
#define rchan_pool_new(...) rchan_pool_new_sized(__VA_ARGS__, sizeof(rchan_pool_options))

/* In a function that was called through a pool, returns the pool's `state`, which is borrowed.
 * Returns NULL anywhere else, or if the pool has no state. */
const rchan_value *rchan_pool_state(void);

/* Where rchan_pool_state gives a state, this gives a place for one handle, which is NULL at first.
 * The place belongs to this worker and this pool, and its handle is released with the worker's copy
 * of the state. So a function can keep there what it has made of the state, such as a parsed model.
 * Returns NULL anywhere else. */
void **rchan_pool_cache(void);

/* Adds a worker to the pool, and waits for the pool's owner. Does nothing if the worker is already
 * in the pool. Gives RCHAN_NOT_FOUND if the id is unknown. */
rchan_status rchan_pool_add(rchan_pool *pool, int id);

/* Asks the pool's owner for its workers, both busy and idle, and waits for the answer. It stores up
 * to `capacity` ids in ascending order, and the number of workers in *count. */
rchan_status rchan_pool_workers(rchan_pool *pool, int *ids, size_t capacity, size_t *count);

/* rchan_pool_take waits for an idle worker, and reserves it for calls of your own. The worker is
 * busy until this process gives it back or dies. Gives RCHAN_TIMEOUT if no worker became idle in
 * time.
 *
 * rchan_pool_put gives the worker back, and waits for the pool's owner. It does nothing if the
 * worker is gone. Gives RCHAN_INVALID if this process has not taken that worker. */
rchan_status rchan_pool_take(rchan_pool *pool, int timeout_ms, int *id);
rchan_status rchan_pool_put(rchan_pool *pool, int id);

/* These work as the calls of call.h do, with a pool in place of an id. Each of them first waits for
 * an idle worker. */
#define rchan_pool_remotecall(out, pool, ...) \
    rchan_pool_remotecall_items(out, pool, RCHAN_ITEMS_(__VA_ARGS__))
#define rchan_pool_remotecall_fetch(one_out, pool, ...) \
    rchan_pool_remotecall_fetch_items(RCHAN_ONE_OUT_(one_out), pool, RCHAN_ITEMS_(__VA_ARGS__))
#define rchan_pool_remotecall_wait(out, pool, ...) \
    rchan_pool_remotecall_wait_items(out, pool, RCHAN_ITEMS_(__VA_ARGS__))
#define rchan_pool_remote_do(pool, ...) rchan_pool_remote_do_items(pool, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_pool_remotecall_items(rchan_future **out, rchan_pool *pool, const char *function,
                                         const rchan_item *items, size_t count);
rchan_status rchan_pool_remotecall_fetch_items(rchan_out out, rchan_pool *pool,
                                               const char *function, const rchan_item *items,
                                               size_t count);
rchan_status rchan_pool_remotecall_wait_items(rchan_future **out, rchan_pool *pool,
                                              const char *function, const rchan_item *items,
                                              size_t count);
rchan_status rchan_pool_remote_do_items(rchan_pool *pool, const char *function,
                                        const rchan_item *items, size_t count);

#ifdef __cplusplus
}
#endif
#endif
