/* Small things that the whole loader uses. It stands on the public API, so it has its own. */
#pragma once

#include <rchan/rchan.h>

#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Returns the status from the enclosing function, unless it is RCHAN_OK. */
#define TRY(step)                     \
    do {                              \
        rchan_status tried_ = (step); \
        if (tried_)                   \
            return tried_;            \
    } while (0)

#define fail_allocation() rchan_fail_with(RCHAN_NO_MEMORY, "out of memory")

/* From errno: "PATH: cannot ACTION: why". */
rchan_status fail_file(const char *path, const char *action);

/* Puts "SUBJECT: " before the present error, unless the status is RCHAN_OK or the error starts so.
 * Returns the status. */
rchan_status prefix_error(rchan_status status, const char *subject);

static inline void free_at(void *address) { free(*(void **)address); }
#define FREE_AUTO __attribute__((cleanup(free_at)))

/* Makes room for one more in an array of `count` items, given the address of its pointer. The array
 * starts as NULL, and grows only in this way. */
rchan_status grow(void *array_address, size_t count, size_t item_size);

/* Zeroed memory of this process's own, in huge pages where the kernel gives them. A read fills it
 * faster than any other fresh memory. NULL may be freed. */
#define HUGE_PAGE_BYTES (2 * MIB)
rchan_status pages_new(char **out, size_t size);
void pages_free(char *pages, size_t size);

/* As asprintf; NULL when out of memory. */
char *string_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether the text is one of the words, which have spaces between them. Case does not matter. */
bool is_among(const char *text, const char *words);

static inline uint64_t divide_up(uint64_t a, uint64_t b) { return a / b + (a % b != 0); }

/* How many of some ascending numbers, `stride` bytes apart, are at most `limit`. */
size_t count_up_to(int64_t limit, const int64_t *numbers, size_t count, size_t stride);

static inline double gigabytes(size_t bytes) { return (double)bytes / 1e9; }

/* On the monotonic clock. */
double seconds_now(void);

/* Gives the caller a handle that is also held by an RCHAN_AUTO variable. It is RCHAN_OK. */
#define hand_out(out, handle) (rchan_retain(handle), *(out) = (handle), RCHAN_OK)

/* For a call that can succeed although a step failed: on RCHAN_OK it brings back the sentence that
 * the call found. It returns the status. */
rchan_status restore_error(rchan_status status, const char *before);

/* Waits for these calls, having cancelled them if `cancel`, and releases them. NULL ones are passed
 * over. It waits even in a call that is cancelled, and leaves the error alone. */
void calls_end(rchan_future *const *calls, size_t count, bool cancel);
