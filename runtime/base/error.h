/* The calling thread's error message, which rchan_error returns.
 *
 * Code in the core never sets it, because the core works for every caller on whichever thread holds
 * the lock. There an error is reference-counted text, which the caller passes to error_set. */
#pragma once

#include "common/errors.h"

/* Returns `status` and, unless that is RCHAN_OK, sets the error message. If `message` is NULL, a
 * general one for that status is used. */
rchan_status error_set(rchan_status status, const char *message);

/* Gives the failure that has just been set a value, which is retained and may be NULL. It releases
 * the value of any earlier failure, so call it with no lock held. */
void error_set_value(const rchan_value *value);

void error_clear(void);

/* Makes `to` this thread's error message, and returns the previous `to`, which the caller must
 * restore. NULL stands for the thread's own. Unlike PRESERVE_ERROR, this copies no text. */
struct saved_error *error_divert(struct saved_error *to);
