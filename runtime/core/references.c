/* Distributed reference counting. No object is freed while a living process holds it, and every
 * object is freed once none does, unless it is part of a cycle. There are three rules:
 *
 * 1. An object's owner keeps the set of processes that hold it, and frees the object when that set
 *    is empty. Each process counts its own handles. Only a process itself adds or deletes its
 *    entry.
 * 2. A process that sends a reference (the lender) pins it for the receiver (the borrower), and so
 *    stays a holder. The borrower sends ADD to the owner, even if it discards the message. The
 *    owner lists the borrower, and always sends UNPIN to the lender. Without the pin, the lender's
 *    DEL could reach the owner before the borrower's ADD, and the object would be freed too early.
 * 3. A process that has no handles, pins or pipelined items left for an object sends DEL to the
 *    owner.
 *
 * A dead process sends neither ADD nor DEL. barrier.c decides when it is safe to remove it. */
#include "runtime/core/references.h"

#include "runtime/core/members.h"
#include "runtime/core/objects.h"
#include "runtime/core/pipeline.h"
#include "runtime/core/trace_hook.h"

#include <utlist.h>

void references_delete_if_unused(struct core *core, struct use *use) {
    if (use->pipelines)
        pipelines_end_idle(core, use);
    if (use->handles || use->pins || use->pipelines)
        return;
    core_queue_copy(core, use->id.owner, (struct message){MESSAGE_DEL, .object = use->id});
    table_remove(&core->uses, use);
    free(use);
}

static void reference_destroy(void *handle) {
    struct reference *reference = handle;
    if (!reference->use)
        return;
    core_lock(reference->core);
    ASSERT(reference->use->handles > 0);
    reference->use->handles--;
    references_delete_if_unused(reference->core, reference->use);
    core_send_and_unlock(reference->core);
}

static bool count_use(struct core *core, struct reference *reference) {
    struct use *use = table_find(&core->uses, &reference->id, sizeof reference->id);
    if (!use) {
        use = calloc(1, sizeof *use);
        if (use)
            use->id = reference->id;
        if (!use || !table_add(&core->uses, use, &use->id, sizeof use->id)) {
            free(use);
            return false;
        }
    }
    use->handles++;
    reference->use = use;
    reference->core = core;
    return true;
}

struct reference *reference_arriving(rchan_kind kind, struct object_id id) {
    struct reference *reference = handle_new(kind, sizeof *reference, 0, reference_destroy);
    if (reference)
        reference->id = id;
    return reference;
}

struct reference *reference_first(struct core *core, rchan_kind kind, int owner) {
    ASSERT_LOCKED(core);
    struct object_id id = {owner, core->id, ++core->last_sequence};
    struct reference *reference = reference_arriving(kind, id);
    if (reference && count_use(core, reference))
        return reference;
    rchan_release(reference);
    return NULL;
}

/* `visit` returns false when it is out of memory, which halts the core. */
static void each_reference(struct core *core, const struct message *message, int peer,
                           bool (*visit)(struct core *core, struct reference *reference,
                                         int peer)) {
    for (size_t i = 0; i < message->value_count; i++) {
        const rchan_value *value = message->values[i];
        for (size_t j = 0; j < value->attachment_count; j++)
            if (is_reference(value->attachments[j]) &&
                !visit(core, (struct reference *)value->attachments[j], peer))
                core_halt_without_memory(core);
    }
}

static struct pin *find_pin(const struct use *use, int borrower) {
    struct pin *pin = NULL;
    LL_SEARCH_SCALAR(use->pins, pin, borrower, borrower);
    return pin;
}

static bool lend(struct core *core, struct reference *reference, int borrower) {
    ASSERT(reference->use && reference->use->handles > 0);
    if (peer_is_gone(core, reference->id.owner))
        return true;
    struct pin *pin = find_pin(reference->use, borrower);
    if (!pin) {
        pin = calloc(1, sizeof *pin);
        if (!pin)
            return false;
        pin->borrower = borrower;
        LL_PREPEND(reference->use->pins, pin);
        core->pins++;
    }
    pin->count++;
    TRACE_EVENT(core, EVENT_PIN, .id = reference->id, borrower, pin->count);
    return true;
}

static bool borrow(struct core *core, struct reference *reference, int lender) {
    struct peer *owner = peer_get(core, reference->id.owner);
    if (!owner || !count_use(core, reference))
        return false;
    owner->was_sent_add = true;
    core_queue_copy(core, owner->id,
                    (struct message){MESSAGE_ADD, .object = reference->id, .add = {lender}});
    return true;
}

void references_lend(struct core *core, const struct message *message) {
    each_reference(core, message, message->to, lend);
}

void references_borrow(struct core *core, const struct message *message) {
    each_reference(core, message, message->from, borrow);
}

void references_on_add(struct core *core, const struct message *message) {
    struct object *object = object_expect(core, message->object);
    if (object)
        object_add_holder(core, object, message->from);
    core_queue_copy(
        core, (int)message->add.lender,
        (struct message){MESSAGE_UNPIN, .object = message->object, .unpin = {message->from}});
}

static void remove_pin(struct core *core, struct use *use, struct pin *pin) {
    ASSERT(core->pins > 0);
    TRACE_EVENT(core, EVENT_UNPIN, .id = use->id, pin->borrower, 0);
    LL_DELETE(use->pins, pin);
    free(pin);
    core->pins--;
}

void references_on_unpin(struct core *core, const struct message *message) {
    struct use *use = table_find(&core->uses, &message->object, sizeof message->object);
    struct pin *pin = use ? find_pin(use, (int)message->unpin.borrower) : NULL;
    if (!pin)
        return;
    if (--pin->count)
        TRACE_EVENT(core, EVENT_UNPIN, .id = use->id, pin->borrower, pin->count);
    else
        remove_pin(core, use, pin);
    references_delete_if_unused(core, use);
}

void references_on_del(struct core *core, const struct message *message) {
    struct object *object = object_find(core, message->object);
    if (!object)
        return;
    object_remove_holder(core, object, message->from);
    if (!object->holder_count)
        object_free(core, object);
}

static bool is_purged(struct core *core, int id) {
    return peer_is_gone(core, id) && peer_find(core, id)->death_epoch <= core->purged_epoch;
}

static void drop_pins(struct core *core, struct use *use, bool only_purged) {
    for (struct pin *pin = use->pins, *next = NULL; pin; pin = next) {
        next = pin->next;
        if (!only_purged || is_purged(core, pin->borrower))
            remove_pin(core, use, pin);
    }
    references_delete_if_unused(core, use);
}

void references_forget_owner(struct core *core, int owner) {
    TABLE_EACH (struct use, use, &core->uses)
        if (use->id.owner == owner)
            drop_pins(core, use, false);
}

void references_purge(struct core *core) {
    TABLE_EACH (struct use, use, &core->uses)
        drop_pins(core, use, true);
    TABLE_EACH (struct object, object, &core->objects) {
        for (size_t i = object->holder_count; i-- > 0;)
            if (is_purged(core, object->holders[i]))
                object_remove_holder(core, object, object->holders[i]);
        if (!object->holder_count)
            object_free(core, object);
    }
}

void references_unpin_all(struct core *core) {
    TABLE_EACH (struct use, use, &core->uses)
        drop_pins(core, use, false);
}
