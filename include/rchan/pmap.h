/* A parallel map. Items go to idle workers in batches, and the results come back in order.
 *
 * With no retries and no error handler, a function that fails ends the map, but an item whose
 * worker dies is run again, three times in all. With either, they decide on deaths as well: an item
 * is retried first, and only then goes to the handler. Callbacks run in the calling thread. */
#ifndef RCHAN_PMAP_H
#define RCHAN_PMAP_H

#include <rchan/pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An attempt at one item that failed, as the callbacks see it. */
typedef struct rchan_pmap_failure {
    size_t index;
    int attempts;        /* so far */
    int worker;          /* 0 if none was left */
    rchan_status status; /* RCHAN_FAILED or RCHAN_DIED */
    const char *error;
} rchan_pmap_failure;

typedef struct rchan_pmap_options {
    rchan_pool *pool; /* default all the workers */

    /* By default batches grow to take a few milliseconds. A death counts against every item in its
     * batch, and those are retried one by one; so with a handler and no retries, the default
     * is 1. */
    size_t batch_size;

    /* k retries make k + 1 attempts. The delays, one for each retry, may be NULL for none. After a
     * death the delay is at least 100 ms. */
    size_t retries;
    const int *retry_delays_ms;
    bool (*retry_check)(const rchan_pmap_failure *failure, void *context); /* false: do not retry */

    /* Gives the item's result, which the map takes; left NULL, it is nil. A failure ends
     * the map. */
    rchan_status (*on_error)(const rchan_pmap_failure *failure, rchan_value **result,
                             void *context);

    /* Sees each result, borrowed, as it arrives. A failure ends the map. */
    rchan_status (*progress)(size_t index, const rchan_value *result, size_t done, size_t count,
                             void *context);
    void *context;

    /* If the map fails after it has begun, this gets a list of (index, result) for what
     * was done. */
    rchan_value **partial;
} rchan_pmap_options;

/* Calls the function once for each item of the list, with that item as its arguments, and waits.
 * `out` gets the list of results, and may be NULL. A failure names its item, and waits for the
 * batches that are under way; a cancelled call does not. RCHAN_NOT_FOUND for an
 * unknown function. */
rchan_status rchan_pmap(rchan_value **out, const char *function, const rchan_value *list,
                        const rchan_pmap_options *options);
rchan_status rchan_pmap_sized(rchan_value **out, const char *function, const rchan_value *list,
                              const rchan_pmap_options *options, size_t options_size);
#define rchan_pmap(...) rchan_pmap_sized(__VA_ARGS__, sizeof(rchan_pmap_options))

#ifdef __cplusplus
}
#endif
#endif
