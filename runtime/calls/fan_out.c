#include "runtime/calls/fan_out.h"

#include "runtime/base/error.h"
#include "runtime/base/handle.h"
#include "runtime/driver/cancel.h"

#include <rchan/channel.h>

#include <stdio.h>
#include <string.h>

static void fan_out_destroy(void *handle) {
    struct fan *fan = handle;
    for (struct branch *branch = fan->branches; branch < fan->branches + fan->count; branch++) {
        rchan_release(branch->call);
        rchan_release(branch->error);
        rchan_release(branch->result);
    }
}

rchan_status fan_new(struct fan **out, size_t capacity) {
    return rchan_handle_new((void **)out, sizeof **out + capacity * sizeof(struct branch),
                            fan_out_destroy);
}

static void note(struct branch *branch, rchan_status status) {
    branch->status = status;
    branch->error = status ? text_copy(rchan_error()) : NULL;
}

void fan_out_call(struct fan *fan, int id, const char *function, const rchan_value *args) {
    struct branch *branch = &fan->branches[fan->count++];
    branch->id = id;
    note(branch, rchan_remotecall(&branch->call, id, function, args));
}

/* Each error names its process near its start, and gets an equal share of the sentence. */
static rchan_status report(const struct fan *fan, const char *function, size_t failures) {
    char list[ERROR_CAPACITY] = "";
    size_t length = 0;
    rchan_status first = RCHAN_OK;
    int share = (int)((ERROR_CAPACITY - 256) / failures);
    for (const struct branch *branch = fan->branches; branch < fan->branches + fan->count;
         branch++) {
        if (!branch->status || length >= sizeof list)
            continue;
        if (failures == 1)
            return rchan_fail_with(branch->status, "%s",
                                   branch->error ? branch->error : "out of memory");
        length +=
            snprintf(list + length, sizeof list - length, "%s[%d] %.*s", first ? "; " : "",
                     branch->id, share > 12 ? share - 12 : 0, branch->error ? branch->error : "");
        first = first ? first : branch->status;
    }
    return rchan_fail_with(first, "%s failed on %zu of %zu processes: %s", function, failures,
                           fan->count, list);
}

static void cancel_and_await(const struct fan *fan) {
    rchan_set_cancellable(false);
    for (size_t i = 0; i < fan->count; i++)
        rchan_cancel(fan->branches[i].call);
    for (size_t i = 0; i < fan->count; i++)
        rchan_wait(fan->branches[i].call, RCHAN_FOREVER);
    rchan_set_cancellable(true);
}

rchan_status fan_finish(struct fan *fan, const char *function, bool fetch) {
    size_t failures = 0;
    for (struct branch *branch = fan->branches; branch < fan->branches + fan->count; branch++) {
        if (branch->call)
            note(branch, fetch ? rchan_fetch(branch->call, &branch->result)
                               : rchan_wait(branch->call, RCHAN_FOREVER));
        failures += branch->status != RCHAN_OK;
    }
    if (failures && rchan_cancelled()) {
        cancel_and_await(fan);
        return cancel_check();
    }
    return failures ? report(fan, function, failures) : RCHAN_OK;
}
