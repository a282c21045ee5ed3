#include "runtime/core/members.h"

#include "runtime/core/barrier.h"
#include "runtime/core/departed.h"
#include "runtime/core/objects.h"
#include "runtime/core/references.h"
#include "runtime/core/requests.h"

#include <utlist.h>

struct peer *peer_find(struct core *core, int id) {
    struct peer *peer = table_find(&core->peers, &id, sizeof id);
    return peer ? peer : departed_find(core, id);
}

struct peer *peer_get(struct core *core, int id) {
    struct peer *peer = peer_find(core, id);
    if (peer)
        return peer;
    if ((peer = calloc(1, sizeof *peer)))
        peer->id = id;
    if (peer && table_add(&core->peers, peer, &peer->id, sizeof id))
        return peer;
    free(peer);
    core_halt_without_memory(core);
    return NULL;
}

void peer_free(struct core *core, struct peer *peer) {
    table_remove(&core->peers, peer);
    rchan_release(peer->card);
    rchan_release(peer->epitaph);
    free(peer);
}

bool peer_is_gone(struct core *core, int id) {
    const struct peer *peer = peer_find(core, id);
    return peer && peer->state == PEER_GONE;
}

void peer_drop_messages(struct peer *peer) {
    message_free_all(&peer->unsent);
    message_free_all(&peer->unread);
}

void members_tell_living(struct core *core, struct message draft) {
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->state == PEER_ALIVE)
            core_queue_copy(core, peer->id, draft);
}

static struct message joined(int id, rchan_value *card) {
    return (struct message){MESSAGE_JOINED, .numbers = {id}, .value = card};
}

static struct message dead(int id, int64_t epoch, bool left, const char *epitaph, int successor) {
    return (struct message){MESSAGE_DEAD, .code = left, .numbers = {id, epoch, successor},
                            .text = epitaph};
}

static void list_as_alive(struct core *core, int id, rchan_value *card) {
    struct message draft = joined(id, card);
    struct message *message = message_new(&draft);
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

/* The joiner is told of the dead before the living, so it has fenced them before it reads
 * a peer. */
void members_on_hello(struct core *core, const struct message *message) {
    int joiner = message->from;
    if (core->id != MASTER || peer_find(core, joiner)->state != PEER_UNANNOUNCED)
        return;
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->state == PEER_GONE)
            core_queue_copy(
                core, joiner,
                dead(peer->id, peer->death_epoch, peer->left, peer->epitaph, peer->successor));
    RCHAN_AUTO rchan_value *departed = departed_pack(core);
    core_queue_copy(core, joiner,
              (struct message){MESSAGE_PURGE, .numbers = {core->purged_epoch}, .value = departed});
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->state == PEER_ALIVE && peer->id != MASTER)
            core_queue_copy(core, joiner, joined(peer->id, peer->card));
    members_tell_living(core, joined(joiner, message->value));
}

void members_on_joined(struct core *core, struct message *message) {
    struct peer *peer = peer_get(core, (int)message->numbers[0]);
    if (!peer || peer->state != PEER_UNANNOUNCED) {
        message_free(message);
        return;
    }
    peer->state = PEER_ALIVE;
    peer->card = handle_share(message->value);
    core_queue_for_driver(core, message);
    DL_CONCAT(core->outbox, peer->unsent);
    DL_CONCAT(core->inbox, peer->unread);
    peer->unsent = peer->unread = NULL;
    objects_announce(core, peer);
}

void members_declare_gone(struct core *core, int id, bool left, const char *epitaph,
                          int successor) {
    members_tell_living(core, dead(id, core->epoch + 1, left, epitaph, successor));
}

void members_on_dead(struct core *core, struct message *message) {
    struct peer *peer = peer_get(core, (int)message->numbers[0]);
    if (peer && peer->id == core->id)
        core_halt(core, RCHAN_DIED, message->text ? message->text : "it was declared dead");
    if (!peer || core->halted || peer->state == PEER_GONE) {
        message_free(message);
        return;
    }
    peer->state = PEER_GONE;
    peer->epitaph = handle_share(message->text);
    peer->left = message->code;
    peer->death_epoch = message->numbers[1];
    peer->successor = (int)message->numbers[2];
    if (peer->successor && peer_get(core, peer->successor))
        peer_find(core, peer->successor)->is_replacement = true;
    rchan_release(peer->card);
    peer->card = NULL;
    peer_drop_messages(peer);
    core_queue_for_driver(core, message);

    objects_announce(core, peer);
    requests_fail(core, peer->id, RCHAN_DIED, peer->epitaph);
    references_forget_owner(core, peer->id);
    barrier_enter(core, peer->death_epoch);
}
