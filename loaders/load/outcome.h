/* An outcome is a value that carries either a worker's result, or its status and error message. A
 * remote call that fails always reaches its caller as RCHAN_FAILED. The loader returns outcomes so
 * that the caller gets the real status, such as RCHAN_IO. */
#pragma once

#include "common/try.h"

#include <rchan/call.h>
#include <rchan/value.h>

struct failure_value {
    rchan_value *value;
};

static inline void failure_value_restore(const struct failure_value *kept) {
    if (kept->value)
        rchan_fail_with_value(kept->value, "%s", rchan_error());
    rchan_release(kept->value);
}

/* A new error message drops the value of this thread's failure. This gives the value back to
 * whatever message there is at the end of the scope. */
#define PRESERVE_FAILURE_VALUE()                                                                \
    __attribute__((cleanup(failure_value_restore), unused)) struct failure_value kept_value = { \
        rchan_error_take_value()}

/* Packs `value` if `status` is RCHAN_OK, and otherwise the status and this thread's error
 * message. If the failure has a value, a list of the message and that value stands for the message.
 */
static inline rchan_status outcome_pack(rchan_value **out, rchan_status status,
                                        const rchan_value *value) {
    if (!status)
        return rchan_pack(out, (int)RCHAN_OK, value);
    RCHAN_AUTO rchan_value *cause = rchan_error_take_value();
    RCHAN_AUTO rchan_value *error = NULL;
    TRY(cause ? rchan_pack(&error, rchan_error(), cause) : rchan_pack(&error, rchan_error()));
    return rchan_pack(out, (int)status, error);
}

/* Gives the outcome's value, or fails with its status, error message and failure's value. */
static inline rchan_status outcome_unpack(rchan_value **out, const rchan_value *outcome) {
    int failure = 0;
    RCHAN_AUTO const char *error = NULL;
    TRY(rchan_value_at(outcome, 0, &failure));
    if (!failure)
        return rchan_value_at(outcome, 1, out);
    RCHAN_AUTO rchan_value *details = NULL;
    RCHAN_AUTO rchan_value *cause = NULL;
    TRY(rchan_value_at(outcome, 1, &details));
    TRY(rchan_value_kind(details) == RCHAN_KIND_LIST ? rchan_unpack(details, &error, &cause)
                                                     : rchan_unpack(details, &error));
    rchan_fail_with_value(cause, "%s", error);
    return (rchan_status)failure;
}
