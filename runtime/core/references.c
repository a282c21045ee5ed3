/* Distributed reference counting: no object is freed while a living process holds it, and every one
 * is freed once none does, unless it is part of a cycle.
 *
 * 1. An object's owner keeps the set of processes that hold it, and frees it when that empties.
 *    Each process counts its own uses. Only a process itself adds or deletes its entry.
 * 2. A process that sends a reference pins it for the receiver, and so stays a holder. The receiver
 *    sends ADD to the owner, even if it discards the message. The owner lists it, and always sends
 *    UNPIN to the sender. Without the pin, the sender's DEL could overtake the receiver's ADD.
 * 3. A process with no uses and no pins left sends DEL.
 *
 * A dead process sends no DEL and no ADD. barrier.c decides when it is safe to act for it. */
#include "runtime/core/references.h"

#include "runtime/core/trace_hook.h"
#include "runtime/core/members.h"
#include "runtime/core/objects.h"

#include <utlist.h>

static void delete_if_unused(struct core *core, struct use *use) {
    if (use->handles || use->pins)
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
    reference->use->handles--;
    delete_if_unused(reference->core, reference->use);
    core_unlock(reference->core);
}

static bool count_use(struct core *core, struct reference *reference) {
    struct use *use = table_find(&core->uses, &reference->id, sizeof reference->id);
    if (!use) {
        if ((use = calloc(1, sizeof *use)))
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
    struct object_id id = {owner, core->id, ++core->last_sequence};
    struct reference *reference = reference_arriving(kind, id);
    if (reference && count_use(core, reference))
        return reference;
    rchan_release(reference);
    return NULL;
}

struct reference *reference_to_new(struct core *core, rchan_kind kind,
                                   const struct object_kind *operations, void *state) {
    struct reference *reference = reference_first(core, kind, core->id);
    if (reference && object_create(core, reference->id, operations, state))
        return reference;
    rchan_release(reference);
    return NULL;
}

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
    if (peer_is_gone(core, reference->id.owner))
        return true;
    struct pin *pin = find_pin(reference->use, borrower);
    if (!pin) {
        if (!(pin = calloc(1, sizeof *pin)))
            return false;
        pin->borrower = borrower;
        LL_PREPEND(reference->use->pins, pin);
        core->pins++;
    }
    pin->count++;
    WITNESS(core, EVENT_PIN, .id = reference->id, borrower, pin->count);
    return true;
}

static bool borrow(struct core *core, struct reference *reference, int lender) {
    struct peer *owner = peer_get(core, reference->id.owner);
    if (!owner || !count_use(core, reference))
        return false;
    owner->added_to = true;
    core_queue_copy(core, owner->id,
              (struct message){MESSAGE_ADD, .object = reference->id, .numbers = {lender}});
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
        core, (int)message->numbers[0],
        (struct message){MESSAGE_UNPIN, .object = message->object, .numbers = {message->from}});
}

static void remove_pin(struct core *core, struct use *use, struct pin *pin) {
    WITNESS(core, EVENT_UNPIN, .id = use->id, pin->borrower, 0);
    LL_DELETE(use->pins, pin);
    free(pin);
    core->pins--;
}

void references_on_unpin(struct core *core, const struct message *message) {
    struct use *use = table_find(&core->uses, &message->object, sizeof message->object);
    struct pin *pin = use ? find_pin(use, (int)message->numbers[0]) : NULL;
    if (!pin)
        return;
    if (--pin->count)
        WITNESS(core, EVENT_UNPIN, .id = use->id, pin->borrower, pin->count);
    else
        remove_pin(core, use, pin);
    delete_if_unused(core, use);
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
    delete_if_unused(core, use);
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
