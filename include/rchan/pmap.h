/* A parallel map. Items are sent to idle workers in batches, and the results are returned in the
 * order of the items. All callbacks run in the calling thread. While batches are short, each worker
 * is also sent its next batch early, to hide the network's delay. It still runs one at a time.
 *
 * By default, a function that fails ends the map, and an item whose worker dies is run again, up to
 * three times in all. Setting `retries` or `on_error` replaces both rules, for failures and deaths
 * alike: an item is retried up to `retries` times, and is then given to `on_error`, or ends the map
 * if there is none.
 *
 * A retry goes to a worker that has not failed the item, if the pool has one, and waits for it if
 * it is busy. A worker that fails three items in a row which others then finish is rested, and is
 * named on stderr. */
#ifndef RCHAN_PMAP_H
#define RCHAN_PMAP_H

#include <rchan/channel.h>
#include <rchan/pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One failed attempt at an item, as the callbacks see it. It is borrowed until they return. */
typedef struct rchan_pmap_failure {
    size_t index;        /* of the item in the list */
    int attempts;        /* how many have been made, including this one */
    int worker;          /* where it ran, or 0 if no worker was left */
    rchan_status status; /* RCHAN_FAILED or RCHAN_DIED */
    const char *error;
} rchan_pmap_failure;

/* Options for rchan_pmap. */
typedef struct rchan_pmap_options {
    rchan_pool *pool; /* the workers to use; by default all of them */

    /* How many items go in one call. By default, batches grow until each takes a few milliseconds.
     * A worker's death counts as an attempt for every item in the batch that it was running, and
     * those items are then retried one at a time. It does not count against a batch that was sent
     * early and was waiting. So that one death does not fail a whole batch, the default is 1 if
     * there is an `on_error` and no `retries`. */
    size_t batch_size;

    /* How often to retry an item, so k retries make up to k + 1 attempts. `retry_delays_ms` has one
     * delay for each retry, or is NULL for no delays. After a death the delay is at least 100 ms.
     * `retry_check`, if set, can return false to forbid a retry. */
    size_t retries;
    const int *retry_delays_ms;
    bool (*retry_check)(const rchan_pmap_failure *failure, void *context);

    /* Called for an item that has failed for the last time. It may store a substitute in *result,
     * which the map then owns. If *result is left NULL, the item's result is nil. If it returns a
     * failure, the map ends. rchan_error_take_value gives the value of the item's failure. */
    rchan_status (*on_error)(const rchan_pmap_failure *failure, rchan_value **result,
                             void *context);

    /* Called with each result as it arrives. The result is borrowed. If it returns a failure, the
     * map ends. */
    rchan_status (*progress)(size_t index, const rchan_value *result, size_t done, size_t count,
                             void *context);
    void *context; /* passed to all three callbacks */

    /* If the map fails after it has begun, *partial gets a list of (index, result) tuples for the
     * items that were done. The caller releases it. */
    rchan_value **partial;

    /* A channel of further items, which follow those of the list. Whenever it has started all its
     * items, the map takes those that the channel has, up to 4,096. It ends when the channel has,
     * and fails if the channel does. The `count` that `progress` sees is that of the items so far.
     * With no `out` and no `partial`, the map keeps neither finished items nor their results. */
    rchan_channel *more;

    /* Calls the function once for each batch, which suits one that is slow to enter, such as an
     * interpreter's. Its arguments are (int limit_ms, the list of items). It runs the items in
     * order, and at least one. Unless `limit_ms` is 0, it should start no more after that long, and
     * the map then sends the rest again.
     *
     * Its result is (the list of failures, the list of results). The second has an entry for each
     * item that ran, which is ignored if the item failed. The first has a tuple (position in the
     * batch, message, the failure's value or nil) for each of those, in order. If the function
     * itself fails, every item of the batch does.
     *
     * `progress` then gets a list of the results of consecutive items, and the first one's index.
     */
    bool whole_batches;
} rchan_pmap_options;

/* Calls a function once for each item of `list`, with that item as its arguments, and waits for all
 * the calls. It stores the list of results in *out, unless `out` is NULL.
 *
 * If an item ends the map, the error message names the item, and the map first waits for the
 * batches that are running. A map that is cancelled does not wait for them. Gives RCHAN_FAILED or
 * RCHAN_DIED for such an item, with the value of its failure, RCHAN_NOT_FOUND if the function is
 * unknown, and RCHAN_TYPE if `list` is not a list. */
rchan_status rchan_pmap(rchan_value **out, const char *function, const rchan_value *list,
                        const rchan_pmap_options *options);
rchan_status rchan_pmap_sized(rchan_value **out, const char *function, const rchan_value *list,
                              const rchan_pmap_options *options, size_t options_size);
#define rchan_pmap(...) rchan_pmap_sized(__VA_ARGS__, sizeof(rchan_pmap_options))

#ifdef __cplusplus
}
#endif
#endif
