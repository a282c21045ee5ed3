/* The objects that this process owns.
 *
 * The core keeps each object's holders, and the requests that wait on it. What an object does is up
 * to its kind, which is a table of callbacks. future.c is the smallest example of a kind. */
#pragma once

#include "runtime/base/assert.h"
#include "runtime/base/table.h"
#include "runtime/core/message.h"

#include <utlist.h>

struct core;
struct json_t;
struct object;
struct peer;

/* The operations that several kinds answer. A kind numbers its own operations in a range that
 * starts at OPERATION_OF_KIND or later, and that no other kind uses. */
enum {
    OPERATION_HOLDERS, /* the core answers it; the reply's value is the list of holders */
    OPERATION_PUT,     /* stores the message's values; it and its reply use `put` */
    OPERATION_FETCH,   /* waits for a value, and replies with it; the reply uses `outcome` */
    OPERATION_WAIT,    /* as OPERATION_FETCH, but the reply has no value */
    OPERATION_ISREADY, /* the reply uses `readiness` */
    OPERATION_CANCEL,  /* cancels the call that will write this future */
    OPERATION_LABEL,   /* the core answers it; `text` is the object's new label */

    /* A channel answers these for pipeline.h. They all use `put`. */
    OPERATION_WINDOW,       /* asks how many items a pipeline may have on their way */
    OPERATION_PUT_LIST,     /* stores each item of the message's value, which is a list */
    OPERATION_END_PIPELINE, /* the owner may forget the pipeline; it gets no reply */
    OPERATION_OF_KIND,
    MAX_OPERATION_CODES = 64,
};

/* Every callback but `destroy` runs under the core's lock, and must not wait. Any may be NULL,
 * except that a registered kind needs `create` and `destroy`. */
struct object_kind {
    const char *name;

    /* Returns the state of a new object, or NULL when out of memory. */
    void *(*create)(const struct message *message);

    /* Handles MESSAGE_OPERATE. It either replies, or parks the request and replies later. The core
     * removes a parked request by itself if that times out or its sender dies. */
    void (*operate)(struct core *core, struct object *object, struct message *message);

    /* Stores a value that this process puts, if that can succeed at once. It spares a put on one's
     * own object its messages. If it returns false, the put goes to `operate` as any other does. */
    bool (*try_put)(struct core *core, struct object *object, const rchan_value *value);

    /* Is called when a request times out and is not parked. The kind may still be working on it. */
    void (*cancel)(struct object *object, const struct message *cancel);

    /* Is called when process `id` has joined or gone. If it has gone, its parked requests have
     * been removed already. */
    void (*on_member_change)(struct core *core, struct object *object, int id);

    /* `before_free` is called when the last holder has gone. `destroy` follows, without the lock.
     */
    void (*before_free)(struct core *core, struct object *object);
    void (*destroy)(void *state);

    /* Adds the object's state to a JSON object. A brief description is made for every traced event,
     * so its cost must not depend on how much the object holds. */
    void (*describe)(const struct object *object, struct json_t *json, bool is_brief);

    struct object_kind *next;
};

enum { OBJECT_WAIT_QUEUES = 5 };

/* An object is a handle, so that a call that is running can keep it after it has left the table. */
struct object {
    struct table_row row;
    struct object_id id;
    const struct object_kind *kind; /* NULL in a placeholder, which objects.c explains */
    void *state;
    const char *label; /* reference-counted text, or NULL */
    int *holders;      /* process ids, in ascending order */
    size_t holder_count;

    /* The parked requests, oldest first. The kind decides what each queue is for. */
    struct message *wait_queues[OBJECT_WAIT_QUEUES];
};

/* Lets MESSAGE_CREATE name this kind. Call it from a constructor, before any core starts. */
void object_kind_register(struct object_kind *kind);

/* Returns the object or its placeholder, or NULL. object_find_created ignores placeholders. */
struct object *object_find(struct core *core, struct object_id id);
struct object *object_find_created(struct core *core, struct object_id id);

/* Like object_find, but makes a placeholder if the object's creation may still be on its way. */
struct object *object_expect(struct core *core, struct object_id id);

/* Makes an object, with its creator as the first holder. It takes ownership of `state`, unless it
 * fails and returns NULL. */
struct object *object_create(struct core *core, struct object_id id, const struct object_kind *kind,
                             void *state);

/* Adds a request to the end of a wait queue. */
static inline void object_park(struct object *object, int queue, struct message *message) {
    ASSERT(queue >= 0 && queue < OBJECT_WAIT_QUEUES);
    DL_APPEND(object->wait_queues[queue], message);
}

/* Removes a request from a wait queue, and returns it. */
static inline struct message *object_unpark(struct object *object, int queue,
                                            struct message *message) {
    ASSERT(object->wait_queues[queue] && message->prev);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(object->wait_queues[queue], message);
    return message;
}

/* Adding a holder that is listed already, or removing one that is not, does nothing. */
void object_add_holder(struct core *core, struct object *object, int holder);
void object_remove_holder(struct core *core, struct object *object, int holder);

/* Removes an object from the table, and fails the requests that are parked on it. */
void object_free(struct core *core, struct object *object);

/* Returns how many objects this process owns, not counting placeholders. */
size_t objects_count(struct core *core);

/* Tells every object that a process has joined or gone. */
void objects_announce(struct core *core, const struct peer *peer);

void objects_free_all(struct core *core);

void objects_on_create(struct core *core, struct message *message);
void objects_on_operate(struct core *core, struct message *message);
void objects_on_call(struct core *core, struct message *message);
void objects_on_cancel(struct core *core, const struct message *message);
