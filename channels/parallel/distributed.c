/* A parallel for, and its reduction. */
#include "runtime/base/error.h"
#include "runtime/calls/calls.h"
#include "runtime/calls/fan_out.h"
#include "runtime/calls/callee.h"
#include "runtime/values/pattern.h"

#include <rchan/process.h>

/* The first workers get one more each of what does not divide. */
static rchan_status call_shares(struct fan **out, int64_t first, int64_t end, const char *body,
                                rchan_item *items, size_t count) {
    int ids[MAX_WORKERS];
    uint64_t workers = rchan_workers(ids, MAX_WORKERS);
    uint64_t length = end > first ? (uint64_t)end - (uint64_t)first : 0;
    rchan_status status = fan_new(out, workers);
    for (uint64_t i = 0, start = first; !status && i < workers && i < length; i++) {
        RCHAN_AUTO rchan_value *args = NULL;
        items[0] = RCHAN_ITEM((int64_t)start);
        start += length / workers + (i < length % workers);
        items[1] = RCHAN_ITEM((int64_t)start);
        if (!(status = rchan_pack_items(&args, items, count)))
            fan_out_call(*out, ids[i], body, args);
    }
    return status;
}

static rchan_status reduce(rchan_out out, const char *reducer, const struct fan *fan) {
    RCHAN_AUTO rchan_value *total = handle_share(fan->branches[0].result);
    rchan_status status = RCHAN_OK;
    for (size_t i = 1; !status && i < fan->count; i++) {
        RCHAN_AUTO rchan_value *left = total;
        RCHAN_AUTO rchan_value *pair = NULL;
        total = NULL;
        if (!(status = rchan_pack(&pair, left, fan->branches[i].result)))
            status = function_run(reducer, pair, &total);
    }
    return status ? status : call_unpack(out, reducer, total);
}

rchan_status rchan_distributed_items(rchan_out out, const char *reducer, int64_t first, int64_t end,
                                     const char *body, const rchan_item *items, size_t count) {
    if (!body || (count && !items) || (out.tag && !reducer))
        return fail_null(!body             ? "the body's name"
                         : count && !items ? "the array of items"
                                           : "the reducer's name");
    if (count > RCHAN_MAX_ITEMS - 2)
        return rchan_fail_with(RCHAN_LIMIT, "a body takes at most %d items after its range",
                               RCHAN_MAX_ITEMS - 2);
    if (reducer && end <= first)
        return rchan_fail_with(RCHAN_INVALID, "the range is empty, so there is nothing to reduce");
    rchan_item all[RCHAN_MAX_ITEMS];
    for (size_t i = 0; i < count; i++)
        all[i + 2] = items[i];
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO struct fan *fan = NULL;
    rchan_status status = pattern_of_outs(&(struct pattern){0}, &out, 1);
    if (status || (reducer && (status = functions_check(reducer))) ||
        (status = call_shares(&fan, first, end, body, all, count + 2)) ||
        (status = fan_finish(fan, body, reducer)))
        return status;
    return error_restore(&saved, reducer ? reduce(out, reducer, fan) : RCHAN_OK);
}
