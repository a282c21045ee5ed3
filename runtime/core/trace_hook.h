/* What a core tells its witness, if it has one: all that a trace shows of the protocol. */
#pragma once

#include "runtime/core/core.h"

struct core_event {
    enum {
        EVENT_SEND,    /* message, count: its number on that link, from 1 */
        EVENT_RECEIVE, /* the same */
        EVENT_CREATE,  /* object */
        EVENT_CHANGE,  /* object */
        EVENT_FREE,    /* object */
        EVENT_PIN,     /* id, borrower, count: the pins that are now held for it */
        EVENT_UNPIN,   /* the same */
        EVENT_HALT,
    } type;
    const struct message *message;
    const struct object *object;
    struct object_id id;
    int borrower;
    uint64_t count;
};

/* With no witness, it costs one test. */
#define WITNESS(core, ...)                    \
    (__builtin_expect(!(core)->trace_hook, true) \
         ? (void)0                            \
         : (core)->trace_hook(core, &(struct core_event){__VA_ARGS__}))
