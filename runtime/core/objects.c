/* An object's life on its owner:
 *
 * 1. Its creator chooses the id, and sends MESSAGE_CREATE, or a MESSAGE_CALL that wants a future.
 *    The creator is the first holder.
 * 2. Each MESSAGE_OPERATE goes to the object's kind, which replies or parks it in a wait queue.
 * 3. references.c frees the object when its last holder has gone.
 *
 * A caller does not wait for its future to be created before it passes the reference on. So a
 * message from a third process can reach the owner before the creation does. One creator's ids
 * reach an owner in ascending order, which tells the two cases of an unknown id apart. An id above
 * the highest that this creator has made here is still to come: it gets a placeholder, where
 * requests wait until the creation arrives or the creator dies. A lower id has been freed. */
#include "runtime/core/objects.h"

#include "runtime/core/members.h"
#include "runtime/core/requests.h"
#include "runtime/core/trace_hook.h"

/* The wait queue in which a placeholder keeps the requests that came before its creation. */
enum { EARLY_REQUESTS };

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
    ASSERT(id.owner == core->id);
    object = handle_new(HANDLE_PRIVATE, sizeof *object, 0, object_destroy);
    if (object)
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
    TRACE_EVENT(core, EVENT_CREATE, .object = object);
    struct message *early = object->wait_queues[EARLY_REQUESTS];
    object->wait_queues[EARLY_REQUESTS] = NULL;
    for (struct message *next = NULL; early; early = next) {
        next = early->next;
        objects_on_operate(core, early);
    }
    return object;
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
    TRACE_EVENT(core, EVENT_CHANGE, .object = object);
}

void object_remove_holder(struct core *core, struct object *object, int holder) {
    if (!is_held_by(object, holder))
        return;
    size_t at = holder_position(object, holder);
    memmove(object->holders + at, object->holders + at + 1,
            (--object->holder_count - at) * sizeof holder);
    TRACE_EVENT(core, EVENT_CHANGE, .object = object);
}

static void object_set_label(struct core *core, struct object *object, const char *label) {
    rchan_release(object->label);
    object->label = retained(label);
    TRACE_EVENT(core, EVENT_CHANGE, .object = object);
}

static void reply_missing(struct core *core, struct message *message) {
    int creator = message->object.creator;
    if (peer_is_gone(core, creator))
        reply_failure(core, message, RCHAN_DIED, retained(peer_find(core, creator)->exit_reason));
    else
        reply_failure(core, message, RCHAN_NOT_FOUND,
                      text_format("process %d has no such object", core->id));
}

void object_free(struct core *core, struct object *object) {
    ASSERT(!object->holder_count || !object->kind || core->halted);
    TRACE_EVENT(core, EVENT_FREE, .object = object);
    table_remove(&core->objects, object);
    for (int queue = 0; queue < OBJECT_WAIT_QUEUES; queue++)
        while (object->wait_queues[queue])
            reply_missing(core, object_unpark(object, queue, object->wait_queues[queue]));
    if (object->kind && object->kind->before_free)
        object->kind->before_free(core, object);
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
    for (int queue = 0; queue < OBJECT_WAIT_QUEUES; queue++) {
        for (struct message *message = object->wait_queues[queue], *next = NULL; message;
             message = next) {
            next = message->next;
            if (message->from == peer)
                message_free(object_unpark(object, queue, message));
        }
    }
}

/* A dead process's requests are removed from every object before any kind is told. Otherwise one
 * object, in reacting, could make another hand an item to the dead process. */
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
        object->kind->on_member_change(core, object, peer->id);
        /* Guests come and go often, so only the objects that a guest holds are traced. */
        if (!is_guest(peer->id) || is_held_by(object, peer->id))
            TRACE_EVENT(core, EVENT_CHANGE, .object = object);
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

/* Finds or makes the object that a call needs, and passes the call to the driver to run. */
void objects_on_call(struct core *core, struct message *message) {
    if (message->code == CALL_METHOD) {
        message->target = retained(object_find_created(core, message->object));
        if (!message->target) {
            reply_missing(core, message);
            return;
        }
    } else if (message->code == CALL_FUTURE) {
        message->target = retained(create_named(core, "future", message));
        if (message->target)
            object_set_label(core, message->target, message->text);
        else
            core_halt_without_memory(core);
    }
    core_queue_for_driver(core, message);
}

static void write_holders(struct writer *writer, const void *subject) {
    const struct object *object = subject;
    write_list_start(writer, object->holder_count);
    for (size_t i = 0; i < object->holder_count; i++)
        write_integer(writer, object->holders[i]);
}

static void reply_holders(struct core *core, const struct object *object, struct message *message) {
    RCHAN_AUTO rchan_value *holders = NULL;
    if (value_build(&holders, write_holders, object))
        reply_failure(core, message, RCHAN_NO_MEMORY, NULL);
    else
        reply_value(core, message, holders);
}

static void operate(struct core *core, struct object *object, struct message *message) {
    ASSERT_LOCKED(core);
    if (message->code == OPERATION_HOLDERS) {
        reply_holders(core, object, message);
    } else if (message->code == OPERATION_LABEL) {
        object_set_label(core, object, message->text);
        reply_value(core, message, NULL);
    } else if (object->kind->operate) {
        object->kind->operate(core, object, message);
        TRACE_EVENT(core, EVENT_CHANGE, .object = object);
    } else {
        reply_failure(core, message, RCHAN_INVALID, text_copy("the object has no such operation"));
    }
}

void objects_on_operate(struct core *core, struct message *message) {
    struct object *object = object_expect(core, message->object);
    if (!object)
        reply_missing(core, message);
    else if (!object->kind)
        object_park(object, EARLY_REQUESTS, message);
    else
        operate(core, object, message);
}

void objects_on_cancel(struct core *core, const struct message *message) {
    struct object *object = object_find(core, message->object);
    for (int queue = 0; object && queue < OBJECT_WAIT_QUEUES; queue++) {
        for (struct message *parked = object->wait_queues[queue]; parked; parked = parked->next) {
            if (parked->from == message->from && parked->request == message->request) {
                reply_failure(core, object_unpark(object, queue, parked), RCHAN_TIMEOUT, NULL);
                TRACE_EVENT(core, EVENT_CHANGE, .object = object);
                return;
            }
        }
    }
    if (object && object->kind && object->kind->cancel)
        object->kind->cancel(object, message);
}
