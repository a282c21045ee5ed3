/* Select, over channels of any owners. It only ever tries one take at a time, so it cannot get two
 * items, and in between it waits for all the channels at once without taking. */
#include "channels/channel.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/driver/cancel.h"

struct round {
    const struct reference **open; /* those that had no item but may get one */
    size_t open_count;
};

/* RCHAN_TIMEOUT if it is worth waiting for the round's open channels. */
static rchan_status try_each(struct round *round, rchan_channel *const *channels, size_t count,
                             size_t *which, rchan_value **out) {
    static _Thread_local unsigned seed;
    size_t start = rand_r(&seed); /* taking turns would fall in step with a second select */
    rchan_status failure = RCHAN_OK;
    struct saved_error first_failure;
    round->open_count = 0;
    for (size_t step = 0; step < count; step++) {
        size_t i = (start + step) % count;
        rchan_status status = rchan_take_within(channels[i], 0, out);
        if (!status) {
            *which = i;
            return RCHAN_OK;
        }
        if (status == RCHAN_TIMEOUT) {
            round->open[round->open_count++] = reference_of(channels[i]);
        } else if (status != RCHAN_CLOSED && !failure) {
            failure = status;
            error_save(&first_failure);
        }
    }
    if (failure)
        return rchan_fail_with(failure, "%s", first_failure.sentence);
    return round->open_count ? rchan_fail_with(RCHAN_TIMEOUT, "the wait timed out")
                             : rchan_fail_with(RCHAN_CLOSED, "every channel is closed");
}

rchan_status rchan_select(rchan_channel *const *channels, size_t count, int timeout_ms,
                          size_t *which, rchan_value **out) {
    if (!channels || !count || !out)
        return rchan_fail_with(RCHAN_INVALID,
                               "rchan_select needs one or more channels, and an out");
    for (size_t i = 0; i < count; i++)
        if (channel_check(channels[i]))
            return RCHAN_INVALID;
    if (timeout_ms && cancel_check())
        return RCHAN_CANCELLED;
    struct round round = {calloc(count, sizeof(struct reference *)), 0};
    if (!round.open)
        return fail_memory();
    struct saved_error saved;
    error_save(&saved);
    int64_t deadline = deadline_after(timeout_ms);
    size_t chosen = 0;
    rchan_status status = RCHAN_OK;
    do
        status = try_each(&round, channels, count, &chosen, out);
    while (status == RCHAN_TIMEOUT && deadline_remaining_ms(deadline) &&
           !(status = await_any(round.open, round.open_count, deadline_remaining_ms(deadline))));
    free(round.open);
    if (!status && which)
        *which = chosen;
    return error_restore(&saved, status);
}
