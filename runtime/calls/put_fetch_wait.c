/* The public calls that take either a channel or a future: rchan_put, rchan_fetch, rchan_wait and
 * rchan_isready. Each is one request to the object's owner, where channels/queue.c or core/future.c
 * answers it. The calls that take only a channel, such as rchan_take, are in channels/channel.c.
 *
 * The few calls that take any kind of proxy are at the end. */
#include "runtime/calls/calls.h"

#include "runtime/driver/driver.h"

enum { LONGEST_LABEL = 200 };

static bool is_future(const void *handle) { return handle_type(handle) == HANDLE_FUTURE_PROXY; }

rchan_status proxy_read(struct future_state *out, const void *handle) {
    if (is_future(handle))
        *out = future_proxy_read((rchan_future *)handle);
    else if (is_reference(handle))
        *out = (struct future_state){.reference = retained(handle)};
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

static bool try_own_put(const struct reference *target, int timeout_ms, const rchan_value *value) {
    struct core *core = NULL;
    struct object *object = proxy_lock_own(&core, target, timeout_ms);
    if (!object)
        return false;
    bool is_stored = object->kind->try_put && object->kind->try_put(core, object, value);
    core_send_and_unlock(core);
    return is_stored;
}

rchan_status rchan_put_items(void *target, int timeout_ms, const rchan_item *items, size_t count) {
    STATE_AUTO struct future_state state = {0};
    RCHAN_AUTO rchan_value *value = NULL;
    TRY(read_channel_or_future(&state, target));
    if (!state.reference)
        return rchan_fail_with(RCHAN_INVALID, FUTURE_WRITTEN);
    TRY(rchan_pack_items(&value, items, count));
    TRY(flush_own_puts_to(state.reference, &timeout_ms));
    if (try_own_put(state.reference, timeout_ms, value))
        return RCHAN_OK;
    struct message put = {.code = OPERATION_PUT, .value = value};
    return proxy_request(state.reference, put, timeout_ms, TIMEOUT_BY_OWNER, NULL);
}

/* Waits for the target to have a value, and leaves the outcome in `state`. A fetched future keeps
 * its outcome, so that later fetches need no message and its owner can free it. */
static rchan_status await_outcome(struct future_state *state, void *target, int operation,
                                  int timeout_ms) {
    MESSAGE_AUTO struct message *reply = NULL;
    TRY(read_channel_or_future(state, target));
    if (state->reference) {
        TRY(proxy_request(state->reference, (struct message){.code = operation}, timeout_ms,
                          TIMEOUT_BY_CALLER, &reply));
        state->status = reply->outcome.status;
        state->value = retained(reply->value);
        state->error = retained(reply->text);
    }
    if (reply && operation == OPERATION_FETCH && is_future(target) &&
        (state->status ? state->error != NULL : state->value != NULL))
        future_proxy_resolve(target,
                             (struct future_state){NULL, state->status, retained(state->value),
                                                   retained(state->error)});
    if (error_set(state->status, state->error))
        error_set_value(state->value);
    return state->status;
}

rchan_status rchan_fetch_outs(void *target, int timeout_ms, const rchan_out *outs, size_t count) {
    STATE_AUTO struct future_state state = {0};
    TRY(pattern_of_outs(&(struct pattern){0}, outs, count));
    TRY(await_outcome(&state, target, OPERATION_FETCH, timeout_ms));
    return rchan_unpack_outs(state.value, outs, count);
}

rchan_status rchan_wait(void *target, int timeout_ms) {
    STATE_AUTO struct future_state state = {0};
    return await_outcome(&state, target, OPERATION_WAIT, timeout_ms);
}

rchan_status rchan_isready(void *target, bool *out) {
    STATE_AUTO struct future_state state = {0};
    MESSAGE_AUTO struct message *reply = NULL;
    TRY(out ? read_channel_or_future(&state, target) : fail_null("out"));
    if (state.reference)
        TRY(proxy_request(state.reference, (struct message){.code = OPERATION_ISREADY},
                          RCHAN_FOREVER, NEVER_WAITS, &reply));
    *out = !reply || reply->readiness.is_ready;
    return RCHAN_OK;
}

rchan_status rchan_cancel(rchan_future *call) {
    STATE_AUTO struct future_state state = {0};
    if (!is_future(call))
        return rchan_fail_with(RCHAN_INVALID, "the call to cancel is not a future");
    TRY(proxy_read(&state, call));
    if (!state.reference)
        return RCHAN_OK;
    return proxy_request(state.reference, (struct message){.code = OPERATION_CANCEL}, RCHAN_FOREVER,
                         NEVER_WAITS, NULL);
}

int rchan_owner(const void *handle) {
    STATE_AUTO struct future_state state = {0};
    if (is_future(handle) || is_reference(handle))
        proxy_read(&state, handle);
    return state.reference ? state.reference->id.owner : 0;
}

rchan_status rchan_set_label(const void *handle, const char *label) {
    STATE_AUTO struct future_state state = {0};
    struct core *core = NULL;
    TRY(label ? proxy_read(&state, handle) : fail_null("the label"));
    if (!state.reference)
        return RCHAN_OK;
    /* A long label is cut between two UTF-8 characters. */
    char cut[LONGEST_LABEL + 1];
    size_t size = strnlen(label, LONGEST_LABEL);
    while (size && (label[size] & 0xc0) == 0x80)
        size--;
    snprintf(cut, size + 1, "%s", label);
    struct message set = {.code = OPERATION_LABEL, .text = cut};
    TRY(driver_lock_running(&core));
    core_queue_copy(core, state.reference->id.owner, message_to_owner(set, state.reference));
    core_send_and_unlock(core);
    return RCHAN_OK;
}
