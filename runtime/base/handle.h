/* Handles: allocations with a reference count. The count is in a header just before the address
 * that is handed out, so even a plain C string can be a handle. Any thread may call these. */
#pragma once

#include "common/retained.h"

#include <rchan/value.h>

/* A handle that a value can hold has its rchan_kind as its type. These are the other types. */
enum {
    LAST_KIND = RCHAN_KIND_SHARED_ARRAY,
    HANDLE_VALUE,
    HANDLE_FUTURE_PROXY,
    HANDLE_LEASE,
    HANDLE_PRIVATE,
};

/* Makes a handle with a count of 1. The first `size` bytes are zeroed, and `spare` more follow them
 * uninitialised. `destroy` may be NULL. Returns NULL when out of memory. */
void *handle_new(int type, size_t size, size_t spare, void (*destroy)(void *handle));

/* Returns the type that handle_new was given, or -1 for NULL. */
int handle_type(const void *handle);

/* Fails with RCHAN_INVALID unless the handle has this type. The error message
 * calls the handle `noun`. If `noun` is NULL, no message is set. */
rchan_status handle_check(const void *handle, int type, const char *noun);

/* Returns whether the caller holds the only count on a value or a text. */
bool handle_is_sole(const void *handle);

/* Retains a handle that was found in a table which holds no count on it. Returns false, and does
 * nothing, if the count has already reached 0. */
bool handle_revive(const void *handle);

/* After handle_defer_destructors, the destructors of the handles that this thread releases are put
 * off until handle_run_destructors, which must follow handle_stop_deferring if any is due. That
 * lets code under the core's lock release any handle, even one whose destructor takes that lock. */
void handle_defer_destructors(void);
bool handle_stop_deferring(void); /* returns whether any destructor is due */
void handle_run_destructors(void);

/* Lets a new handle be destroyed under any lock. Its destructor must be quick, and take no lock. */
void handle_never_defer(void *handle);

/* These make reference-counted text: a C string that is a handle. They return NULL when out of
 * memory. */
const char *text_new(const char *data, size_t length);
const char *text_copy(const char *text);
const char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
