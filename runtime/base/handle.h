/* Counted allocations. The count sits just before the address that is handed out, which is how
 * plain text can be a handle too. Any thread may call these. */
#pragma once

#include <rchan/value.h>

/* A handle that a value can hold has its rchan_kind as its type. These are the other types. */
enum {
    LAST_KIND = RCHAN_KIND_SHARED_ARRAY,
    HANDLE_VALUE,
    HANDLE_FUTURE_PROXY,
    HANDLE_LEASE,
    HANDLE_PRIVATE,
};

/* NULL when out of memory. `size` bytes are zeroed, and `spare` more after them are not. */
void *handle_new(int type, size_t size, size_t spare, void (*destroy)(void *handle));

/* -1 for NULL. */
int handle_type(const void *handle);

/* Retains, and returns its argument. */
void *handle_share(const void *handle);

/* For a table that does not count its entries: retains one, unless its last release has begun. */
bool handle_revive(const void *handle);

/* Between these two, the destructors of what this thread releases are put off. That is how code
 * under the core's lock can release anything. */
void handle_defer_destructors(void);
bool handle_destructors_due(void);
void handle_run_destructors(void);

/* Counted text; NULL when out of memory. */
const char *text_new(const char *data, size_t length);
const char *text_copy(const char *text);
const char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
