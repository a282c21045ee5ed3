/* The barrier after each death decides when the dead process can be removed from the lists of
 * holders. Just before it died, that process may have passed a reference on, and the receiver's ADD
 * may still be on its way to the owner. So the dead process must stay a holder, and the pins held
 * for it must stay, until every such ADD has arrived. These rules follow the three in references.c:
 *
 * 4. The master numbers each death, and that number is the epoch. A process that hears of a death
 *    reads nothing more from the dead process, and sends SYNC to each owner that it has ever sent
 *    an ADD. A link keeps its order, so the answer, SYNCED, proves that those ADDs have arrived.
 *    When every owner has answered or died, the process sends SETTLED to the master.
 * 5. When all the living have settled the newest epoch, the master sends PURGE, and each process
 *    removes the dead. Settling an older epoch is not enough, because a process that settled it may
 *    since have passed a reference on and died. */
#include "runtime/core/barrier.h"

#include "runtime/core/departed.h"
#include "runtime/core/members.h"
#include "runtime/core/references.h"

static void settle_if_synced(struct core *core) {
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->sync_due)
            return;
    core_queue_copy(core, MASTER, (struct message){MESSAGE_SETTLED, .barrier = {core->epoch}});
}

void barrier_enter(struct core *core, int64_t epoch) {
    if (epoch > core->epoch)
        core->epoch = epoch;
    TABLE_EACH (struct peer, peer, &core->peers) {
        peer->sync_due = peer->was_sent_add && peer->state != PEER_GONE;
        if (peer->sync_due)
            core_queue_copy(core, peer->id,
                            (struct message){MESSAGE_SYNC, .barrier = {core->epoch}});
    }
    settle_if_synced(core);
}

void barrier_on_sync(struct core *core, const struct message *message) {
    core_queue_copy(core, message->from,
                    (struct message){MESSAGE_SYNCED, .barrier = {message->barrier.epoch}});
}

void barrier_on_synced(struct core *core, const struct message *message) {
    if (message->barrier.epoch != core->epoch)
        return;
    peer_find(core, message->from)->sync_due = false;
    settle_if_synced(core);
}

void barrier_on_settled(struct core *core, const struct message *message) {
    ASSERT(core->id == MASTER);
    peer_find(core, message->from)->settled_epoch = message->barrier.epoch;
    if (core->purged_epoch == core->epoch)
        return;
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->state == PEER_ALIVE && peer->settled_epoch < core->epoch)
            return;
    members_broadcast(core, (struct message){MESSAGE_PURGE, .barrier = {core->epoch}});
}

void barrier_on_purge(struct core *core, const struct message *message) {
    if (message->barrier.epoch <= core->purged_epoch)
        return;
    core->purged_epoch = message->barrier.epoch;
    references_purge(core);
    departed_unpack(core, message->value);
    departed_collect(core);
}
