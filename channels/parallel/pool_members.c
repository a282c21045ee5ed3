/* It runs under the core's lock. A member is lent to a process with a ticket, and comes back with
 * that ticket from its own call, or when the borrower dies. */
#include "channels/parallel/pool_members.h"

#include "runtime/core/describe.h"
#include "runtime/core/members.h"
#include "runtime/core/requests.h"

#include <utlist.h>

enum { TAKERS };

struct member {
    struct member *prev, *next;
    int id;
    int borrower; /* 0 while it is idle */
    int64_t ticket;
    rchan_value *keeper; /* the object on that worker which holds the state */
};

struct roll {
    struct member *members; /* those that have been idle longest come first */
    size_t count;
    bool follows_cluster, has_stand_in;
    int64_t last_ticket;
    rchan_value *state;
    const char *epitaph; /* of the latest member to go */
};

static struct member *find(const struct roll *roll, int id) {
    struct member *member = NULL;
    DL_SEARCH_SCALAR(roll->members, member, id, id);
    return member;
}

static void enrol(struct core *core, struct roll *roll, int id) {
    while (peer_is_gone(core, id) && peer_find(core, id)->successor)
        id = peer_find(core, id)->successor;
    if (find(roll, id) || peer_is_gone(core, id))
        return;
    struct member *member = calloc(1, sizeof *member);
    if (!member) {
        core_halt_without_memory(core);
        return;
    }
    member->id = id;
    DL_APPEND(roll->members, member);
    roll->count++;
}

static void strike(struct roll *roll, struct member *member) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(roll->members, member);
    roll->count--;
    rchan_release(member->keeper);
    free(member);
}

/* A successor is a member from the start, but is lent only once it has joined. */
static void settle(struct core *core, struct object *object) {
    struct roll *roll = object->state;
    for (struct member *member = roll->members; member && object->lines[TAKERS];
         member = member->next) {
        const struct peer *peer = peer_find(core, member->id);
        if (member->borrower || !peer || peer->state != PEER_ALIVE)
            continue;
        struct message *taker = object_unpark(object, TAKERS, object->lines[TAKERS]);
        member->borrower = taker->from;
        member->ticket = taker->numbers[0] ? 0 : ++roll->last_ticket;
        taker->numbers[LOAN_WORKER] = member->id;
        taker->numbers[LOAN_TICKET] = member->ticket;
        taker->numbers[LOAN_IS_KEPT] = member->keeper != NULL;
        taker->numbers[LOAN_MEMBERS] = (int64_t)roll->count;
        reply_value(core, taker,
                    !member->ticket  ? NULL
                    : member->keeper ? member->keeper
                                     : roll->state);
    }
    while (!roll->members && object->lines[TAKERS])
        reply_failure(core, object_unpark(object, TAKERS, object->lines[TAKERS]),
                      RCHAN_DIED,
                      text_format("no worker is left in the pool%s%s", roll->epitaph ? ": " : "",
                                  roll->epitaph ? roll->epitaph : ""));
}

static void take_back(struct core *core, struct roll *roll, struct message *message) {
    struct member *member = find(roll, (int)message->numbers[LOAN_WORKER]);
    int64_t ticket = message->numbers[LOAN_TICKET];
    if (member && message->value && !member->keeper)
        member->keeper = handle_share(message->value);
    if (member && member->ticket == ticket && (ticket || member->borrower == message->from)) {
        member->borrower = 0;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
        DL_DELETE(roll->members, member);
        DL_APPEND(roll->members, member);
    } else if (!ticket && (member || !peer_is_gone(core, (int)message->numbers[LOAN_WORKER]))) {
        reply_failure(core, message, RCHAN_INVALID,
                      text_copy("this process has not taken that worker from the pool"));
        return;
    }
    reply_value(core, message, NULL);
}

static void write_ids(struct writer *writer, const void *subject) {
    const struct roll *roll = subject;
    msgpack_pack_array(&writer->packer, roll->count);
    for (int last = 0, next = 0;; last = next, next = 0) {
        for (const struct member *member = roll->members; member; member = member->next)
            if (member->id > last && (!next || member->id < next))
                next = member->id;
        if (!next)
            return;
        msgpack_pack_int(&writer->packer, next);
    }
}

static void roll_operate(struct core *core, struct object *object, struct message *message) {
    struct roll *roll = object->state;
    RCHAN_AUTO rchan_value *ids = NULL;
    if (message->code == POOL_TAKE) {
        object_park(object, TAKERS, message);
    } else if (message->code == POOL_RETURN) {
        take_back(core, roll, message);
    } else if (message->code == POOL_ADD) {
        enrol(core, roll, (int)message->numbers[LOAN_WORKER]);
        reply_value(core, message, NULL);
    } else if (value_build(&ids, write_ids, roll)) {
        reply_failure(core, message, RCHAN_NO_MEMORY, NULL);
    } else {
        reply_value(core, message, ids);
    }
    settle(core, object);
}

static void roll_announce(struct core *core, struct object *object, const struct peer *peer) {
    struct roll *roll = object->state;
    struct member *its = find(roll, peer->id);
    if (peer->state == PEER_ALIVE && roll->follows_cluster && !is_guest(peer->id)) {
        enrol(core, roll, peer->id);
        if (roll->has_stand_in)
            strike(roll, find(roll, members_stand_in(core)));
        roll->has_stand_in = false;
    } else if (peer->state == PEER_GONE && its) {
        strike(roll, its);
        enrol(core, roll, peer->id);
        rchan_release(roll->epitaph);
        roll->epitaph = handle_share(peer->epitaph);
    }
    for (struct member *member = roll->members; member; member = member->next)
        if (peer->state == PEER_GONE && member->borrower == peer->id)
            member->borrower = 0;
    settle(core, object);
}

static void roll_destroy(void *state) {
    struct roll *roll = state;
    while (roll->members)
        strike(roll, roll->members);
    rchan_release(roll->state);
    rchan_release(roll->epitaph);
    free(roll);
}

static const struct object_kind roll_kind = {"pool", .operate = roll_operate,
                                             .on_member_change = roll_announce, .destroy = roll_destroy};

__attribute__((constructor)) static void name_operations(void) {
    operations_register_names((const char *[MAX_OPERATION_CODES]){[POOL_TAKE] = "pool_take",
                                                         [POOL_RETURN] = "pool_return",
                                                         [POOL_ADD] = "pool_add",
                                                         [POOL_LIST] = "pool_list"});
}

struct reference *pool_create(struct core *core, const int *ids, size_t count,
                              const rchan_value *state) {
    struct roll *roll = calloc(1, sizeof *roll);
    if (!roll)
        return NULL;
    roll->follows_cluster = !ids;
    roll->state = handle_share(state);
    for (size_t i = 0; ids && i < count; i++)
        enrol(core, roll, ids[i]);
    TABLE_EACH (struct peer, peer, &core->peers)
        if (!ids && peer->id != MASTER && !is_guest(peer->id) &&
            (peer->state == PEER_ALIVE || peer->is_replacement))
            enrol(core, roll, peer->id);
    if (!ids && !roll->members) {
        enrol(core, roll, members_stand_in(core));
        roll->has_stand_in = roll->members;
    }
    struct reference *reference = reference_to_new(core, RCHAN_KIND_POOL, &roll_kind, roll);
    if (!reference)
        roll_destroy(roll);
    return reference;
}
