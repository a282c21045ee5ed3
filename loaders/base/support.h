/* Small helpers for errors, memory and text. The loader uses only rchan's public API, so it cannot
 * share those of runtime/base. */
#pragma once

#include "common/errors.h"
#include "common/pages.h"

#include <rchan/rchan.h>

#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Fails with the message "PATH: cannot ACTION: REASON", where errno gives the reason. The status is
 * RCHAN_NOT_FOUND for a missing file, and otherwise RCHAN_IO. */
rchan_status fail_file(const char *path, const char *action);

/* If `status` is a failure, puts "SUBJECT: " before this thread's error message, unless the message
 * already starts that way. Returns `status`. */
rchan_status prefix_error(rchan_status status, const char *subject);

static inline void free_at(void *address) { free(*(void **)address); }
#define FREE_AUTO __attribute__((cleanup(free_at)))

/* Makes room for one more item in an array that has `count` items. `array_address` is the address
 * of the array's pointer, which must start as NULL and be reallocated only by this function. */
rchan_status grow(void *array_address, size_t count, size_t item_size);

/* Maps zeroed private memory, in huge pages if the kernel allows. Huge pages make it the fastest
 * kind of new memory to read a file into. pages_free accepts NULL. */
rchan_status pages_new(char **out, size_t size);
void pages_free(char *pages, size_t size);

/* Returns a formatted string that the caller frees, or NULL if memory has run out. */
char *string_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Appends formatted text to `*text`, which may start as NULL. The caller frees it even on failure.
 */
rchan_status string_append(char **text, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Whether `text` equals one of the space-separated `words`, ignoring case. `words` may be NULL. */
bool in_word_list(const char *text, const char *words);

static inline uint64_t divide_up(uint64_t a, uint64_t b) { return a / b + (a % b != 0); }

/* Counts, by binary search, the numbers that are at most `limit`. The numbers must ascend, and lie
 * `stride` bytes apart, so they can be one field of an array of structs. */
size_t count_up_to(int64_t limit, const int64_t *numbers, size_t count, size_t stride);

static inline double gigabytes(size_t bytes) { return (double)bytes / 1e9; }

/* Reads the monotonic clock. */
double seconds_now(void);

/* Stores a new reference to `handle` in `*out`, and evaluates to RCHAN_OK. A function ends with
 * this to return a handle that one of its RCHAN_AUTO variables is about to release. */
#define retain_into(out, handle) (rchan_retain(handle), *(out) = (handle), RCHAN_OK)

/* Waits for each of the remote calls and releases its future, after cancelling them all if `cancel`
 * is set. NULL entries are skipped. The wait goes on even if this thread's own call is cancelled,
 * and the error message is preserved. */
void calls_end(rchan_future *const *calls, size_t count, bool cancel);
