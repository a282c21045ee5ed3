/* The events that a core reports to its trace hook, if it has one. The hook runs under the lock. */
#pragma once

#include "runtime/core/core.h"

/* Each type's comment names the members that it sets. */
struct core_event {
    enum {
        EVENT_SEND,    /* `message`; `count` numbers the messages to that peer, from 1 */
        EVENT_RECEIVE, /* `message`; `count` numbers the messages from that peer, from 1 */
        EVENT_CREATE,  /* `object` */
        EVENT_CHANGE,  /* `object` */
        EVENT_FREE,    /* `object` */
        EVENT_PIN,     /* `id`, `borrower`; `count` is how many pins that borrower now has */
        EVENT_UNPIN,   /* as EVENT_PIN */
        EVENT_HALT,
    } type;
    const struct message *message;
    const struct object *object;
    struct object_id id;
    int borrower;
    uint64_t count;
};

/* The arguments after `core` initialise the event. They are not evaluated if there is no hook. */
#define TRACE_EVENT(core, ...)                   \
    (__builtin_expect(!(core)->trace_hook, true) \
         ? (void)0                               \
         : (core)->trace_hook(core, &(struct core_event){__VA_ARGS__}))
