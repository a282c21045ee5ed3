/* Helpers for the calling thread's error message, written on the public API. */
#pragma once

#include "common/try.h"

#include <rchan/call.h>

#include <string.h>

/* The size of the longest message, with its terminator. */
enum { ERROR_CAPACITY = 4096 };

#define fail_null(name) rchan_fail_with(RCHAN_INVALID, "%s is NULL", name)
#define fail_memory() rchan_fail_with(RCHAN_NO_MEMORY, "out of memory")

/* Fails with RCHAN_CANCELLED if the call that this thread runs has been cancelled. */
static inline rchan_status cancel_check(void) {
    return rchan_cancelled() ? rchan_fail_with(RCHAN_CANCELLED, "the call was cancelled")
                             : RCHAN_OK;
}

/* A public call that succeeds must leave the message as it was, even if one of its steps failed.
 * Such a call saves the message first, and restores it at the end. */
struct saved_error {
    char message[ERROR_CAPACITY];
};

static inline void error_save(struct saved_error *saved) {
    const char *message = rchan_error();
    memcpy(saved->message, message, strlen(message) + 1);
}

/* Restores the message if `status` is RCHAN_OK, and returns `status`. */
static inline rchan_status error_restore(const struct saved_error *saved, rchan_status status) {
    if (!status && strcmp(saved->message, rchan_error()) != 0)
        rchan_fail("%s", saved->message);
    return status;
}

static inline void error_restore_always(const struct saved_error *saved) {
    error_restore(saved, RCHAN_OK);
}

/* Saves the message now, and restores it when the enclosing block ends, in whatever way. */
#define PRESERVE_ERROR()                                                         \
    __attribute__((cleanup(error_restore_always))) struct saved_error preserved; \
    error_save(&preserved)
