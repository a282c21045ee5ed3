/* The life of a blocking request, such as a put, from send to wake-up:
 *
 * 1. The calling thread takes the core's lock. It makes a waiter and a pending request on its own
 *    stack, and the core lists the request and queues its message (core/requests.c).
 * 2. waiter_wait sends the message and releases the lock. If the owner is this process, sending has
 *    already run the operation, and the request may be complete.
 * 3. Otherwise the thread tells its thread pool that it is blocked, so that another call can start.
 *    It polls the link for a short while (polling.c), and then sleeps on the waiter's condition.
 * 4. Whichever thread reads the reply gives it to the core, which calls `on_complete` under the
 *    lock. That wakes the waiter. The core does the same if the peer dies or the core halts.
 * 5. If the timeout passes first, or the thread's call is cancelled, the thread sends CANCEL and
 *    waits again. The owner then replies RCHAN_TIMEOUT, unless its real reply is on its way. The
 *    timeout policy says how long this second wait may last.
 * 6. The thread releases the lock, and turns the outcome into a status and an error message.
 *
 * The core's lock guards every waiter, pending request and cancellation, except their atomic flags.
 */
#include "runtime/driver/request.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/objects.h"
#include "runtime/core/pipeline.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/fork.h"
#include "runtime/driver/state.h"

#include <rchan/call.h>

#include <sys/param.h>
#include <utlist.h>

/* An owner always gets this long to answer. Otherwise a fetch with a timeout of 0 would succeed on
 * a local owner and never on a remote one. */
enum { SHORTEST_WAIT_MS = 500 };

/* The checks for an interrupt slow down during a long wait. Otherwise hundreds of idle guests would
 * keep a whole core busy. */
enum { INTERRUPT_CHECK_MS = 50, SLOWER_BY_MS = 10, MOST_SLOWDOWN_MS = 200 };

static bool is_cancelled_now(void);

/* Sending a request, and waiting for its outcome. */

/* Returns the deadline for the owner's answer to a CANCEL. A request with no timeout is cancelled
 * only when its thread's call is, and such a thread does not wait unless it must. */
static int64_t cancel_deadline(enum timeout_policy policy, int timeout_ms) {
    if (policy == TIMEOUT_BY_OWNER)
        return DEADLINE_NEVER;
    return timeout_ms < 0 ? 0 : deadline_after(SHORTEST_WAIT_MS);
}

static rchan_status read_outcome(struct request *request, bool cancellable,
                                 struct message **reply) {
    if (request->status == RCHAN_TIMEOUT && cancellable)
        TRY(cancel_check());
    if (request->status) {
        error_set(request->status, request->error);
        if (request->type == MESSAGE_CALL)
            error_set_value(request->error_value);
        yield_to_exiting_thread();
    } else if (reply) {
        *reply = request->reply;
        request->reply = NULL;
    }
    return request->status;
}

rchan_status request_and_unlock(struct core *core, const struct message *message, int timeout_ms,
                                enum timeout_policy policy, struct message **reply) {
    bool cancellable = timeout_ms && policy != NEVER_WAITS;
    if (cancellable && rchan_cancelled()) {
        core_send_and_unlock(core);
        return cancel_check();
    }
    int64_t deadline = deadline_after(timeout_ms);
    int64_t final_deadline = cancel_deadline(policy, timeout_ms);
    struct waiter waiter = {0};
    struct pending_request pending;
    struct request *request = &pending.request;
    waiter_start_request(&waiter, &pending, message);
    if (timeout_ms == 0 || !waiter_wait(&waiter, deadline, cancellable)) {
        request_cancel(core, request);
        if (!waiter_wait(&waiter, final_deadline, false)) {
            request_abandon(core, request);
            request->status = RCHAN_TIMEOUT;
        }
    }
    ASSERT(!request->id);
    core_send_and_unlock(core);
    rchan_status status = read_outcome(request, cancellable, reply);
    request_clear(request);
    return status;
}

struct message message_to_owner(struct message message, const struct reference *target) {
    message.type = message.type ? message.type : MESSAGE_OPERATE;
    message.object = target->id;
    message.to = target->id.owner;
    return message;
}

rchan_status proxy_request(const void *proxy, struct message request, int timeout_ms,
                           enum timeout_policy policy, struct message **reply) {
    struct core *core = NULL;
    request = message_to_owner(request, proxy);
    TRY(driver_lock_running(&core));
    pipelines_send(core, ((const struct reference *)proxy)->use);
    return request_and_unlock(core, &request, timeout_ms, policy, reply);
}

struct object *proxy_lock_own(struct core **core, const void *proxy, int timeout_ms) {
    const struct reference *reference = proxy;
    if (reference->id.owner != driver.core.id || trace_is_on || fork_is_child())
        return NULL;
    if (timeout_ms && is_cancelled_now())
        return NULL;
    activity_register();
    *core = driver_lock();
    struct object *object = driver.core.halted ? NULL : object_find_created(*core, reference->id);
    if (!object)
        core_unlock(*core);
    return object;
}

rchan_status request_to_process(int id, struct message message, int timeout_ms,
                                struct message **reply) {
    struct core *core = NULL;
    enum timeout_policy policy = message.type == MESSAGE_CALL ? TIMEOUT_BY_CALLER : NEVER_WAITS;
    message.to = id;
    TRY(driver_lock_for(&core, id));
    return request_and_unlock(core, &message, timeout_ms, policy, reply);
}

rchan_status proxy_create(void **out, rchan_kind type, int owner, struct message message) {
    struct core *core = NULL;
    TRY(driver_lock_for(&core, owner));
    RCHAN_AUTO struct reference *reference = reference_first(core, type, owner);
    if (!reference) {
        core_unlock(core);
        return fail_memory();
    }
    message.type = MESSAGE_CREATE;
    message = message_to_owner(message, reference);
    TRY(request_and_unlock(core, &message, RCHAN_FOREVER, NEVER_WAITS, NULL));
    *out = retained(reference);
    return RCHAN_OK;
}

/* Sleeping, and being woken. */

static void on_complete(struct core *core, struct request *request) {
    ASSERT_LOCKED(core);
    struct pending_request *pending = (struct pending_request *)request;
    DL_APPEND(pending->waiter->answered, pending);
    pending->waiter->has_answer = true;
    condition_signal(&pending->waiter->woken);
}

const struct waiter *waiter_of(const struct request *request) {
    return request->complete == on_complete ? ((const struct pending_request *)request)->waiter
                                            : NULL;
}

void waiter_start_request(struct waiter *waiter, struct pending_request *pending,
                          const struct message *message) {
    *pending = (struct pending_request){{.complete = on_complete}, waiter};
    request_start(&driver.core, &pending->request, message);
}

void waiter_watch(struct waiter *waiter, struct pending_request *pending,
                  struct object_id channel) {
    *pending = (struct pending_request){{.peer = channel.owner,
                                         .object = channel,
                                         .type = MESSAGE_OPERATE,
                                         .code = OPERATION_PUT,
                                         .complete = on_complete},
                                        waiter};
    waiter->watching = &pending->request;
}

struct pending_request *waiter_wait(struct waiter *waiter, int64_t deadline, bool cancellable) {
    struct core *core = driver_core();
    activity_wait(waiter, deadline);
    bool expects_remote_reply = core->due && !waiter->answered;
    if (expects_remote_reply)
        polling_announce();
    core_send_and_unlock(core);

    bool blocks = !waiter->has_answer;
    if (blocks)
        threadpool_block();
    if (blocks || expects_remote_reply)
        polling_run(&waiter->has_answer);
    /* A thread that is always answered at once never sleeps, so it checks for an interrupt here. */
    if (cancellable && waiter->has_answer)
        cancel_poll();

    core_lock(core);
    if (blocks) {
        while (!waiter->answered && cancel_wait(&waiter->woken, deadline, cancellable))
            continue;
        threadpool_unblock();
    }
    activity_wait(NULL, DEADLINE_NEVER);
    struct pending_request *answered = waiter->answered;
    if (answered)
        DL_DELETE(waiter->answered, answered);
    waiter->has_answer = waiter->answered;
    return answered;
}

/* Cancellation. A thread whose call has a future follows the cancellation in that future. Any other
 * thread may set an interrupt function, as Python does for Ctrl-C. That function is called at
 * intervals during a wait, and its answer is kept. A worker's main thread may have both, because an
 * interpreter runs its signal handlers only there. */

static _Thread_local struct cancellation *followed;
static _Thread_local bool is_shielded; /* by rchan_set_cancellable(false) */

static _Thread_local struct {
    bool (*is_interrupted)(void *context); /* or NULL */
    void *context;
    int64_t next_check;
    int slowdown_ms;
    bool has_happened;
} interrupt;

void cancel_follow(struct cancellation *cancellation) {
    followed = cancellation;
    is_shielded = false;
    interrupt.is_interrupted = NULL;
    interrupt.has_happened = false;
}

bool rchan_cancelled(void) {
    return !is_shielded && (interrupt.has_happened || (followed && followed->requested));
}

bool rchan_set_cancellable(bool cancellable) {
    bool before = !is_shielded;
    is_shielded = !cancellable;
    return before;
}

void rchan_set_interrupt(bool (*is_interrupted)(void *context), void *context) {
    if (followed && !threadpool_is_main_thread())
        return;
    interrupt.is_interrupted = is_interrupted;
    interrupt.context = context;
    interrupt.next_check = deadline_after(INTERRUPT_CHECK_MS);
    interrupt.slowdown_ms = 0;
    interrupt.has_happened = false;
}

void cancel_poll(void) {
    if (!interrupt.is_interrupted || is_shielded || rchan_cancelled() ||
        deadline_remaining_ms(interrupt.next_check))
        return;
    interrupt.has_happened = interrupt.is_interrupted(interrupt.context);
    interrupt.next_check = deadline_after(INTERRUPT_CHECK_MS + interrupt.slowdown_ms);
}

static bool is_cancelled_now(void) {
    if (!followed && !interrupt.is_interrupted)
        return false;
    cancel_poll();
    return rchan_cancelled();
}

rchan_status rchan_check_interrupt(void) {
    cancel_poll();
    return cancel_check();
}

/* Waits no longer than until the next check for an interrupt, and makes that check. If it finds no
 * interrupt, the caller sees a spurious wake-up and waits again. */
static bool wait_and_check_interrupt(struct condition *condition) {
    if (core_wait(&driver.core, condition, interrupt.next_check)) {
        interrupt.slowdown_ms = 0;
    } else {
        interrupt.slowdown_ms = MIN(interrupt.slowdown_ms + SLOWER_BY_MS, MOST_SLOWDOWN_MS);
        core_unlock(&driver.core);
        cancel_poll();
        core_lock(&driver.core);
    }
    return !rchan_cancelled();
}

bool cancel_wait(struct condition *condition, int64_t deadline, bool cancellable) {
    if (!cancellable || is_shielded)
        return core_wait(&driver.core, condition, deadline);
    if (rchan_cancelled())
        return false;
    if (followed)
        followed->waits_for = condition;
    bool was_woken = interrupt.is_interrupted && interrupt.next_check < deadline
                         ? wait_and_check_interrupt(condition)
                         : core_wait(&driver.core, condition, deadline);
    if (followed)
        followed->waits_for = NULL;
    return was_woken;
}
