/* The owner's side of a worker pool: its roll of members, and which of them are busy. */
#pragma once

#include "runtime/core/objects.h"
#include "runtime/core/references.h"

enum {
    /* numbers: it is for the taker's own calls, and so gets no ticket and no state.
     * The reply's numbers are enum loan_figure. Its value is the pool's state or, once that worker
     * has one, the object in which it keeps the state. A pool with no state sends none. */
    POOL_TAKE = OPERATION_OF_KIND + 24,
    POOL_RETURN, /* numbers: the worker, its ticket; value: a new keeper */
    POOL_ADD,    /* numbers: the worker */
    POOL_LIST,   /* the reply's value: the ids */
};

enum loan_figure { LOAN_WORKER, LOAN_TICKET, LOAN_IS_KEPT, LOAN_MEMBERS };

/* With the core's lock held. With no ids, it follows the cluster. NULL when out of memory. */
struct reference *pool_create(struct core *core, const int *ids, size_t count,
                              const rchan_value *state);
