/* Calls on several processes that are waited for together, with every failure reported. */
#include "runtime/calls/calls.h"

#include <stdio.h>

static void fan_out_destroy(void *handle) {
    struct fan_out *calls = handle;
    for (struct branch *branch = calls->branches; branch < calls->branches + calls->count;
         branch++) {
        rchan_release(branch->call);
        rchan_release(branch->error);
        rchan_release(branch->error_value);
        rchan_release(branch->result);
    }
}

rchan_status fan_out_new(struct fan_out **out, size_t capacity) {
    return rchan_handle_new((void **)out, sizeof **out + capacity * sizeof(struct branch),
                            fan_out_destroy);
}

static void set_outcome(struct branch *branch, rchan_status status) {
    branch->status = status;
    branch->error = status ? text_copy(rchan_error()) : NULL;
    branch->error_value = status ? rchan_error_take_value() : NULL;
}

void fan_out_call(struct fan_out *calls, int id, const char *function, const rchan_value *args) {
    struct branch *branch = &calls->branches[calls->count++];
    branch->id = id;
    set_outcome(branch, rchan_remotecall(&branch->call, id, function, args));
}

/* Makes one error of all the failures. Each failure gets an equal share of the message, and keeps
 * its start, where it names its function and its process. */
static rchan_status fail_with_all(const struct fan_out *calls, const char *function,
                                  size_t failures) {
    char list[ERROR_CAPACITY] = "";
    size_t length = 0;
    rchan_status first = RCHAN_OK;
    int share = (int)((ERROR_CAPACITY - 256) / failures);
    for (const struct branch *branch = calls->branches; branch < calls->branches + calls->count;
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
                           calls->count, list);
}

/* The waits must not be cut short by the very cancellation that is being passed on. */
static void cancel_and_await(const struct fan_out *calls) {
    rchan_set_cancellable(false);
    for (size_t i = 0; i < calls->count; i++)
        rchan_cancel(calls->branches[i].call);
    for (size_t i = 0; i < calls->count; i++)
        rchan_wait(calls->branches[i].call, RCHAN_FOREVER);
    rchan_set_cancellable(true);
}

rchan_status fan_out_finish(struct fan_out *calls, const char *function, bool fetch) {
    size_t failures = 0;
    for (struct branch *branch = calls->branches; branch < calls->branches + calls->count;
         branch++) {
        if (branch->call)
            set_outcome(branch, fetch ? rchan_fetch(branch->call, &branch->result)
                                      : rchan_wait(branch->call, RCHAN_FOREVER));
        failures += branch->status != RCHAN_OK;
    }
    if (failures && rchan_cancelled()) {
        cancel_and_await(calls);
        return cancel_check();
    }
    if (!failures)
        return RCHAN_OK;
    rchan_status status = fail_with_all(calls, function, failures);
    const struct branch *first = calls->branches;
    while (!first->status)
        first++;
    error_set_value(first->error_value);
    return status;
}
