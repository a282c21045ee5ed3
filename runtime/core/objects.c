/* An id is (owner, creator, sequence), and a creator's sequences reach an owner in order. A call
 * does not wait for its future to be made, so a third process's message can overtake the creation.
 * A sequence above the creator's highest therefore waits in a placeholder, which the creator's
 * death fails. A lower one that is missing has been freed, and is never made again. */
#include "runtime/core/objects.h"

#include "runtime/core/trace_hook.h"
#include "runtime/core/members.h"
#include "runtime/core/requests.h"

#include <utlist.h>

static struct object_kind *kinds;

void object_kind_register(struct object_kind *kind) { LL_PREPEND(kinds, kind); }

static void object_destroy(void *handle) {
    struct object *object = handle;
    if (object->kind && object->kind->destroy)
        object->kind->destroy(object->state);
    rchan_release(object->label);
    free(object->holders);
}

struct object *object_find(struct core *core, struct object_id id) {
    return table_find(&core->objects, &id, sizeof id);
}

struct object *object_find_created(struct core *core, struct object_id id) {
    struct object *object = object_find(core, id);
    return object && object->kind ? object : NULL;
}

struct object *object_expect(struct core *core, struct object_id id) {
    struct object *object = object_find(core, id);
    if (object)
        return object;
    const struct peer *creator = peer_get(core, id.creator);
    if (!creator || creator->state == PEER_GONE || id.sequence <= creator->highest_sequence)
        return NULL;
    if ((object = handle_new(HANDLE_PRIVATE, sizeof *object, 0, object_destroy)))
        object->id = id;
    if (!object || !table_add(&core->objects, object, &object->id, sizeof id)) {
        rchan_release(object);
        core_halt_without_memory(core);
        return NULL;
    }
    object_add_holder(core, object, id.creator);
    return object;
}

struct object *object_create(struct core *core, struct object_id id, const struct object_kind *kind,
                             void *state) {
    struct object *object = object_expect(core, id);
    if (!object || object->kind)
        return NULL;
    peer_find(core, id.creator)->highest_sequence = id.sequence;
    object->kind = kind;
    object->state = state;
    WITNESS(core, EVENT_CREATE, .object = object);
    struct message *early = object->lines[0];
    object->lines[0] = NULL;
    for (struct message *next = NULL; early; early = next) {
        next = early->next;
        objects_on_operate(core, early);
    }
    return object;
}

void object_park(struct object *object, int line, struct message *message) {
    DL_APPEND(object->lines[line], message);
}

struct message *object_unpark(struct object *object, int line, struct message *message) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(object->lines[line], message);
    return message;
}

static size_t holder_position(const struct object *object, int holder) {
    size_t at = 0;
    while (at < object->holder_count && object->holders[at] < holder)
        at++;
    return at;
}

static bool is_held_by(const struct object *object, int holder) {
    size_t at = holder_position(object, holder);
    return at < object->holder_count && object->holders[at] == holder;
}

void object_add_holder(struct core *core, struct object *object, int holder) {
    if (is_held_by(object, holder))
        return;
    size_t at = holder_position(object, holder);
    int *holders = realloc(object->holders, (object->holder_count + 1) * sizeof *holders);
    if (!holders) {
        core_halt_without_memory(core);
        return;
    }
    memmove(holders + at + 1, holders + at, (object->holder_count++ - at) * sizeof *holders);
    holders[at] = holder;
    object->holders = holders;
    WITNESS(core, EVENT_CHANGE, .object = object);
}

void object_remove_holder(struct core *core, struct object *object, int holder) {
    if (!is_held_by(object, holder))
        return;
    size_t at = holder_position(object, holder);
    memmove(object->holders + at, object->holders + at + 1,
            (--object->holder_count - at) * sizeof holder);
    WITNESS(core, EVENT_CHANGE, .object = object);
}

void object_set_label(struct core *core, struct object *object, const char *counted_text) {
    rchan_release(object->label);
    object->label = handle_share(counted_text);
    WITNESS(core, EVENT_CHANGE, .object = object);
}

static void reply_missing(struct core *core, struct message *message) {
    int creator = message->object.creator;
    if (peer_is_gone(core, creator))
        reply_failure(core, message, RCHAN_DIED, handle_share(peer_find(core, creator)->epitaph));
    else
        reply_failure(core, message, RCHAN_NOT_FOUND,
                      text_format("process %d has no such object", core->id));
}

void object_free(struct core *core, struct object *object) {
    WITNESS(core, EVENT_FREE, .object = object);
    table_remove(&core->objects, object);
    for (int line = 0; line < OBJECT_WAIT_QUEUES; line++)
        while (object->lines[line])
            reply_missing(core, object_unpark(object, line, object->lines[line]));
    if (object->kind && object->kind->forget)
        object->kind->forget(core, object);
    rchan_release(object);
}

size_t objects_count(struct core *core) {
    size_t count = 0;
    TABLE_EACH (struct object, object, &core->objects)
        count += object->kind != NULL;
    return count;
}

void objects_free_all(struct core *core) {
    TABLE_EACH (struct object, object, &core->objects)
        object_free(core, object);
}

static void drop_parked_from(struct object *object, int peer) {
    for (int line = 0; line < OBJECT_WAIT_QUEUES; line++) {
        for (struct message *message = object->lines[line], *next = NULL; message; message = next) {
            next = message->next;
            if (message->from == peer)
                message_free(object_unpark(object, line, message));
        }
    }
}

/* A dead process's requests leave every object before any kind acts, as one object can wake
 * another. */
void objects_announce(struct core *core, const struct peer *peer) {
    TABLE_EACH (struct object, object, &core->objects) {
        if (peer->state != PEER_GONE)
            break;
        drop_parked_from(object, peer->id);
        if (!object->kind && object->id.creator == peer->id)
            object_free(core, object);
    }
    TABLE_EACH (struct object, object, &core->objects) {
        if (!object->kind || !object->kind->on_member_change)
            continue;
        object->kind->on_member_change(core, object, peer);
        /* Guests come and go all the time, and change only what they hold. */
        if (!is_guest(peer->id) || is_held_by(object, peer->id))
            WITNESS(core, EVENT_CHANGE, .object = object);
    }
}

static struct object *create_named(struct core *core, const char *name,
                                   const struct message *message) {
    const struct object_kind *kind = kinds;
    while (kind && !(name && !strcmp(kind->name, name)))
        kind = kind->next;
    void *state = kind ? kind->create(message) : NULL;
    struct object *object = state ? object_create(core, message->object, kind, state) : NULL;
    if (state && !object)
        kind->destroy(state);
    return object;
}

void objects_on_create(struct core *core, struct message *message) {
    if (create_named(core, message->text, message))
        reply_value(core, message, NULL);
    else
        reply_failure(core, message, RCHAN_NO_MEMORY,
                      text_format("process %d could not make the object", core->id));
}

void objects_on_call(struct core *core, struct message *message) {
    if (message->code == CALL_METHOD &&
        !(message->target = handle_share(object_find_created(core, message->object)))) {
        reply_missing(core, message);
        return;
    }
    if (message->code == CALL_FUTURE &&
        !(message->target = handle_share(create_named(core, "future", message))))
        core_halt_without_memory(core);
    else if (message->code == CALL_FUTURE)
        object_set_label(core, message->target, message->text);
    core_queue_for_driver(core, message);
}

static void write_holders(struct writer *writer, const void *subject) {
    const struct object *object = subject;
    msgpack_pack_array(&writer->packer, object->holder_count);
    for (size_t i = 0; i < object->holder_count; i++)
        msgpack_pack_int(&writer->packer, object->holders[i]);
}

static void reply_holders(struct core *core, const struct object *object, struct message *message) {
    RCHAN_AUTO rchan_value *holders = NULL;
    if (value_build(&holders, write_holders, object))
        reply_failure(core, message, RCHAN_NO_MEMORY, NULL);
    else
        reply_value(core, message, holders);
}

static void operate(struct core *core, struct object *object, struct message *message) {
    if (message->code == OPERATION_HOLDERS) {
        reply_holders(core, object, message);
    } else if (message->code == OPERATION_LABEL) {
        object_set_label(core, object, message->text);
        reply_value(core, message, NULL);
    } else if (object->kind->operate) {
        object->kind->operate(core, object, message);
        WITNESS(core, EVENT_CHANGE, .object = object);
    } else {
        reply_failure(core, message, RCHAN_INVALID, text_copy("the object has no such operation"));
    }
}

void objects_on_operate(struct core *core, struct message *message) {
    struct object *object = object_expect(core, message->object);
    if (!object)
        reply_missing(core, message);
    else if (!object->kind)
        object_park(object, 0, message);
    else
        operate(core, object, message);
}

void objects_on_cancel(struct core *core, const struct message *message) {
    struct object *object = object_find(core, message->object);
    for (int line = 0; object && line < OBJECT_WAIT_QUEUES; line++) {
        for (struct message *parked = object->lines[line]; parked; parked = parked->next) {
            if (parked->from == message->from && parked->request == message->request) {
                reply_failure(core, object_unpark(object, line, parked), RCHAN_TIMEOUT, NULL);
                WITNESS(core, EVENT_CHANGE, .object = object);
                return;
            }
        }
    }
    if (object && object->kind && object->kind->cancel)
        object->kind->cancel(object, message);
}
