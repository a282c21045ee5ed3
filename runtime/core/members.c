/* Membership. Each process keeps a `struct peer` for every process that it has heard of, and that
 * record goes through three states, in order:
 *
 * UNANNOUNCED  The id has been seen, but the master has not announced it. Messages to and from the
 *              process are held back. A new process sends HELLO to the master, which announces it.
 * ALIVE        JOINED has arrived, with the process's endpoint. The held messages go on their way.
 * GONE         DEAD has arrived. Requests to the process fail, its messages are discarded, and the
 *              barrier starts. A process that leaves on request is announced in the same way. Once
 *              the barrier has ended, the record is freed: see departed.h.
 *
 * Only the master sends JOINED and DEAD, so every process hears of them in the same order. */
#include "runtime/core/members.h"

#include "runtime/core/barrier.h"
#include "runtime/core/departed.h"
#include "runtime/core/objects.h"
#include "runtime/core/references.h"
#include "runtime/core/requests.h"

#include <utlist.h>

/* Each message looks its peer up several times, so the last result is remembered. */
struct peer *peer_find(struct core *core, int id) {
    if (!core->recent_peer || core->recent_peer->id != id)
        core->recent_peer = table_find(&core->peers, &id, sizeof id);
    return core->recent_peer ? core->recent_peer : departed_find(core, id);
}

struct peer *peer_get(struct core *core, int id) {
    ASSERT_LOCKED(core);
    struct peer *peer = peer_find(core, id);
    if (peer)
        return peer;
    peer = calloc(1, sizeof *peer);
    if (peer)
        peer->id = id;
    if (peer && table_add(&core->peers, peer, &peer->id, sizeof id))
        return peer;
    free(peer);
    core_halt_without_memory(core);
    return NULL;
}

void peer_destroy(struct peer *peer) {
    rchan_release(peer->outbox.route);
    rchan_release(peer->endpoint);
    rchan_release(peer->exit_reason);
    free(peer);
}

void peer_free(struct core *core, struct peer *peer) {
    table_remove(&core->peers, peer);
    core->recent_peer = NULL;
    if (peer->outbox.is_due || peer->outbox.is_busy)
        peer->outbox.departed = peer;
    else
        peer_destroy(peer);
}

bool peer_is_gone(struct core *core, int id) {
    const struct peer *peer = peer_find(core, id);
    return peer && peer->state == PEER_GONE;
}

void peer_drop_messages(struct peer *peer) {
    message_free_all(&peer->unsent);
    message_free_all(&peer->unread);
}

void members_broadcast(struct core *core, struct message message) {
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->state == PEER_ALIVE)
            core_queue_copy(core, peer->id, message);
}

static struct message joined(int id, rchan_value *endpoint) {
    return (struct message){MESSAGE_JOINED, .joined = {id}, .value = endpoint};
}

static struct message dead(int id, int64_t epoch, bool has_left, const char *exit_reason,
                           int replacement) {
    return (struct message){MESSAGE_DEAD, .code = has_left, .dead = {id, epoch, replacement},
                            .text = exit_reason};
}

static void list_as_alive(struct core *core, int id, rchan_value *endpoint) {
    struct message announcement = joined(id, endpoint);
    struct message *message = message_new(&announcement);
    if (message)
        members_on_joined(core, message);
    else
        core_halt_without_memory(core);
}

void members_start(struct core *core, rchan_value *own_endpoint, rchan_value *master_endpoint) {
    list_as_alive(core, core->id, own_endpoint);
    if (core->id == MASTER)
        return;
    list_as_alive(core, MASTER, master_endpoint);
    core_queue_copy(core, MASTER, (struct message){MESSAGE_HELLO, .value = own_endpoint});
}

/* Tells the new process of every death before it tells it of the living. So the new process has
 * fenced the dead before it reads a message from anyone but the master. */
void members_on_hello(struct core *core, const struct message *message) {
    int joiner = message->from;
    if (core->id != MASTER || peer_find(core, joiner)->state != PEER_UNANNOUNCED)
        return;
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->state == PEER_GONE)
            core_queue_copy(core, joiner,
                            dead(peer->id, peer->death_epoch, peer->has_left, peer->exit_reason,
                                 peer->replacement));
    RCHAN_AUTO rchan_value *departed = departed_pack(core);
    core_queue_copy(
        core, joiner,
        (struct message){MESSAGE_PURGE, .barrier = {core->purged_epoch}, .value = departed});
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->state == PEER_ALIVE && peer->id != MASTER)
            core_queue_copy(core, joiner, joined(peer->id, peer->endpoint));
    members_broadcast(core, joined(joiner, message->value));
}

void members_on_joined(struct core *core, struct message *message) {
    struct peer *peer = peer_get(core, (int)message->joined.process);
    if (!peer || peer->state != PEER_UNANNOUNCED) {
        message_free(message);
        return;
    }
    peer->state = PEER_ALIVE;
    peer->endpoint = retained(message->value);
    core_queue_news(core, peer, message);
    DL_CONCAT(core->inbox, peer->unread);
    peer->unread = NULL;
    objects_announce(core, peer);
}

void members_declare_gone(struct core *core, int id, bool has_left, const char *exit_reason,
                          int replacement) {
    ASSERT(core->id == MASTER);
    for (const struct message *queued = core->inbox; queued; queued = queued->next)
        ASSERT(queued->type != MESSAGE_DEAD);
    members_broadcast(core, dead(id, core->epoch + 1, has_left, exit_reason, replacement));
}

void members_expect_replacement(struct core *core, int id) {
    struct peer *peer = id ? peer_get(core, id) : NULL;
    if (peer)
        peer->is_replacement = true;
}

void members_on_dead(struct core *core, struct message *message) {
    struct peer *peer = peer_get(core, (int)message->dead.process);
    if (peer && peer->id == core->id)
        core_halt(core, RCHAN_DIED, message->text ? message->text : "it was declared dead");
    if (!peer || core->halted || peer->state == PEER_GONE) {
        message_free(message);
        return;
    }
    peer->state = PEER_GONE;
    peer->exit_reason = retained(message->text);
    peer->has_left = message->code;
    peer->death_epoch = message->dead.epoch;
    peer->replacement = (int)message->dead.replacement;
    members_expect_replacement(core, peer->replacement);
    rchan_release(peer->endpoint);
    peer->endpoint = NULL;
    peer_drop_messages(peer);
    core_queue_news(core, peer, message);

    objects_announce(core, peer);
    requests_fail(core, peer->id, RCHAN_DIED, peer->exit_reason);
    references_forget_owner(core, peer->id);
    barrier_enter(core, peer->death_epoch);
}
