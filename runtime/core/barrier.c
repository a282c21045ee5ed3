/* The barrier after each death. A dead process may have passed a reference on, and the receiver's
 * ADD may still be on its way. So its place among the holders, and the pins held for it, must stay
 * until every such ADD has arrived. These rules follow those of references.c:
 *
 * 4. The master numbers each death: the epoch. A process that hears of one reads nothing more from
 *    the dead, and sends SYNC to each owner that it has ever sent an ADD. A link keeps its order,
 *    so the answer proves that the ADDs arrived. When all have answered or died, it sends SETTLED.
 * 5. When all the living have settled the newest epoch, the master sends PURGE. An older epoch will
 *    not do, as a process that settled it may since have passed a reference on and died. */
#include "runtime/core/barrier.h"

#include "runtime/core/departed.h"
#include "runtime/core/members.h"
#include "runtime/core/references.h"

static void settle_if_synced(struct core *core) {
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->sync_due)
            return;
    core_queue_copy(core, MASTER, (struct message){MESSAGE_SETTLED, .numbers = {core->epoch}});
}

void barrier_enter(struct core *core, int64_t epoch) {
    if (epoch > core->epoch)
        core->epoch = epoch;
    TABLE_EACH (struct peer, peer, &core->peers) {
        peer->sync_due = peer->added_to && peer->state != PEER_GONE;
        if (peer->sync_due)
            core_queue_copy(core, peer->id, (struct message){MESSAGE_SYNC, .numbers = {core->epoch}});
    }
    settle_if_synced(core);
}

void barrier_on_sync(struct core *core, const struct message *message) {
    core_queue_copy(core, message->from,
              (struct message){MESSAGE_SYNCED, .numbers = {message->numbers[0]}});
}

void barrier_on_synced(struct core *core, const struct message *message) {
    if (message->numbers[0] != core->epoch)
        return;
    peer_find(core, message->from)->sync_due = false;
    settle_if_synced(core);
}

void barrier_on_settled(struct core *core, const struct message *message) {
    peer_find(core, message->from)->settled_epoch = message->numbers[0];
    if (core->purged_epoch == core->epoch)
        return;
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->state == PEER_ALIVE && peer->settled_epoch < core->epoch)
            return;
    members_tell_living(core, (struct message){MESSAGE_PURGE, .numbers = {core->epoch}});
}

void barrier_on_purge(struct core *core, const struct message *message) {
    if (message->numbers[0] <= core->purged_epoch)
        return;
    core->purged_epoch = message->numbers[0];
    references_purge(core);
    departed_unpack(core, message->value);
    departed_collect(core);
}
