#include "runtime/calls/calls.h"

#include "runtime/base/error.h"
#include "runtime/core/credit.h"
#include "runtime/driver/request.h"
#include "runtime/calls/callee.h"
#include "runtime/calls/pacing.h"
#include "runtime/driver/driver.h"
#include "runtime/values/future_proxy.h"
#include "runtime/values/pattern.h"

#include <rchan/channel.h>
#include <rchan/object.h>

rchan_status call_pack(rchan_value **out, const char *function, const rchan_item *items,
                       size_t count) {
    return function ? rchan_pack_items(out, items, count) : fail_null("the function's name");
}

static rchan_status wrap_future(rchan_future **out, struct reference *reference) {
    rchan_future *future = future_proxy_new((struct future_state){.reference = reference});
    if (!future)
        return fail_memory();
    *out = future;
    return RCHAN_OK;
}

static rchan_status check_limits(const struct peer *callee, const struct message *call) {
    if (!message_fits(call))
        return rchan_fail_with(RCHAN_LIMIT, MESSAGE_TOO_LARGE);
    if (callee->spent.calls < MAX_QUEUED_CALLS || function_is_builtin(call->text))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_LIMIT,
                           "process %d has the limit of a million calls from process %d queued; "
                           "wait for some, or use rchan_pmap",
                           callee->id, process.core.id);
}

rchan_status call_send(rchan_future **future, int id, const char *function, rchan_value *args) {
    struct peer *callee = peer_get(&process.core, id);
    MESSAGE_AUTO struct message *call =
        message_new(&(struct message){MESSAGE_CALL, .code = future ? CALL_FUTURE : CALL_DETACHED,
                                      .text = function, .value = args, .to = id});
    if (!callee || !call)
        return fail_memory();
    if (check_limits(callee, call))
        return RCHAN_LIMIT;
    struct reference *reference =
        future ? reference_first(&process.core, RCHAN_KIND_FUTURE, id) : NULL;
    if (future && (!reference || wrap_future(future, reference)))
        return fail_memory();
    if (reference)
        call->object = reference->id;
    credit_spend(callee, call);
    core_send(&process.core, call);
    call = NULL;
    return RCHAN_OK;
}

static rchan_status start_call(rchan_future **future, int id, const char *function,
                               const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_value *args = NULL;
    rchan_status status = call_pack(&args, function, items, count);
    if (status || (status = future ? process_lock_for(id) : pacing_lock_for(id)))
        return status;
    status = call_send(future, id, function, args);
    core_unlock(&process.core);
    return status;
}

rchan_status rchan_remote_do_items(int id, const char *function, const rchan_item *items,
                                   size_t count) {
    return start_call(NULL, id, function, items, count);
}

rchan_status rchan_remotecall_items(rchan_future **out, int id, const char *function,
                                    const rchan_item *items, size_t count) {
    return out ? start_call(out, id, function, items, count) : fail_null("out");
}

rchan_status rchan_remotecall_wait_items(rchan_future **out, int id, const char *function,
                                         const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_future *future = NULL;
    rchan_status status = start_call(&future, id, function, items, count);
    return status ? status : call_await(out, future);
}

rchan_status call_await(rchan_future **out, rchan_future *call) {
    rchan_status status = rchan_wait(call, RCHAN_FOREVER);
    if (!status && out)
        *out = handle_share(call);
    return status;
}

rchan_status call_unpack(rchan_out out, const char *function, const rchan_value *result) {
    rchan_status status = rchan_unpack_outs(result, &out, 1);
    if (status)
        rchan_fail("the result of %s does not fit: %s", function, rchan_error());
    return status;
}

/* Calls a method of `object`, or without one a function on process `id`. */
static rchan_status call_and_wait(rchan_out out, int id, const struct reference *object,
                                  const char *function, const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_value *args = NULL;
    MESSAGE_AUTO struct message *reply = NULL;
    rchan_status status = pattern_of_outs(&(struct pattern){0}, &out, 1);
    if (status || (status = call_pack(&args, function, items, count)))
        return status;
    struct message call = {MESSAGE_CALL, .code = object ? CALL_METHOD : CALL_REPLY,
                           .text = function, .value = args};
    status = object ? proxy_request(object, call, RCHAN_FOREVER, GIVE_UP, &reply)
                    : request_to_process(id, call, RCHAN_FOREVER, &reply);
    return status ? status : call_unpack(out, function, reply->value);
}

rchan_status rchan_remotecall_fetch_items(rchan_out out, int id, const char *function,
                                          const rchan_item *items, size_t count) {
    return call_and_wait(out, id, NULL, function, items, count);
}

rchan_status rchan_object_call_items(rchan_out out, rchan_object *object, const char *method,
                                     const rchan_item *items, size_t count) {
    if (handle_type(object) != RCHAN_KIND_OBJECT)
        return rchan_fail_with(RCHAN_INVALID, "rchan_object_call needs an object");
    return call_and_wait(out, 0, (struct reference *)object, method, items, count);
}

rchan_status rchan_future_new(rchan_future **out, int owner) {
    struct reference *reference = NULL;
    if (!out)
        return fail_null("out");
    rchan_status status =
        ask_to_create(&reference, RCHAN_KIND_FUTURE, owner, (struct message){.text = "future"});
    return status ? status : wrap_future(out, reference);
}
