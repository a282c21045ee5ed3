/* An outcome is a value that carries either a worker's result, or its status and error message. A
 * remote call that fails always reaches its caller as RCHAN_FAILED. The loader returns outcomes so
 * that the caller gets the real status, such as RCHAN_IO. */
#pragma once

#include "common/try.h"

#include <rchan/value.h>

/* Packs `value` if `status` is RCHAN_OK, and otherwise the status and this thread's error
 * message. */
static inline rchan_status outcome_pack(rchan_value **out, rchan_status status,
                                        const rchan_value *value) {
    return status ? rchan_pack(out, (int)status, rchan_error())
                  : rchan_pack(out, (int)RCHAN_OK, value);
}

/* Gives the outcome's value, or fails with its status and error message. */
static inline rchan_status outcome_unpack(rchan_value **out, const rchan_value *outcome) {
    int failure = 0;
    RCHAN_AUTO const char *error = NULL;
    TRY(rchan_value_at(outcome, 0, &failure));
    if (!failure)
        return rchan_value_at(outcome, 1, out);
    TRY(rchan_value_at(outcome, 1, &error));
    return rchan_fail_with((rchan_status)failure, "%s", error);
}
