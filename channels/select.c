/* rchan_select, over channels that may have different owners.
 *
 * It repeats two steps. First it tries a take on each channel in turn, with a timeout of 0. Only
 * one take is ever pending, so it cannot get two items. If no channel has an item, it then waits
 * for all of them at once, with requests that take nothing. */
#include "channels/channel.h"

/* The channels that had no item, but may get one. */
struct open_channels {
    const void **at;
    size_t count;
};

/* Tries each channel once. Gives RCHAN_TIMEOUT if it is worth waiting for the open channels. A
 * channel's failure is reported only if no other channel has an item. */
static rchan_status try_each(struct open_channels *open, rchan_channel *const *channels,
                             size_t count, size_t *which, rchan_value **out) {
    /* The start is random for fairness. If it simply advanced by one, a thread that alternates
     * between two selects could give each the same start every time. */
    static _Thread_local unsigned seed;
    size_t start = rand_r(&seed);
    rchan_status failure = RCHAN_OK;
    struct saved_error first_failure;
    open->count = 0;
    for (size_t step = 0; step < count; step++) {
        size_t i = (start + step) % count;
        rchan_status status = rchan_take_within(channels[i], 0, out);
        if (!status) {
            if (which)
                *which = i;
            return RCHAN_OK;
        }
        if (status == RCHAN_TIMEOUT) {
            open->at[open->count++] = channels[i];
        } else if (status != RCHAN_CLOSED && !failure) {
            failure = status;
            error_save(&first_failure);
        }
    }
    if (failure)
        return rchan_fail_with(failure, "%s", first_failure.message);
    return open->count ? rchan_fail_with(RCHAN_TIMEOUT, "the wait timed out")
                       : rchan_fail_with(RCHAN_CLOSED, "every channel is closed");
}

/* Waits until any of the channels answers OPERATION_WAIT, with success or failure, and then cancels
 * the other waits. */
static rchan_status wait_for_any(const struct open_channels *open, int timeout_ms) {
    RCHAN_AUTO struct waiter *waiter = NULL;
    RCHAN_AUTO struct pending_request *waits = NULL;
    struct pending_request *answered = NULL;
    TRY(waiter_new(&waiter));
    TRY(rchan_handle_new((void **)&waits, open->count * sizeof *waits, NULL));
    for (size_t i = 0; i < open->count; i++) {
        struct object_id id = proxy_id(open->at[i]);
        waiter_send(waiter, &waits[i],
                    (struct message){MESSAGE_OPERATE, .code = OPERATION_WAIT, .object = id,
                                     .to = id.owner});
    }
    waiter_next(waiter, &answered, NULL, timeout_ms, true); /* A select goes on during shutdown. */
    struct core *core = owner_lock();
    for (size_t i = 0; i < open->count; i++) {
        request_abandon(core, &waits[i].request);
        request_clear(&waits[i].request);
    }
    owner_send_and_unlock(core);
    if (answered)
        return RCHAN_OK;
    TRY(cancel_check());
    return rchan_fail_with(RCHAN_TIMEOUT, "the wait timed out");
}

rchan_status rchan_select(rchan_channel *const *channels, size_t count, int timeout_ms,
                          size_t *which, rchan_value **out) {
    if (!channels || !count || !out)
        return rchan_fail_with(RCHAN_INVALID,
                               "rchan_select needs one or more channels, and an out");
    for (size_t i = 0; i < count; i++)
        TRY(channel_check(channels[i]));
    if (timeout_ms)
        TRY(cancel_check());
    RCHAN_AUTO void *memory = NULL;
    TRY(rchan_handle_new(&memory, count * sizeof(void *), NULL));
    struct open_channels open = {memory};
    struct saved_error saved;
    error_save(&saved);
    int64_t deadline = deadline_after(timeout_ms);
    for (;;) {
        rchan_status status = try_each(&open, channels, count, which, out);
        if (status != RCHAN_TIMEOUT || !deadline_remaining_ms(deadline))
            return error_restore(&saved, status);
        TRY(wait_for_any(&open, deadline_remaining_ms(deadline)));
    }
}
