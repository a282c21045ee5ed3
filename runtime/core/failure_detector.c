/* The failure detector reports three kinds of failure to the master:
 *
 * - Silence. Each worker and guest sends the master a heartbeat at every tick. Any bytes from it
 *   count as a heartbeat, so a long transfer is not taken for a death. The master reports a process
 *   that has been silent for a failure timeout's worth of ticks. The master counts its own ticks
 *   and not the time, so suspending the whole job costs each worker just one tick.
 * - Junk. A process that receives a message which no correct peer would send discards all further
 *   messages from that peer, and reports it. It does the same if its link has given the peer up for
 *   lack of memory or descriptors.
 * - Unreachability. A process reports a peer that its link has failed to reach for the timeout.
 *
 * The core only reports. The master's driver passes each report to runtime/cluster, which decides
 * whether to kill the process. It may instead excuse a silent process, or ask for a second report
 * half a timeout later. The death of a process that it kills is announced like any other. */
#include "runtime/core/failure_detector.h"

#include "runtime/core/members.h"

#define UNREACHABLE "could not be reached"

/* Within RECHECK_TICKS, even a busy master reads from every worker: see must_delay_tick. */
enum { TICKS_PER_TIMEOUT = 10, RECHECK_TICKS = TICKS_PER_TIMEOUT / 2 };

static void report(struct core *core, int id, enum failure failure, const char *why) {
    core_queue_copy(
        core, MASTER,
        (struct message){MESSAGE_FAILURE_REPORT, .code = failure, .failed = {id}, .text = why});
}

static void report_silent_peers(struct core *core) {
    char why[80];
    TABLE_EACH (struct peer, peer, &core->peers) {
        if (peer->id == MASTER || peer->state == PEER_GONE)
            continue;
        int64_t ticks = ++peer->silent_ticks;
        if (ticks % (TICKS_PER_TIMEOUT + 1) && ticks != peer->recheck_tick)
            continue;
        snprintf(why, sizeof why, "was silent for %g s (RCHAN_FAILURE_TIMEOUT)",
                 core->failure_timeout_ms / 1e3);
        report(core, peer->id, FAILURE_SILENCE, why);
    }
}

/* A link reads from its peers in turn, so a busy master may not yet have read a worker's heartbeat.
 * Such a master delays each tick until it has read enough batches for every worker to have had two
 * turns within one failure timeout. */
static bool must_delay_tick(struct core *core) {
    return core->id == MASTER &&
           ++core->late_batches * TICKS_PER_TIMEOUT < 2 * table_count(&core->peers);
}

int failure_detector_tick(struct core *core, int64_t now_ms, bool is_behind) {
    if (!core->failure_timeout_ms)
        return RCHAN_FOREVER;
    if (now_ms >= core->next_tick_ms) {
        if (is_behind && must_delay_tick(core))
            return 0;
        core->late_batches = 0;
        core->next_tick_ms = now_ms + (core->failure_timeout_ms - 1) / TICKS_PER_TIMEOUT + 1;
        if (core->id == MASTER)
            report_silent_peers(core);
        else
            core_queue_copy(core, MASTER, (struct message){.type = MESSAGE_HEARTBEAT});
    }
    return (int)(core->next_tick_ms - now_ms);
}

void failure_detector_note_alive(struct peer *peer) { peer->silent_ticks = peer->recheck_tick = 0; }

bool failure_detector_is_silent(const struct peer *peer) {
    return peer->silent_ticks > TICKS_PER_TIMEOUT;
}

bool failure_detector_confirm_silence(struct peer *peer) {
    if (!peer->recheck_tick)
        peer->recheck_tick = peer->silent_ticks + RECHECK_TICKS;
    return peer->silent_ticks >= peer->recheck_tick;
}

void failure_detector_note_unreachable(struct core *core, int id) {
    char why[128];
    snprintf(why, sizeof why, UNREACHABLE " from process %d for %g s (RCHAN_FAILURE_TIMEOUT)",
             core->id, core->failure_timeout_ms / 1e3);
    if (id != MASTER)
        report(core, id, FAILURE_UNREACHABLE, why);
}

bool failure_suggests_firewall(rchan_status status, const char *error) {
    return status == RCHAN_TIMEOUT || (status == RCHAN_DIED && strstr(error, UNREACHABLE));
}

static bool makes_new_object(const struct core *core, const struct peer *sender,
                             struct object_id id) {
    return id.owner == core->id && id.creator == sender->id &&
           id.sequence > sender->highest_sequence;
}

/* Returns whether a correct peer could have sent this message to this process. */
static bool is_valid(const struct core *core, const struct peer *sender,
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
        return core->id == MASTER && sender->may_join && message->value;
    case MESSAGE_FAILURE_REPORT:
    case MESSAGE_SETTLED:
    case MESSAGE_LOG_ERROR:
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

/* A link also sends MESSAGE_JUNK when the fault is this process's own shortage. */
static void quarantine(struct core *core, struct peer *peer, const struct message *message) {
    bool is_junk = message->type == MESSAGE_JUNK;
    bool lacks_memory = is_junk && message->code == RCHAN_NO_MEMORY;
    char why[256];
    if (lacks_memory)
        snprintf(why, sizeof why, "needed memory that process %d has run out of", core->id);
    else if (is_junk && message->code == RCHAN_LIMIT)
        snprintf(why, sizeof why, "needed descriptors that process %d has run out of (ulimit -n)",
                 core->id);
    else
        snprintf(why, sizeof why, "could not be understood by process %d (%s)", core->id,
                 is_junk && message->text ? message->text : "it broke the protocol");
    peer->is_quarantined = true;
    if (peer->id != MASTER) {
        report(core, peer->id, FAILURE_JUNK, why);
    } else if (lacks_memory) {
        core_halt_without_memory(core);
    } else {
        RCHAN_AUTO const char *reason = text_format("the master %s", why);
        core_halt(core, RCHAN_IO, reason ? reason : why);
    }
}

bool failure_detector_accept(struct core *core, struct peer *sender,
                             const struct message *message) {
    failure_detector_note_alive(sender);
    if (!sender->is_quarantined && !is_valid(core, sender, message))
        quarantine(core, sender, message);
    return !sender->is_quarantined && message->type != MESSAGE_HEARTBEAT;
}
