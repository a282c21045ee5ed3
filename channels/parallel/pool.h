/* Calls through a pool. A loan is the reply to a POOL_TAKE. The call that uses it carries it along,
 * and the worker gives itself back when that ends, so nobody has to wait for it. */
#pragma once

#include "channels/parallel/pool_members.h"

#include <rchan/pool.h>

#define POOL_FUNCTION "rchan.pool.run"

rchan_status pool_check(const rchan_pool *pool);

/* The arguments of a call of POOL_FUNCTION that runs `function`. */
rchan_status loan_pack_call(rchan_value **out, const rchan_pool *pool, const struct message *loan,
                            const char *function, const rchan_value *args);

/* For a loan that no call will use. Call it without the core's lock. */
void assignment_cancel(const rchan_pool *pool, const struct message *loan);
