/* The caller's side of calls. */
#pragma once

#include "runtime/core/references.h"

/* With the core's lock held, and for a process that may not have been announced yet. With `future`,
 * the callee makes one for the result. */
rchan_status call_send(rchan_future **future, int id, const char *function, rchan_value *args);

/* Checks the name, and packs the items. */
rchan_status call_pack(rchan_value **out, const char *function, const rchan_item *items,
                       size_t count);

/* Unpacks a call's result, and names the function if it does not fit. */
rchan_status call_unpack(rchan_out out, const char *function, const rchan_value *result);

/* Waits for a call and, if it succeeds and `out` is not NULL, shares its future. */
rchan_status call_await(rchan_future **out, rchan_future *call);
