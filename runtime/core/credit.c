#include "runtime/core/credit.h"

#include <rchan/array.h>

#include <sys/param.h>

enum { BATCH_BYTES = CREDIT_WINDOW_BYTES / 4 };

/* Calls that start and then block keep their arguments. Past this, they earn nothing yet. */
enum { MOST_UNFINISHED_BYTES = 512 << 20 };

void credit_spend(struct peer *callee, struct message *call) {
    const rchan_value *args = call->value;
    size_t bytes = CALL_BYTES + args->size;
    for (size_t i = 0; i < args->attachment_count; i++)
        bytes += handle_type(args->attachments[i]) == RCHAN_KIND_ARRAY
                     ? rchan_array_nbytes(args->attachments[i])
                     : CALL_BYTES;
    call->numbers[0] = (int64_t)MIN(bytes, CREDIT_WINDOW_BYTES);
    callee->spent.calls++;
    callee->spent.bytes += call->numbers[0];
}

static void pay(struct core *core, struct peer *caller) {
    struct credit owed = caller->owed;
    if (owed.bytes < BATCH_BYTES || caller->unfinished_bytes > MOST_UNFINISHED_BYTES)
        return;
    caller->owed = (struct credit){0};
    core_queue_copy(
        core, caller->id,
        (struct message){MESSAGE_CREDIT, .numbers = {(int64_t)owed.calls, (int64_t)owed.bytes}});
}

void credit_earn(struct core *core, const struct message *call) {
    struct peer *caller = peer_find(core, call->from);
    caller->owed.calls++;
    caller->owed.bytes += call->numbers[0];
    caller->unfinished_bytes += call->code == CALL_DETACHED ? call->numbers[0] : 0;
    pay(core, caller);
}

void credit_end(struct core *core, const struct message *call) {
    if (call->code != CALL_DETACHED)
        return;
    struct peer *caller = peer_find(core, call->from);
    caller->unfinished_bytes -= call->numbers[0];
    pay(core, caller);
}

void credit_probe(struct core *core, const struct peer *callee) {
    int64_t serial = ++peer_find(core, core->id)->last_probe;
    core_queue_copy(core, callee->id,
              (struct message){MESSAGE_PROBE, .numbers = {core->id, callee->id, serial}});
}

void credit_on_message(struct core *core, struct message *message) {
    struct credit *spent = &peer_find(core, message->from)->spent;
    spent->calls -= MIN(spent->calls, (uint64_t)message->numbers[0]);
    spent->bytes -= MIN(spent->bytes, (uint64_t)message->numbers[1]);
    core_queue_for_driver(core, message);
}

void credit_on_probe(struct core *core, struct message *message) {
    const int64_t *numbers = message->numbers;
    struct peer *origin = peer_find(core, (int)numbers[0]);
    struct peer *callee = peer_find(core, (int)numbers[1]);
    if (origin && callee && origin->id == core->id) {
        callee->spent.bytes = MIN(callee->spent.bytes, CREDIT_WINDOW_BYTES - BATCH_BYTES);
        core_queue_for_driver(core, message);
        return;
    }
    if (origin && numbers[2] > origin->last_probe) {
        origin->last_probe = numbers[2];
        TABLE_EACH (struct peer, peer, &core->peers)
            if (peer->stalled_calls)
                core_queue_copy(core, peer->id,
                          (struct message){MESSAGE_PROBE,
                                           .numbers = {numbers[0], numbers[1], numbers[2]}});
    }
    message_free(message);
}
