/* A worker sends the master a heartbeat at each tick, and whatever else arrives from it counts as
 * one. The master accuses a worker that has missed a failure timeout's worth of ticks. It counts
 * its own ticks rather than the time, so a pause of the whole job is a single one.
 *
 * A process that gets a message which no sound peer would send reads nothing more from that peer,
 * and accuses it too. An accusation goes to the master's driver, which makes it a death. */
#include "runtime/core/failure_detector.h"

#include "runtime/core/members.h"

enum { TICKS_PER_TIMEOUT = 10 };

static void accuse(struct core *core, int id, enum charge charge, const char *why) {
    core_tell(core, MASTER,
              (struct message){MESSAGE_ACCUSATION, .code = charge, .numbers = {id}, .text = why});
}

static void judge_silence(struct core *core) {
    char why[80];
    TABLE_EACH (struct peer, peer, &core->peers) {
        if (peer->id == MASTER || peer->state == PEER_GONE ||
            ++peer->silent_ticks <= TICKS_PER_TIMEOUT)
            continue;
        peer->silent_ticks = 0;
        snprintf(why, sizeof why, "was silent for %g s (RCHAN_FAILURE_TIMEOUT)",
                 core->failure_timeout_ms / 1e3);
        accuse(core, peer->id, CHARGE_SILENCE, why);
    }
}

/* A link reads its peers in turn. A master that is behind reads enough batches between its ticks
 * for every worker's turn to come twice within the timeout. */
static bool is_too_soon(struct core *core) {
    return core->id == MASTER &&
           ++core->late_batches * TICKS_PER_TIMEOUT < 2 * table_count(&core->peers);
}

int suspicion_tick(struct core *core, int64_t now_ms, bool is_behind) {
    if (!core->failure_timeout_ms)
        return RCHAN_FOREVER;
    if (now_ms >= core->next_tick_ms) {
        if (is_behind && is_too_soon(core))
            return 0;
        core->late_batches = 0;
        core->next_tick_ms = now_ms + (core->failure_timeout_ms - 1) / TICKS_PER_TIMEOUT + 1;
        if (core->id == MASTER)
            judge_silence(core);
        else
            core_tell(core, MASTER, (struct message){.type = MESSAGE_HEARTBEAT});
    }
    return (int)(core->next_tick_ms - now_ms);
}

void suspicion_note_unreachable(struct core *core, int id) {
    char why[128];
    snprintf(why, sizeof why,
             "could not be reached from process %d for %g s (RCHAN_FAILURE_TIMEOUT)", core->id,
             core->failure_timeout_ms / 1e3);
    if (id != MASTER)
        accuse(core, id, CHARGE_UNREACHABLE, why);
}

static bool makes_new_object(const struct core *core, const struct peer *sender,
                             struct object_id id) {
    return id.owner == core->id && id.creator == sender->id &&
           id.sequence > sender->highest_sequence;
}

static bool is_sound(const struct core *core, const struct peer *sender,
                     const struct message *message) {
    switch (message->type) {
    case MESSAGE_JUNK:
        return false;
    case MESSAGE_JOINED:
    case MESSAGE_DEAD:
    case MESSAGE_LEAVE:
    case MESSAGE_PURGE:
    case MESSAGE_LISTEN:
        return sender->id == MASTER;
    case MESSAGE_HELLO:
        return core->id == MASTER && sender->is_invited && message->value;
    case MESSAGE_ACCUSATION:
    case MESSAGE_SETTLED:
    case MESSAGE_COMPLAINT:
        return core->id == MASTER;
    case MESSAGE_ADD:
    case MESSAGE_DEL:
    case MESSAGE_OPERATE:
        return message->object.owner == core->id;
    case MESSAGE_CREATE:
        return makes_new_object(core, sender, message->object);
    case MESSAGE_CALL:
        return message->code == CALL_FUTURE ? makes_new_object(core, sender, message->object)
                                            : message->code <= CALL_METHOD;
    default:
        return true;
    }
}

static void shun(struct core *core, struct peer *peer, const struct message *message) {
    char why[256];
    snprintf(why, sizeof why, "could not be understood by process %d (%s)", core->id,
             message->type == MESSAGE_JUNK && message->text ? message->text
                                                            : "it broke the protocol");
    peer->is_shunned = true;
    if (peer->id != MASTER) {
        accuse(core, peer->id, CHARGE_JUNK, why);
        return;
    }
    RCHAN_AUTO const char *reason = text_format("the master %s", why);
    core_halt(core, RCHAN_IO, reason ? reason : why);
}

bool suspicion_screen(struct core *core, struct peer *sender, const struct message *message) {
    sender->silent_ticks = 0;
    if (!sender->is_shunned && !is_sound(core, sender, message))
        shun(core, sender, message);
    return !sender->is_shunned && message->type != MESSAGE_HEARTBEAT;
}
