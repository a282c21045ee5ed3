/* The calling thread's error sentence. Code in the core never sets it, because the core also works
 * for other callers on whichever thread holds the lock: there, an error is a counted text. */
#pragma once

#include <rchan/status.h>

enum { ERROR_CAPACITY = 4096 };

#define fail_null(name) rchan_fail_with(RCHAN_INVALID, "%s is NULL", name)
#define fail_memory() rchan_fail_with(RCHAN_NO_MEMORY, "out of memory")

/* For a call that can succeed although one of its steps failed. */
struct saved_error {
    char sentence[ERROR_CAPACITY];
};

void error_save(struct saved_error *saved);

/* Restores the sentence if `status` is RCHAN_OK, and returns `status`. */
rchan_status error_restore(const struct saved_error *saved, rchan_status status);

void error_clear(void);
