#include "runtime/driver/cancel.h"

#include "runtime/base/thread.h"
#include "runtime/core/objects.h"
#include "runtime/driver/request.h"
#include "runtime/driver/driver.h"
#include "runtime/calls/put_fetch_wait.h"

#include <rchan/call.h>

enum { INTERRUPT_CHECK_MS = 50 };

static _Thread_local struct cancellation *own;
static _Thread_local bool shielded;

/* What stands in for a call's cancellation, in a thread that runs no call. */
static _Thread_local struct {
    bool (*is_interrupted)(void *context);
    void *context;
    int64_t next_check;
    struct cancellation cancellation;
} interrupt;

void cancel_follow(struct cancellation *cancellation) {
    own = cancellation;
    shielded = false;
}

struct cancellation *cancel_current(void) {
    return shielded ? NULL : own;
}

void rchan_set_interrupt(bool (*is_interrupted)(void *context), void *context) {
    if (own && own != &interrupt.cancellation)
        return;
    interrupt.is_interrupted = is_interrupted;
    interrupt.context = context;
    interrupt.next_check = deadline_after(INTERRUPT_CHECK_MS);
    interrupt.cancellation.requested = false;
    own = is_interrupted ? &interrupt.cancellation : NULL;
}

void cancel_poll(void) {
    if (cancel_current() != &interrupt.cancellation || own->requested ||
        deadline_remaining_ms(interrupt.next_check))
        return;
    interrupt.cancellation.requested = interrupt.is_interrupted(interrupt.context);
    interrupt.next_check = deadline_after(INTERRUPT_CHECK_MS);
}

bool rchan_cancelled(void) { return cancel_current() && own->requested; }

bool rchan_set_cancellable(bool cancellable) {
    bool before = !shielded;
    shielded = !cancellable;
    return before;
}

rchan_status cancel_check(void) {
    return rchan_cancelled() ? rchan_fail_with(RCHAN_CANCELLED, "the call was cancelled")
                             : RCHAN_OK;
}

static void wake(void *condition) { pthread_cond_broadcast(condition); }

/* To the caller, a check is a wake-up for nothing. */
static bool await_next_check(pthread_cond_t *condition) {
    if (!rchan_cancelled() &&
        !condition_wait(condition, &process.core.mutex, interrupt.next_check)) {
        core_unlock(&process.core);
        cancel_poll();
        core_lock(&process.core);
    }
    return !rchan_cancelled();
}

bool cancel_wait(pthread_cond_t *condition, int64_t deadline, bool cancellable) {
    struct cancellation never = {0};
    struct cancellation *cancellation = cancellable && cancel_current() ? own : &never;
    if (cancellation == &interrupt.cancellation && interrupt.next_check < deadline)
        return await_next_check(condition);
    cancellation->wake = wake;
    cancellation->waits_for = condition;
    bool woken =
        !cancellation->requested && condition_wait(condition, &process.core.mutex, deadline);
    cancellation->waits_for = NULL;
    return woken;
}

rchan_status rchan_cancel(rchan_future *call) {
    STATE_AUTO struct future_state state = {0};
    if (handle_type(call) != HANDLE_FUTURE_PROXY)
        return rchan_fail_with(RCHAN_INVALID, "the call to cancel is not a future");
    rchan_status status = proxy_read(&state, call);
    if (status || !state.reference)
        return status;
    return proxy_request(state.reference, (struct message){.code = OPERATION_CANCEL}, RCHAN_FOREVER,
                     NEVER_WAITS, NULL);
}
