/* The rchan_future handle that a program holds. It starts as a reference to the future on its
 * owner. The first fetch replaces that reference with the outcome, which is a value or an error.
 * From then on, sending the handle sends the outcome, and the owner is no longer needed.
 *
 * Any thread may call these functions. A mutex in each handle guards its state. */
#pragma once

#include "runtime/values/value.h"

struct future_state {
    struct reference *reference; /* NULL once fetched */
    rchan_status status;
    rchan_value *value; /* once fetched: the result, or the failure's value if it has one */
    const char *error;  /* once fetched, if it failed */
};

/* Makes a handle, or returns NULL when out of memory. In both cases it takes ownership of the
 * handles in `state`. */
rchan_future *future_proxy_new(struct future_state state);

/* Returns a copy of the state with its handles retained. Release it with future_state_release, or
 * declare it STATE_AUTO. */
struct future_state future_proxy_read(rchan_future *future);
void future_state_release(const struct future_state *state);
#define STATE_AUTO __attribute__((cleanup(future_state_release)))

/* Replaces the reference with `outcome`, whose handles it takes. If the future already has an
 * outcome, it keeps that one and releases the new one. */
void future_proxy_resolve(rchan_future *future, struct future_state outcome);

/* A future that is ready stays so. The handle remembers that, to save asking the owner again. A
 * future that has been fetched is known to be ready. */
void future_proxy_mark_ready(rchan_future *future);
bool future_proxy_is_known_ready(const rchan_future *future);

/* Makes the value that stands for a future in this state. See value.h for its form. */
rchan_status future_state_pack(rchan_value **out, const struct future_state *state);

/* Makes a handle from the future at the cursor. Returns NULL when out of memory. */
rchan_future *future_proxy_unpack(const rchan_value *value, struct cursor at);
