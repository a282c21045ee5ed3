/* The objects that this process owns. The runtime counts them, and holds the requests that wait on
 * them; what an object does is up to its kind's table of operations.
 *
 * To add a kind: fill in a struct object_kind, register it from a constructor, and write a proxy
 * that sends MESSAGE_CREATE and MESSAGE_OPERATE. channels/queue.c and channels/channel.c
 * do this. */
#pragma once

#include "runtime/core/core.h"

struct json_t;
struct object;
struct peer;

/* The operations that several kinds answer. A kind takes a range of its own from OPERATION_OF_KIND
 * on, and names it with operations_name, so that any process can say what a request is for. */
enum {
    OPERATION_HOLDERS, /* the runtime answers this one; the reply's value is a list of ids */
    OPERATION_PUT,     /* values; the reply's numbers: how many were stored */
    OPERATION_FETCH,
    OPERATION_WAIT,
    OPERATION_ISREADY, /* the reply's numbers: 0 or 1 */
    OPERATION_CANCEL,  /* of a call's future */
    OPERATION_LABEL,   /* the runtime answers this one too; text: the label */
    OPERATION_OF_KIND,
    MAX_OPERATION_CODES = 64,
};

/* All but `destroy` run under the lock. Only `name` is required. */
struct object_kind {
    const char *name;

    /* The state of a new object; NULL when out of memory. */
    void *(*create)(const struct message *message);

    /* Replies, or parks the message and replies later. A parked one may be cancelled. */
    void (*operate)(struct core *core, struct object *object, struct message *message);

    /* A request that is not parked has timed out. The kind may still be working on it. */
    void (*cancel)(struct object *object, const struct message *cancel);

    /* A process has joined, or it is gone and its parked messages are too. */
    void (*on_member_change)(struct core *core, struct object *object, const struct peer *peer);

    /* The last holder has gone. `destroy` follows, outside the lock. */
    void (*forget)(struct core *core, struct object *object);
    void (*destroy)(void *state);

    /* Adds its state to a JSON object. A brief one costs the same whatever the object holds. */
    void (*describe)(const struct object *object, struct json_t *facts, bool is_brief);

    struct object_kind *next;
};

enum { OBJECT_WAIT_QUEUES = 4 };

/* A handle, so that a running call can keep it. With no kind, it is a placeholder for an object
 * whose creation has been overtaken. */
struct object {
    struct table_row row;
    struct object_id id;
    const struct object_kind *kind;
    void *state;
    const char *label; /* counted text, or NULL */
    int *holders;      /* ascending */
    size_t holder_count;
    struct message *lines[OBJECT_WAIT_QUEUES]; /* parked requests; the kind says what each line is for */
};

/* Before any core starts. */
void object_kind_register(struct object_kind *kind);

/* NULL if it is not here, or is only a placeholder. */
struct object *object_find_created(struct core *core, struct object_id id);

/* These two also give placeholders. object_expect makes one if the creation is still to come. */
struct object *object_find(struct core *core, struct object_id id);
struct object *object_expect(struct core *core, struct object_id id);

/* Takes `state`, unless it returns NULL. The creator is the first holder. */
struct object *object_create(struct core *core, struct object_id id, const struct object_kind *kind,
                             void *state);

void object_park(struct object *object, int line, struct message *message);
struct message *object_unpark(struct object *object, int line, struct message *message);

void object_add_holder(struct core *core, struct object *object, int holder);
void object_remove_holder(struct core *core, struct object *object, int holder);
void object_set_label(struct core *core, struct object *object, const char *counted_text);
void object_free(struct core *core, struct object *object);

size_t objects_count(struct core *core);
void objects_announce(struct core *core, const struct peer *peer);
void objects_free_all(struct core *core);

void objects_on_create(struct core *core, struct message *message);
void objects_on_operate(struct core *core, struct message *message);
void objects_on_call(struct core *core, struct message *message);
void objects_on_cancel(struct core *core, const struct message *message);
