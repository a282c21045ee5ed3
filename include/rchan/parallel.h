/* Calls on many processes at once. Each waits for all its calls to end, and then reports every
 * failure, with its process. The status is that of the first: see rchan_remotecall_fetch.
 * In a call that is cancelled, they cancel theirs, and still wait for them. */
#ifndef RCHAN_PARALLEL_H
#define RCHAN_PARALLEL_H

#include <rchan/call.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rchan_everywhere_options {
    const int *ids; /* default every process, the master too */
    size_t count;

    /* Workers that join later run it as well, unless it fails now other than by a death. They start
     * no call from another process until it has succeeded, so it must not wait for one. Its
     * arguments are kept until shutdown. Master only, and not with `ids`. */
    bool replay;

    /* Hears of each failure whole, however many there are; rchan_error() may shorten them. */
    void (*on_error)(int id, rchan_status status, const char *error, void *context);
    void *context;
} rchan_everywhere_options;

/* rchan_everywhere(const char *function, ITEMS) calls it on every process. */
#define rchan_everywhere(...) rchan_everywhere_items(RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_everywhere_items(const char *function, const rchan_item *items, size_t count);

/* The same with options. `args` is packed, or NULL for none. */
rchan_status rchan_everywhere_with(const char *function, const rchan_value *args,
                                   const rchan_everywhere_options *options);
rchan_status rchan_everywhere_with_sized(const char *function, const rchan_value *args,
                                         const rchan_everywhere_options *options,
                                         size_t options_size);
#define rchan_everywhere_with(...) \
    rchan_everywhere_with_sized(__VA_ARGS__, sizeof(rchan_everywhere_options))

/* rchan_distributed_for(int64_t first, int64_t end, const char *body, ITEMS) splits the indices
 * from `first` up to `end` evenly among the workers, in order. Each worker with a share gets one
 * call of `body`, whose arguments are the first and the end of that share, and then up to
 * 14 ITEMS. */
#define rchan_distributed_for(first, end, ...) \
    rchan_distributed_items(RCHAN_NO_OUT_, NULL, first, end, RCHAN_ITEMS_(__VA_ARGS__))

/* rchan_distributed_reduce(one OUT, const char *reducer, int64_t first, int64_t end,
 * const char *body, ITEMS) also combines the results, from left to right. `reducer` is a registered
 * function of two arguments, and runs in this thread. RCHAN_INVALID if the range is empty. */
#define rchan_distributed_reduce(one_out, reducer, first, end, ...) \
    rchan_distributed_items(RCHAN_ONE_OUT_(one_out), reducer, first, end, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_distributed_items(rchan_out out, const char *reducer, int64_t first, int64_t end,
                                     const char *body, const rchan_item *items, size_t count);

#ifdef __cplusplus
}
#endif
#endif
