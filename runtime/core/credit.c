#include "runtime/core/credit.h"

#include <rchan/array.h>

#include <sys/param.h>

enum { BATCH_BYTES = CREDIT_WINDOW_BYTES / 4 };

/* A call that has started and then blocks still holds its arguments. While one caller's running
 * calls hold more than this, no credit is returned to that caller. */
enum { MOST_UNFINISHED_BYTES = 512 << 20 };

void credit_spend(struct peer *callee, struct message *call) {
    const rchan_value *args = call->value;
    size_t bytes = CALL_BYTES + args->size;
    for (size_t i = 0; i < args->attachment_count; i++)
        bytes += handle_type(args->attachments[i]) == RCHAN_KIND_ARRAY
                     ? rchan_array_nbytes(args->attachments[i])
                     : CALL_BYTES;
    call->call.credit_bytes = (int64_t)MIN(bytes, CREDIT_WINDOW_BYTES);
    callee->spent.calls++;
    callee->spent.bytes += call->call.credit_bytes;
}

static void return_credit(struct core *core, struct peer *caller) {
    struct credit owed = caller->owed;
    if (owed.bytes < BATCH_BYTES || caller->unfinished_bytes > MOST_UNFINISHED_BYTES)
        return;
    caller->owed = (struct credit){0};
    core_queue_copy(core, caller->id, (struct message){MESSAGE_CREDIT, .credit = owed});
}

void credit_earn(struct core *core, const struct message *call) {
    struct peer *caller = peer_find(core, call->from);
    caller->owed.calls++;
    caller->owed.bytes += call->call.credit_bytes;
    caller->unfinished_bytes += call->code == CALL_DETACHED ? call->call.credit_bytes : 0;
    return_credit(core, caller);
}

void credit_end(struct core *core, const struct message *call) {
    if (call->code != CALL_DETACHED)
        return;
    struct peer *caller = peer_find(core, call->from);
    caller->unfinished_bytes -= call->call.credit_bytes;
    return_credit(core, caller);
}

void credit_probe(struct core *core, const struct peer *callee) {
    int64_t serial = ++peer_find(core, core->id)->last_probe;
    core_queue_copy(core, callee->id,
                    (struct message){MESSAGE_PROBE, .probe = {core->id, callee->id, serial}});
}

void credit_on_message(struct core *core, struct message *message) {
    struct credit *spent = &peer_find(core, message->from)->spent;
    spent->calls -= MIN(spent->calls, message->credit.calls);
    spent->bytes -= MIN(spent->bytes, message->credit.bytes);
    core_queue_for_driver(core, message);
}

/* A process passes each probe on only once, so a cycle that does not include the origin ends it. */
void credit_on_probe(struct core *core, struct message *message) {

    struct peer *origin = peer_find(core, (int)message->probe.origin);
    struct peer *callee = peer_find(core, (int)message->probe.callee);
    if (origin && callee && origin->id == core->id) {
        callee->spent.bytes = MIN(callee->spent.bytes, CREDIT_WINDOW_BYTES - BATCH_BYTES);
        core_queue_for_driver(core, message);
        return;
    }
    if (origin && message->probe.serial > origin->last_probe) {
        origin->last_probe = message->probe.serial;
        TABLE_EACH (struct peer, peer, &core->peers)
            if (peer->stalled_calls)
                core_queue_copy(core, peer->id,
                                (struct message){MESSAGE_PROBE, .probe = message->probe});
    }
    message_free(message);
}
