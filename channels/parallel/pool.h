/* Worker pools. The life of one call through a pool:
 *
 * 1. The caller sends POOL_TAKE to the pool's owner (pool_members.c), and waits for an idle worker.
 *    The reply is an assignment: a worker, and a serial number for this use of it.
 * 2. The caller calls POOL_FUNCTION on that worker (pool.c). The arguments hold the user's function
 *    and its arguments, and also the pool and the serial number.
 * 3. The worker runs the user's function, and then sends POOL_RETURN itself. So the worker becomes
 *    idle even if nobody waits for the call. If the caller dies first, the owner counts the worker
 *    as idle at once, and the serial number lets it ignore the late POOL_RETURN.
 *
 * A take may name an assignment that its sender has already. If no worker is idle and no other
 * taker is waiting, it then gets a second assignment of that same worker, at once. The caller must
 * make both calls through a run queue (run_queue.h), which runs them in turn. The worker is idle
 * when both assignments have ended, so another taker waits for two calls at most.
 *
 * A take may also list workers to avoid, and then waits for another. To choose those, its sender
 * must know the members. So a take can watch them: it gives the version that it knows, and as soon
 * as that is out of date it is answered with the members in place of a worker. Reserved workers are
 * left out, because they may never come back.
 *
 * A pool's state travels to each worker once. The first assignment of a worker carries the state
 * itself. The worker stores it in an rchan_object, its state object, and sends the owner a
 * reference to that with its POOL_RETURN. Later assignments carry only this reference. The pool is
 * thus a holder of every state object, and the workers free their copies when the pool is freed.
 *
 * The core's lock guards the owner's side. The caller's side and the worker's side need no lock. */
#pragma once

#include "runtime/calls/kind.h"

#include <rchan/pool.h>

#define POOL_FUNCTION "rchan.pool.run"

/* Each comment names the members of `union pool_fields` that the operation uses. */
enum {
    /* `take`; the value, if any, lists the ids to avoid. The reply uses `assignment`, and its value
     * is the state, a state object or none. Or it uses `members`, and its value lists their ids. */
    POOL_TAKE = OPERATION_OF_KIND + 24,
    POOL_RETURN, /* `assignment`, its first two fields; the value, if any, is a new state object */
    POOL_ADD,    /* `add` */
    POOL_LIST,   /* the reply's value is the list of the workers' ids, in ascending order */
    POOL_RUN,    /* to a run queue: the value is the arguments of POOL_FUNCTION */
};

/* Every struct is as long as `raw`, so that an initialiser zeroes the fields that it leaves out. A
 * reservation is a take by rchan_pool_take. It gets no state, and its serial number is 0. */
// clang-format off
union pool_fields {
    struct raw_fields raw;
    struct { int64_t is_reservation, after_serial, watches_members, members_version; } take;
    struct { int64_t worker, serial, has_state_object, pool_size; } assignment;
    struct { int64_t no_worker, version, unused[2]; } members;
    struct { int64_t worker, unused[3]; } add;
};
// clang-format on

_Static_assert(sizeof(union pool_fields) == sizeof(struct raw_fields), "only `raw` is sent");

/* Sets the fields in a message's initialiser. */
#define POOL_FIELDS(...) .raw = (union pool_fields){__VA_ARGS__}.raw

static inline union pool_fields pool_fields_of(const struct message *message) {
    return (union pool_fields){message->raw};
}

/* With the core's lock held: creates a pool on this process. If `ids` is NULL, the pool has all the
 * workers, and gains those that join later. Returns NULL when out of memory. */
rchan_pool *pool_create(struct core *core, const int *ids, size_t count, const rchan_value *state);

static inline rchan_status pool_check(const rchan_pool *pool) {
    return handle_check(pool, RCHAN_KIND_POOL, "the pool");
}

/* Packs the arguments for a call of POOL_FUNCTION that runs `function` on the assigned worker. */
rchan_status assignment_pack_call(rchan_value **out, const rchan_pool *pool,
                                  const struct message *assignment, const char *function,
                                  const rchan_value *args);

/* Returns the request that ends an assignment. */
static inline struct message assignment_return(union pool_fields fields) {
    return (struct message){.code = POOL_RETURN, .raw = fields.raw};
}
