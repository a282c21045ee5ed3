/* A worker's success or failure as a value. A call that fails reaches its caller as RCHAN_FAILED,
 * and this is how the loader keeps the status that says why. */
#pragma once

#include <rchan/value.h>

/* On RCHAN_OK it holds `value`, and otherwise the status and this thread's error. */
static inline rchan_status outcome_pack(rchan_value **out, rchan_status status,
                                        const rchan_value *value) {
    return status ? rchan_pack(out, (int)status, rchan_error())
                  : rchan_pack(out, (int)RCHAN_OK, value);
}

/* Gives the value, or fails as the worker did. */
static inline rchan_status outcome_unpack(rchan_value **out, const rchan_value *outcome) {
    int failure = 0;
    RCHAN_AUTO const char *error = NULL;
    rchan_status status = rchan_value_at(outcome, 0, &failure);
    if (status || !failure)
        return status ? status : rchan_value_at(outcome, 1, out);
    status = rchan_value_at(outcome, 1, &error);
    return status ? status : rchan_fail_with((rchan_status)failure, "%s", error);
}
