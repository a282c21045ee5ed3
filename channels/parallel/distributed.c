/* rchan_distributed_for and rchan_distributed_reduce: one call on each worker, for its share of a
 * range of indices. */
#include "channels/parallel/list_builder.h"
#include "channels/support.h"

#include <rchan/parallel.h>
#include <rchan/process.h>

#include <sys/param.h>

/* Packs the arguments of each worker's call: the start of its share, the end of its share, and the
 * user's items. If the range does not divide evenly, the first workers get one more index each. */
static rchan_status pack_shares(struct list_builder *args, int64_t first, uint64_t length,
                                const rchan_item *items, size_t count) {
    rchan_item all[RCHAN_MAX_ITEMS];
    for (size_t i = 0; i < count; i++)
        all[i + 2] = items[i];
    uint64_t start = first;
    for (size_t i = 0; i < args->count; i++) {
        all[0] = RCHAN_ITEM((int64_t)start);
        start += length / args->count + (i < length % args->count);
        all[1] = RCHAN_ITEM((int64_t)start);
        TRY(rchan_pack_items(&args->at[i], all, count + 2));
    }
    return RCHAN_OK;
}

/* Combines the results from left to right. There is at least one. */
static rchan_status reduce(rchan_out out, const char *reducer, const struct list_builder *results) {
    RCHAN_AUTO rchan_value *total = retained(results->at[0]);
    for (size_t i = 1; i < results->count; i++) {
        RCHAN_AUTO rchan_value *pair = NULL;
        TRY(rchan_pack(&pair, total, results->at[i]));
        rchan_release(total);
        total = NULL;
        TRY(function_run(reducer, pair, &total));
    }
    return call_unpack(out, reducer, total);
}

rchan_status rchan_distributed_items(rchan_out out, const char *reducer, int64_t first, int64_t end,
                                     const char *body, const rchan_item *items, size_t count) {
    if (!body)
        return fail_null("the body's name");
    if (count && !items)
        return fail_null("the array of items");
    if (out.tag && !reducer)
        return fail_null("the reducer's name");
    if (count > RCHAN_MAX_ITEMS - 2)
        return rchan_fail_with(RCHAN_LIMIT, "a body takes at most %d items after its range",
                               RCHAN_MAX_ITEMS - 2);
    if (reducer && end <= first)
        return rchan_fail_with(RCHAN_INVALID, "the range is empty, so there is nothing to reduce");
    TRY(pattern_of_outs(&(struct pattern){0}, &out, 1)); /* only to check the out */
    if (reducer)
        TRY(function_check(reducer));

    struct saved_error saved;
    error_save(&saved);
    int ids[MAX_WORKERS];
    uint64_t workers = rchan_workers(ids, MAX_WORKERS);
    uint64_t length = end > first ? (uint64_t)end - (uint64_t)first : 0;
    size_t calls = MIN(workers, length);
    RCHAN_AUTO struct list_builder *args = NULL;
    RCHAN_AUTO struct list_builder *results = NULL;
    TRY(list_builder_new(&args, calls));
    TRY(list_builder_new(&results, calls));
    TRY(pack_shares(args, first, length, items, count));
    TRY(call_all(reducer ? results->at : NULL, ids, args->at, calls, body, body));
    return error_restore(&saved, reducer ? reduce(out, reducer, results) : RCHAN_OK);
}
