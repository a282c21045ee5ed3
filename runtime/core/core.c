#include "runtime/core/core.h"

#include "runtime/base/thread.h"
#include "runtime/core/barrier.h"
#include "runtime/core/credit.h"
#include "runtime/core/departed.h"
#include "runtime/core/trace_hook.h"
#include "runtime/core/members.h"
#include "runtime/core/objects.h"
#include "runtime/core/references.h"
#include "runtime/core/requests.h"
#include "runtime/core/failure_detector.h"

#include <utlist.h>

void core_init(struct core *core, int id, int failure_timeout_ms, core_driver *driver,
               void *context) {
    *core = (struct core){.id = id,
                          .failure_timeout_ms = failure_timeout_ms,
                          .driver = driver,
                          .driver_context = context};
    mutex_init(&core->mutex);
}

void core_destroy(struct core *core) {
    TABLE_EACH (struct peer, peer, &core->peers)
        peer_free(core, peer);
    departed_free(core);
    rchan_release(core->halt_reason);
    pthread_mutex_destroy(&core->mutex);
}

void core_halt(struct core *core, rchan_status status, const char *reason) {
    if (core->halted)
        return;
    core->halt_reason = text_copy(reason);
    core->halted = status;
}

void core_halt_without_memory(struct core *core) {
    core_halt(core, RCHAN_NO_MEMORY,
              "rchan has stopped, as it ran out of memory for its own records");
}

static bool is_counting(const struct message *message) {
    return message->type >= MESSAGE_ADD && message->type <= MESSAGE_DEL;
}

void core_send(struct core *core, struct message *message) {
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
    WITNESS(core, EVENT_SEND, message, .count = peer->sent);
    peer->was_contacted = true;
    if (peer->state == PEER_ALIVE)
        DL_APPEND(core->outbox, message);
    else
        DL_APPEND(peer->unsent, message);
}

void core_queue_copy(struct core *core, int to, struct message draft) {
    draft.to = to;
    struct message *message = message_new(&draft);
    if (message)
        core_send(core, message);
    else
        core_halt_without_memory(core);
}

void core_queue_for_driver(struct core *core, struct message *message) {
    message->to = core->id;
    DL_APPEND(core->outbox, message);
}

static void on_survey(struct core *core, struct message *message) {
    int64_t *figures = message->numbers;
    figures[SURVEY_OWNED] = (int64_t)objects_count(core);
    figures[SURVEY_ACTIVITY] = core->counting_activity + core->epoch;
    figures[SURVEY_BUSY] = core->pins || core->purged_epoch < core->epoch || core->destructors_due;
    figures[SURVEY_BALANCE] = 0;
    TABLE_EACH (struct peer, peer, &core->peers)
        figures[SURVEY_BALANCE] += peer->state == PEER_GONE ? 0 : peer->counting_balance;
    reply_value(core, message, NULL);
}

/* A handler either reads its message or takes it. */
static const struct handler {
    void (*read)(struct core *core, const struct message *message);
    void (*take)(struct core *core, struct message *message);
} handlers[MESSAGE_TYPE_COUNT] = {
    [MESSAGE_HELLO] = {.read = members_on_hello},
    [MESSAGE_JOINED] = {.take = members_on_joined},
    [MESSAGE_DEAD] = {.take = members_on_dead},
    [MESSAGE_LEAVE] = {.take = core_queue_for_driver},
    [MESSAGE_FAILURE_REPORT] = {.take = core_queue_for_driver},
    [MESSAGE_ADD] = {.read = references_on_add},
    [MESSAGE_UNPIN] = {.read = references_on_unpin},
    [MESSAGE_DEL] = {.read = references_on_del},
    [MESSAGE_SYNC] = {.read = barrier_on_sync},
    [MESSAGE_SYNCED] = {.read = barrier_on_synced},
    [MESSAGE_SETTLED] = {.read = barrier_on_settled},
    [MESSAGE_PURGE] = {.read = barrier_on_purge},
    [MESSAGE_CREATE] = {.take = objects_on_create},
    [MESSAGE_OPERATE] = {.take = objects_on_operate},
    [MESSAGE_CALL] = {.take = objects_on_call},
    [MESSAGE_SURVEY] = {.take = on_survey},
    [MESSAGE_CANCEL] = {.read = objects_on_cancel},
    [MESSAGE_REPLY] = {.take = requests_on_reply},
    [MESSAGE_CREDIT] = {.take = credit_on_message},
    [MESSAGE_PROBE] = {.take = credit_on_probe},
    [MESSAGE_LOG_ERROR] = {.take = core_queue_for_driver},
    [MESSAGE_LISTEN] = {.take = core_queue_for_driver},
};

/* A call or a reply fails further on. Whatever else cannot be refused could be a lost count. */
static bool refuse_if_payload_dropped(struct core *core, struct message *message) {
    if (!message->dropped_bytes || message->type == MESSAGE_CALL || message->type == MESSAGE_REPLY)
        return false;
    if (!message->request)
        core_halt_without_memory(core);
    reply_failure(core, message, RCHAN_NO_MEMORY, describe_dropped_payload(core, message));
    return true;
}

static void dispatch(struct core *core, struct message *message) {
    struct peer *peer = peer_get(core, message->from);
    if (core->halted || peer->state == PEER_GONE) { /* the fence */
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
    WITNESS(core, EVENT_RECEIVE, message, .count = peer->received);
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
        handler->read(core, message);
        message_free(message);
    }
}

static void dispatch_inbox(struct core *core) {
    while (core->inbox) {
        struct message *message = core->inbox;
        DL_DELETE(core->inbox, message);
        dispatch(core, message);
    }
}

void core_receive(struct core *core, struct message *message) {
    DL_APPEND(core->inbox, message);
    dispatch_inbox(core);
}

static void tear_down(struct core *core) {
    WITNESS(core, EVENT_HALT);
    core->torn_down = core->driver_wanted = true;
    requests_fail(core, 0, core->halted, core->halt_reason);
    objects_free_all(core);
    references_unpin_all(core);
    message_free_all(&core->outbox);
    TABLE_EACH (struct peer, peer, &core->peers)
        peer_drop_messages(peer);
}

static _Thread_local volatile int entries;

bool core_is_entered(void) { return entries; }

static void lock(struct core *core) {
    pthread_mutex_lock(&core->mutex);
    handle_defer_destructors();
}

void core_lock(struct core *core) {
    entries++;
    lock(core);
}

static void unlock_and_destroy(struct core *core) {
    bool due = handle_destructors_due();
    if (due)
        core->destructors_due++;
    pthread_mutex_unlock(&core->mutex);
    handle_run_destructors();
    if (due)
        core->destructors_due--;
}

/* A thread that finds the driver busy leaves its output to the thread that is in it. */
void core_unlock(struct core *core) {
    for (;;) {
        dispatch_inbox(core);
        if (core->halted && !core->torn_down)
            tear_down(core);
        if (core->driver_busy || !(core->outbox || core->driver_wanted))
            break;
        struct message *output = core->outbox;
        core->outbox = NULL;
        core->driver_wanted = false;
        core->driver_busy = true;
        unlock_and_destroy(core);
        core->driver(core->driver_context, output);
        lock(core);
        core->driver_busy = false;
    }
    unlock_and_destroy(core);
    entries--;
}
