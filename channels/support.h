/* Small helpers for channels/, written on the public API and the C library. */
#pragma once

#include "common/clock.h"
#include "common/errors.h"
#include "runtime/calls/kind.h"

/* Retains a handle, which may be NULL, and returns it. */
static inline void *retained(const void *handle) {
    rchan_retain(handle);
    return (void *)handle;
}

/* Returns whether the handle has this type, and sets no error. */
static inline bool has_type(const void *handle, int type) {
    return !handle_check(handle, type, NULL);
}

static inline rchan_status check_not_cancelled(void) {
    return rchan_cancelled() ? rchan_fail_with(RCHAN_CANCELLED, "the call was cancelled")
                             : RCHAN_OK;
}
