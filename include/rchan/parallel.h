/* Calls on many processes at once. Each call here waits until all its remote calls have ended. If
 * any of them failed, it gives the status of the first that did, as rchan_remotecall_fetch would,
 * and the error message lists every failure with its process.
 *
 * If the calling function is cancelled, these calls cancel their remote calls, and still wait for
 * them to end. */
#ifndef RCHAN_PARALLEL_H
#define RCHAN_PARALLEL_H

#include <rchan/call.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Options for rchan_everywhere_with. */
typedef struct rchan_everywhere_options {
    const int *ids; /* where to call; by default the master and every worker */
    size_t count;

    /* Also run the call on each worker that joins later. A new worker starts no call from another
     * process until the replayed call has succeeded, so the function must not wait for such a call.
     * The call is not replayed if it fails now for any reason other than a death. Its arguments are
     * kept until shutdown. Only the master may set this, and not together with `ids`. */
    bool replay;

    /* Called in the calling thread for each failure, with its full message, which is borrowed. The
     * combined message of rchan_error() may be shortened. In the callback, rchan_error_take_value
     * gives the value of that failure. After the call, it gives that of the first. */
    void (*on_error)(int id, rchan_status status, const char *error, void *context);
    void *context;
} rchan_everywhere_options;

/* rchan_everywhere(const char *function, ITEMS) calls a function on the master and on every worker,
 * and discards the results. */
#define rchan_everywhere(...) rchan_everywhere_items(RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_everywhere_items(const char *function, const rchan_item *items, size_t count);

/* Works as rchan_everywhere does, with options. `args` is the arguments packed as one value, or
 * NULL for none. */
rchan_status rchan_everywhere_with(const char *function, const rchan_value *args,
                                   const rchan_everywhere_options *options);
rchan_status rchan_everywhere_with_sized(const char *function, const rchan_value *args,
                                         const rchan_everywhere_options *options,
                                         size_t options_size);
#define rchan_everywhere_with(...) \
    rchan_everywhere_with_sized(__VA_ARGS__, sizeof(rchan_everywhere_options))

/* rchan_distributed_for(int64_t first, int64_t end, const char *body, ITEMS) is a parallel loop
 * over the indices from `first` up to but not including `end`. It divides them evenly and in order
 * among the workers. Each worker that has a share gets one call of the function `body`. The
 * arguments of that call are the first index of the share, the end of the share, and then the
 * ITEMS, of which there can be 14. */
#define rchan_distributed_for(first, end, ...) \
    rchan_distributed_items(RCHAN_NO_OUT_, NULL, first, end, RCHAN_ITEMS_(__VA_ARGS__))

/* rchan_distributed_reduce(one OUT, const char *reducer, int64_t first, int64_t end, const char
 * *body, ITEMS) runs the same loop, and combines the results of the calls from left to right.
 * `reducer` is a registered function of two arguments, and runs in the calling thread. Gives
 * RCHAN_INVALID if the range is empty, and RCHAN_TYPE if the final result does not match the
 * out. */
#define rchan_distributed_reduce(one_out, reducer, first, end, ...) \
    rchan_distributed_items(RCHAN_ONE_OUT_(one_out), reducer, first, end, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_distributed_items(rchan_out out, const char *reducer, int64_t first, int64_t end,
                                     const char *body, const rchan_item *items, size_t count);

#ifdef __cplusplus
}
#endif
#endif
