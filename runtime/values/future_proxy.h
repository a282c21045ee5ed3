/* The handle that a program holds for a future. It starts as a reference to the owner's object.
 * A fetch swaps that for the outcome, which from then on is what travels. Any thread may call
 * these. */
#pragma once

#include "runtime/values/value.h"

struct reference;

struct future_state {
    struct reference *reference; /* NULL once fetched */
    rchan_status status;
    rchan_value *value; /* once fetched, if it succeeded */
    const char *error;  /* once fetched, if it failed */
};

/* Takes what `state` holds, even when it is out of memory and returns NULL. */
rchan_future *future_proxy_new(struct future_state state);

/* A copy of the state, to be given back with future_state_release. */
struct future_state future_proxy_read(rchan_future *future);
void future_state_release(const struct future_state *state);
#define STATE_AUTO __attribute__((cleanup(future_state_release)))

/* Takes the outcome, and drops the reference. The first one stays. */
void future_proxy_resolve(rchan_future *future, struct future_state outcome);

rchan_status future_state_pack(rchan_value **out, const struct future_state *state);

/* NULL when out of memory. */
rchan_future *future_proxy_unpack(const rchan_value *value, struct cursor at);
