/* The calls that take either a channel or a future. */
#include "runtime/calls/put_fetch_wait.h"

#include "runtime/base/error.h"
#include "runtime/core/future.h"
#include "runtime/core/objects.h"
#include "runtime/driver/request.h"
#include "runtime/driver/driver.h"
#include "runtime/values/pattern.h"

#include <rchan/channel.h>
#include <rchan/object.h>

static bool is_future(const void *handle) { return handle_type(handle) == HANDLE_FUTURE_PROXY; }

rchan_status proxy_read(struct future_state *out, const void *handle) {
    if (is_future(handle))
        *out = future_proxy_read((rchan_future *)handle);
    else if (is_reference(handle))
        *out = (struct future_state){.reference = handle_share(handle)};
    else
        return rchan_fail_with(RCHAN_INVALID, "the handle is %s",
                               handle ? "not a channel, future or object" : "NULL");
    return RCHAN_OK;
}

static rchan_status read_channel_or_future(struct future_state *out, const void *handle) {
    if (!is_future(handle) && handle_type(handle) != RCHAN_KIND_CHANNEL)
        return rchan_fail_with(RCHAN_INVALID, "the target is %s",
                               handle ? "neither a channel nor a future" : "NULL");
    return proxy_read(out, handle);
}

int rchan_owner(const void *handle) {
    STATE_AUTO struct future_state state = {0};
    if (is_future(handle) || is_reference(handle))
        proxy_read(&state, handle);
    return state.reference ? state.reference->id.owner : 0;
}

rchan_status rchan_put_items(void *target, int timeout_ms, const rchan_item *items, size_t count) {
    STATE_AUTO struct future_state state = {0};
    RCHAN_AUTO rchan_value *value = NULL;
    rchan_status status = read_channel_or_future(&state, target);
    if (status)
        return status;
    if (!state.reference)
        return rchan_fail_with(RCHAN_INVALID, FUTURE_WRITTEN);
    if ((status = rchan_pack_items(&value, items, count)))
        return status;
    return proxy_request(state.reference, (struct message){.code = OPERATION_PUT, .value = value},
                     timeout_ms, TIMEOUT_BY_OWNER, NULL);
}

/* Leaves the outcome in `state`, unless the owner could not be asked. */
static rchan_status read_outcome(struct future_state *state, void *target, int operation,
                                 int timeout_ms) {
    MESSAGE_AUTO struct message *reply = NULL;
    rchan_status status = read_channel_or_future(state, target);
    if (status || !state->reference)
        return status;
    if ((status = proxy_request(state->reference, (struct message){.code = operation}, timeout_ms,
                            GIVE_UP, &reply)))
        return status;
    state->status = reply->numbers[0];
    state->value = handle_share(reply->value);
    state->error = handle_share(reply->text);
    if (operation == OPERATION_FETCH && is_future(target) && (state->value || state->error))
        future_proxy_resolve(target,
                            (struct future_state){NULL, state->status, handle_share(state->value),
                                                  handle_share(state->error)});
    return RCHAN_OK;
}

rchan_status rchan_fetch_outs(void *target, int timeout_ms, const rchan_out *outs, size_t count) {
    STATE_AUTO struct future_state state = {0};
    rchan_status status = pattern_of_outs(&(struct pattern){0}, outs, count);
    if (status || (status = read_outcome(&state, target, OPERATION_FETCH, timeout_ms)))
        return status;
    return state.status ? process_report(state.status, state.error)
                        : rchan_unpack_outs(state.value, outs, count);
}

rchan_status rchan_wait(void *target, int timeout_ms) {
    STATE_AUTO struct future_state state = {0};
    rchan_status status = read_outcome(&state, target, OPERATION_WAIT, timeout_ms);
    return status ? status : process_report(state.status, state.error);
}

rchan_status rchan_isready(void *target, bool *out) {
    STATE_AUTO struct future_state state = {0};
    MESSAGE_AUTO struct message *reply = NULL;
    rchan_status status = out ? read_channel_or_future(&state, target) : fail_null("out");
    if (!status && state.reference)
        status = proxy_request(state.reference, (struct message){.code = OPERATION_ISREADY},
                           RCHAN_FOREVER, NEVER_WAITS, &reply);
    if (!status)
        *out = !reply || reply->numbers[0];
    return status;
}
