/* The path of every message through the core: core_queue on the way out, `dispatch` on the way in,
 * and the lock around both. */
#include "runtime/core/core.h"

#include "runtime/base/thread.h"
#include "runtime/core/barrier.h"
#include "runtime/core/credit.h"
#include "runtime/core/departed.h"
#include "runtime/core/failure_detector.h"
#include "runtime/core/members.h"
#include "runtime/core/objects.h"
#include "runtime/core/references.h"
#include "runtime/core/requests.h"
#include "runtime/core/trace_hook.h"

#include <stdio.h>
#include <utlist.h>

void core_init(struct core *core, int id, int failure_timeout_ms, core_driver *driver,
               void *context) {
    *core = (struct core){.id = id,
                          .failure_timeout_ms = failure_timeout_ms,
                          .driver = driver,
                          .driver_context = context};
}

void core_destroy(struct core *core) {
    ASSERT(core->torn_down && !table_count(&core->uses));
    TABLE_EACH (struct peer, peer, &core->peers)
        peer_free(core, peer);
    departed_free(core);
    rchan_release(core->halt_reason);
}

void core_halt(struct core *core, rchan_status status, const char *reason) {
    ASSERT_LOCKED(core);
    if (core->halted)
        return;
    core->halt_reason = text_copy(reason);
    core->halted = status;
}

void core_halt_without_memory(struct core *core) {
    char reason[128];
    snprintf(reason, sizeof reason,
             "rchan has stopped on process %d, as it ran out of memory for its own records",
             core->id);
    core_halt(core, RCHAN_NO_MEMORY, reason);
}

/* Outgoing messages. */

static bool is_counting(const struct message *message) {
    return message->type >= MESSAGE_ADD && message->type <= MESSAGE_DEL;
}

static void mark_due(struct core *core, struct outbox *outbox) {
    if (!outbox->is_due && !outbox->is_busy)
        DL_APPEND(core->due, outbox);
    outbox->is_due = true;
}

static void post_one(struct core *core, struct outbox *outbox, struct message *message) {
    DL_APPEND(outbox->messages, message);
    mark_due(core, outbox);
}

void core_queue_news(struct core *core, struct peer *subject, struct message *message) {
    message->to = core->id;
    post_one(core, &subject->outbox, message);
    DL_CONCAT(subject->outbox.messages, subject->unsent);
    subject->unsent = NULL;
}

void core_wake_driver(struct core *core) { mark_due(core, &core->wake_up); }

void core_queue(struct core *core, struct message *message) {
    struct peer *peer = peer_get(core, message->to);
    message->from = core->id;
    if (core->halted || peer->state == PEER_GONE) {
        message_free(message);
        return;
    }
    peer->counting_balance += is_counting(message);
    peer->sent += message->type != MESSAGE_HEARTBEAT;
    if (peer->id == core->id) {
        DL_APPEND(core->inbox, message);
        return;
    }
    references_lend(core, message);
    TRACE_EVENT(core, EVENT_SEND, message, .count = peer->sent);
    peer->was_contacted = true;
    if (peer->state == PEER_ALIVE)
        post_one(core, &peer->outbox, message);
    else
        DL_APPEND(peer->unsent, message);
}

void core_queue_copy(struct core *core, int to, struct message message) {
    message.to = to;
    struct message *copy = message_new(&message);
    if (copy)
        core_queue(core, copy);
    else
        core_halt_without_memory(core);
}

void core_queue_for_driver(struct core *core, struct message *message) {
    message->to = core->id;
    post_one(core, &core->own, message);
}

/* Incoming messages. */

static void on_survey(struct core *core, struct message *message) {
    message->survey = (struct survey){.owned = (int64_t)objects_count(core),
                                      .activity = core->counting_activity + core->epoch,
                                      .is_busy = core->pins || core->purged_epoch < core->epoch ||
                                                 core->destructors_due};
    TABLE_EACH (struct peer, peer, &core->peers)
        message->survey.balance += peer->state == PEER_GONE ? 0 : peer->counting_balance;
    reply_value(core, message, NULL);
}

/* Each type has either a `read` handler, after which the message is freed, or a `take` handler,
 * which owns it. The failure detector consumes HEARTBEAT and JUNK before they get here. The names
 * are part of the trace format, so two of them differ from their constants. */
static const struct handler {
    const char *name;
    void (*read)(struct core *core, const struct message *message);
    void (*take)(struct core *core, struct message *message);
} handlers[MESSAGE_TYPE_COUNT] = {
    [MESSAGE_HELLO] = {"HELLO", .read = members_on_hello},
    [MESSAGE_JOINED] = {"JOINED", .take = members_on_joined},
    [MESSAGE_DEAD] = {"DEAD", .take = members_on_dead},
    [MESSAGE_LEAVE] = {"LEAVE", .take = core_queue_for_driver},
    [MESSAGE_HEARTBEAT] = {"HEARTBEAT"},
    [MESSAGE_JUNK] = {"JUNK"},
    [MESSAGE_FAILURE_REPORT] = {"ACCUSATION", .take = core_queue_for_driver},
    [MESSAGE_ADD] = {"ADD", .read = references_on_add},
    [MESSAGE_UNPIN] = {"UNPIN", .read = references_on_unpin},
    [MESSAGE_DEL] = {"DEL", .read = references_on_del},
    [MESSAGE_SYNC] = {"SYNC", .read = barrier_on_sync},
    [MESSAGE_SYNCED] = {"SYNCED", .read = barrier_on_synced},
    [MESSAGE_SETTLED] = {"SETTLED", .read = barrier_on_settled},
    [MESSAGE_PURGE] = {"PURGE", .read = barrier_on_purge},
    [MESSAGE_CREATE] = {"CREATE", .take = objects_on_create},
    [MESSAGE_OPERATE] = {"OPERATE", .take = objects_on_operate},
    [MESSAGE_CALL] = {"CALL", .take = objects_on_call},
    [MESSAGE_SURVEY] = {"SURVEY", .take = on_survey},
    [MESSAGE_CANCEL] = {"CANCEL", .read = objects_on_cancel},
    [MESSAGE_REPLY] = {"REPLY", .take = requests_on_reply},
    [MESSAGE_CREDIT] = {"CREDIT", .take = credit_on_message},
    [MESSAGE_PROBE] = {"PROBE", .take = credit_on_probe},
    [MESSAGE_LOG_ERROR] = {"COMPLAINT", .take = core_queue_for_driver},
    [MESSAGE_LISTEN] = {"LISTEN", .take = core_queue_for_driver},
};

const char *message_type_name(enum message_type type) { return handlers[type].name; }

/* Answers a message whose values were dropped for lack of memory, and returns whether it did. The
 * handlers of calls and replies deal with that themselves. A message that wants no answer cannot be
 * refused, and ignoring it could lose a reference count, so the core halts. */
static bool refuse_if_payload_dropped(struct core *core, struct message *message) {
    if (!message->dropped_bytes || message->type == MESSAGE_CALL || message->type == MESSAGE_REPLY)
        return false;
    if (!message->request)
        core_halt_without_memory(core);
    reply_failure(core, message, RCHAN_NO_MEMORY, describe_dropped_payload(message));
    return true;
}

static void dispatch(struct core *core, struct message *message) {
    struct peer *peer = peer_get(core, message->from);
    /* This is the fence: nothing is read from a process once it is known to be dead. */
    if (core->halted || peer->state == PEER_GONE) {
        message_free(message);
        return;
    }
    if (peer->id != core->id && !failure_detector_accept(core, peer, message)) {
        message_free(message);
        return;
    }
    if (peer->state == PEER_UNANNOUNCED && message->type != MESSAGE_HELLO) {
        DL_APPEND(peer->unread, message);
        return;
    }
    peer->received++;
    TRACE_EVENT(core, EVENT_RECEIVE, message, .count = peer->received);
    peer->counting_balance -= is_counting(message);
    core->counting_activity += is_counting(message);
    if (peer->id != core->id)
        references_borrow(core, message);
    if (refuse_if_payload_dropped(core, message))
        return;
    const struct handler *handler = &handlers[message->type];
    if (handler->take) {
        handler->take(core, message);
    } else {
        ASSERT(handler->read);
        handler->read(core, message);
        message_free(message);
    }
}

static inline void dispatch_inbox(struct core *core) {
    ASSERT_LOCKED(core);
    while (core->inbox) {
        struct message *message = core->inbox;
        DL_DELETE(core->inbox, message);
        dispatch(core, message);
    }
}

void core_receive(struct core *core, struct message *message) {
    message->to = core->id;
    DL_APPEND(core->inbox, message);
    dispatch_inbox(core);
}

/* The lock, and sending. */

/* It is volatile because an exit handler may read it from within a signal handler. */
static _Thread_local volatile int entries;

/* The core whose driver this thread is calling. That driver's own calls of core_send leave the
 * sending to the loop that called it, because the driver may hold locks of its own. */
static _Thread_local const struct core *driving;

bool core_is_entered(void) { return entries; }

__attribute__((always_inline)) static inline void lock(struct core *core) {
    mutex_lock(&core->mutex);
    core->lock_holder = pthread_self();
    handle_defer_destructors();
}

__attribute__((always_inline)) static inline void unlock_and_run_destructors(struct core *core) {
    bool any_due = handle_stop_deferring();
    if (any_due)
        core->destructors_due++;
    core->lock_holder = 0;
    mutex_unlock(&core->mutex);
    if (!any_due)
        return;
    handle_run_destructors();
    core->destructors_due--;
}

static void tear_down(struct core *core) {
    TRACE_EVENT(core, EVENT_HALT);
    core->torn_down = true;
    core_wake_driver(core);
    requests_fail(core, 0, core->halted, core->halt_reason);
    objects_free_all(core);
    references_unpin_all(core);
    message_free_all(&core->own.messages);
    TABLE_EACH (struct peer, peer, &core->peers) {
        message_free_all(&peer->outbox.messages);
        peer_drop_messages(peer);
    }
    ASSERT(!table_count(&core->requests) && !table_count(&core->objects) && !core->pins);
}

static bool must_tear_down(const struct core *core) { return core->halted && !core->torn_down; }

static void call_driver(struct core *core) {
    struct outbox *outbox = core->due;
    struct message *output = outbox->messages;
    const struct core *outer = driving;
    DL_DELETE(core->due, outbox);
    outbox->messages = NULL;
    outbox->is_due = false;
    outbox->is_busy = true;
    core->senders++;
    driving = core;
    unlock_and_run_destructors(core);
    if (output || outbox == &core->wake_up)
        core->driver(core->driver_context, output, &outbox->route);
    lock(core);
    driving = outer;
    core->senders--;
    outbox->is_busy = false;
    if (outbox->is_due)
        DL_APPEND(core->due, outbox);
    else if (outbox->departed)
        peer_destroy(outbox->departed);
}

static void send_until_done(struct core *core) {
    for (;;) {
        dispatch_inbox(core);
        if (must_tear_down(core))
            tear_down(core);
        if (!core->due || !core->driver || driving == core)
            return;
        call_driver(core);
    }
}

void core_send(struct core *core) {
    ASSERT_LOCKED(core);
    if (core->inbox || core->due || core->halted)
        send_until_done(core);
}

/* Work that was left queued here would wait until some other thread happened to send. */
static inline void assert_all_sent(const struct core *core) {
    ASSERT_LOCKED(core);
    ASSERT(!core->inbox && !must_tear_down(core) && (!core->due || core->senders || !core->driver));
}

void core_lock(struct core *core) {
    entries++;
    lock(core);
}

void core_unlock(struct core *core) {
    assert_all_sent(core);
    unlock_and_run_destructors(core);
    entries--;
}

void core_send_and_unlock(struct core *core) {
    core_send(core);
    core_unlock(core);
}

bool core_wait(struct core *core, struct condition *condition, int64_t deadline) {
    assert_all_sent(core);
    core->lock_holder = 0;
    bool was_signalled = condition_wait(condition, &core->mutex, deadline);
    core->lock_holder = pthread_self();
    return was_signalled;
}
