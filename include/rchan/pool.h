/* Worker pools. A call through a pool waits for an idle worker, which is then busy until that call
 * ends or its caller is gone. A pool can be sent to any process, and lives on the one that made it.
 *
 * A worker that is gone drops out, and its replacement, if it has one, takes its place. With no
 * worker left, a call gives RCHAN_DIED. */
#ifndef RCHAN_POOL_H
#define RCHAN_POOL_H

#include <rchan/call.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rchan_pool_options {
    const int *ids; /* default the workers, and any that join later */
    size_t count;
    const rchan_value *state; /* sent to each worker once, and kept there while the pool lives */
} rchan_pool_options;

/* RCHAN_NOT_FOUND for an unknown id. */
rchan_status rchan_pool_new(rchan_pool **out, const rchan_pool_options *options);
rchan_status rchan_pool_new_sized(rchan_pool **out, const rchan_pool_options *options,
                                  size_t options_size);
#define rchan_pool_new(...) rchan_pool_new_sized(__VA_ARGS__, sizeof(rchan_pool_options))

/* In a function that was called through a pool: its state, borrowed. Otherwise NULL. */
const rchan_value *rchan_pool_state(void);

/* Adds a worker, unless it is there. RCHAN_NOT_FOUND for an unknown id. */
rchan_status rchan_pool_add(rchan_pool *pool, int id);

/* Stores up to `capacity` ids, ascending, and in *count how many workers there are, busy or not. */
rchan_status rchan_pool_workers(rchan_pool *pool, int *ids, size_t capacity, size_t *count);

/* Borrows an idle worker for calls of your own, until this process gives it back or dies.
 * RCHAN_TIMEOUT. Giving back one that is gone does nothing. */
rchan_status rchan_pool_take(rchan_pool *pool, int timeout_ms, int *id);
rchan_status rchan_pool_put(rchan_pool *pool, int id);

/* As the calls of call.h, with a pool in the place of an id. */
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
