/* The caller's side of a remote call: rchan_remotecall and its relatives. callee.c runs the call.
 *
 * A call that waits for its result is an ordinary request. The other calls are only queued and
 * sent, and spend credit (core/credit.h). A detached call, from rchan_remote_do, first waits for
 * credit if the callee is too far behind. */
#include "runtime/calls/calls.h"

#include "runtime/core/credit.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/driver.h"

#include <utlist.h>

/* Flow control. Threads wait for credit in one queue, so that the calls which a process forwards
 * keep their order.
 *
 * A call that blocks usually lets the next call start on another thread. But if a call waits for
 * credit, the next is likely to do so too, and so on until the whole backlog has a thread each. So
 * only the first MAX_YIELDING calls that wait here let another start. Later ones stall: they keep
 * their place in the thread pool. That stops this process from returning credit, which in turn
 * slows its own callers. */

enum { MAX_YIELDING = 16, PROBE_AGAIN_MS = 100 };

struct credit_waiter {
    struct credit_waiter *prev, *next;
    int callee;
};

/* The core's lock guards these. */
static struct credit_waiter *credit_waiters;
static int yielding_calls;

/* `own` is this thread's place in the queue, or NULL if it has none yet. */
static bool must_wait(struct core *core, int id, const struct credit_waiter *own) {
    const struct peer *callee = peer_find(core, id);
    const struct credit_waiter *first = NULL;
    DL_SEARCH_SCALAR(credit_waiters, first, callee, id);
    return !core->halted && callee->state != PEER_GONE &&
           (callee->spent.bytes >= CREDIT_WINDOW_BYTES || first != own);
}

/* A stalled call probes for a deadlock. It probes again and again, because the credit that a probe
 * wins may be spent by the threads ahead of it in the queue. */
static void wait_for_turn(struct core *core, const struct credit_waiter *own, bool stalls) {
    for (int64_t next_probe = 0; must_wait(core, own->callee, own);) {
        if (stalls && !deadline_remaining_ms(next_probe)) {
            next_probe = deadline_after(PROBE_AGAIN_MS);
            credit_probe(core, peer_find(core, own->callee));
            core_send(core);
        } else if (driver_await_change(stalls ? next_probe : DEADLINE_NEVER, true)) {
            next_probe = 0;
        } else if (rchan_cancelled()) {
            return;
        }
    }
}

/* Like driver_lock_for, but returns only once this process may send that one a detached call. */
static rchan_status lock_with_credit(struct core **locked, int id) {
    TRY(driver_lock_for(locked, id));
    struct core *core = *locked;
    if (!must_wait(core, id, NULL))
        return RCHAN_OK;
    struct credit_waiter own = {.callee = id};
    bool is_in_call = threadpool_is_own(driver_pool(CALL_POOL));
    bool stalls = is_in_call && yielding_calls == MAX_YIELDING;
    peer_find(core, id)->stalled_calls += stalls;
    yielding_calls += is_in_call && !stalls;
    DL_APPEND(credit_waiters, &own);
    core_unlock(core);
    if (!stalls)
        threadpool_block();

    core_lock(core);
    activity_wait_for_credit(id);
    wait_for_turn(core, &own, stalls);
    activity_wait_for_credit(0);

    if (!stalls)
        threadpool_unblock();
    DL_DELETE(credit_waiters, &own); /* NOLINT: it is in the list */
    peer_find(core, id)->stalled_calls -= stalls;
    yielding_calls -= is_in_call && !stalls;
    driver_signal_change();
    if (!rchan_cancelled() && !core->halted && !peer_is_gone(core, id))
        return RCHAN_OK;
    core_unlock(core);
    TRY(cancel_check());
    return driver_lock_for(locked, id); /* It fails, and says why. */
}

/* Calls that do not wait for their result. */

rchan_status call_pack(rchan_value **out, const char *function, const rchan_item *items,
                       size_t count) {
    return function ? rchan_pack_items(out, items, count) : fail_null("the function's name");
}

/* Takes ownership of the reference, even on failure. */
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
                           callee->id, rchan_myid());
}

rchan_status call_queue(rchan_future **future, int id, const char *function, rchan_value *args) {
    struct core *core = driver_core();
    struct peer *callee = peer_get(core, id);
    MESSAGE_AUTO struct message *call =
        message_new(&(struct message){MESSAGE_CALL, .code = future ? CALL_FUTURE : CALL_DETACHED,
                                      .text = function, .value = args, .to = id});
    if (!callee || !call)
        return fail_memory();
    TRY(check_limits(callee, call));
    if (future) {
        struct reference *reference = reference_first(core, RCHAN_KIND_FUTURE, id);
        TRY(reference ? wrap_future(future, reference) : fail_memory());
        call->object = reference->id;
    }
    credit_spend(callee, call);
    core_queue(core, call);
    call = NULL;
    return RCHAN_OK;
}

static rchan_status start_call(rchan_future **future, int id, const char *function,
                               const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_value *args = NULL;
    struct core *core = NULL;
    TRY(call_pack(&args, function, items, count));
    TRY(future ? driver_lock_for(&core, id) : lock_with_credit(&core, id));
    rchan_status status = call_queue(future, id, function, args);
    core_send_and_unlock(core);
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

rchan_status rchan_future_new(rchan_future **out, int owner) {
    void *reference = NULL;
    if (!out)
        return fail_null("out");
    TRY(proxy_create(&reference, RCHAN_KIND_FUTURE, owner, (struct message){.text = "future"}));
    return wrap_future(out, reference);
}

/* Calls that wait. */

rchan_status rchan_remotecall_wait_items(rchan_future **out, int id, const char *function,
                                         const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_future *future = NULL;
    TRY(start_call(&future, id, function, items, count));
    TRY(rchan_wait(future, RCHAN_FOREVER));
    if (out)
        *out = retained(future);
    return RCHAN_OK;
}

/* Calls a method of `object` or, if that is NULL, a function on process `id`. */
static rchan_status call_and_fetch(rchan_out out, int id, const struct reference *object,
                                   const char *function, const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_value *args = NULL;
    MESSAGE_AUTO struct message *reply = NULL;
    TRY(pattern_of_outs(&(struct pattern){0}, &out, 1));
    TRY(call_pack(&args, function, items, count));
    struct message call = {MESSAGE_CALL, .code = object ? CALL_METHOD : CALL_REPLY,
                           .text = function, .value = args};
    TRY(object ? proxy_request(object, call, RCHAN_FOREVER, TIMEOUT_BY_CALLER, &reply)
               : request_to_process(id, call, RCHAN_FOREVER, &reply));
    return call_unpack(out, function, reply->value);
}

rchan_status rchan_remotecall_fetch_items(rchan_out out, int id, const char *function,
                                          const rchan_item *items, size_t count) {
    return call_and_fetch(out, id, NULL, function, items, count);
}

rchan_status rchan_object_call_items(rchan_out out, rchan_object *object, const char *method,
                                     const rchan_item *items, size_t count) {
    if (handle_type(object) != RCHAN_KIND_OBJECT)
        return rchan_fail_with(RCHAN_INVALID, "rchan_object_call needs an object");
    return call_and_fetch(out, 0, (struct reference *)object, method, items, count);
}
