/* Who is in the cluster. The master announces every join and death, so all processes hear of them
 * in one order. A process that leaves on request is announced as a death, once it has exited. */
#pragma once

#include "runtime/core/core.h"

struct credit {
    uint64_t calls, bytes;
};

struct peer {
    struct table_row row;
    int id;
    enum { PEER_UNANNOUNCED, PEER_ALIVE, PEER_GONE } state;
    rchan_value *card;               /* while it is alive */
    struct message *unsent, *unread; /* wait until it is announced */
    bool was_contacted;
    bool may_join; /* on the master, by its driver: it may join */
    bool is_replacement;
    int silent_ticks;        /* on the master */
    bool is_shunned;         /* it sent junk */
    bool is_observer;        /* a guest that only looks at the others */
    uint64_t sent, received; /* messages, other than heartbeats */

    struct credit spent, owed; /* on calls to it, and for calls from it */
    uint64_t unfinished_bytes; /* of its detached calls that have started here */
    int stalled_calls;         /* of ours, that wait for its credit and let no other start */
    int64_t last_probe;        /* that it began */

    const char *epitaph; /* once it is gone */
    bool left;           /* rather than died */
    int64_t death_epoch;
    int successor; /* the worker that is being started in its place, or 0 */

    uint64_t highest_sequence; /* of the objects that it has created here */
    int64_t counting_balance;  /* ADDs, UNPINs and DELs sent to it, less those from it */
    bool added_to;             /* it has been sent an ADD */
    bool sync_due;             /* it has yet to answer the newest SYNC */
    int64_t settled_epoch;     /* on the master */
};

/* NULL if that process was never heard of. A guest's record lasts only while the lock is held. */
struct peer *peer_find(struct core *core, int id);

/* Makes an unannounced one if it must. NULL only if the core has halted. */
struct peer *peer_get(struct core *core, int id);

void peer_free(struct core *core, struct peer *peer);
bool peer_is_gone(struct core *core, int id);
void peer_drop_messages(struct peer *peer);

/* Who does the work while there are no workers. */
static inline int members_stand_in(const struct core *core) {
    return is_guest(core->id) ? core->id : MASTER;
}

/* Makes a core know itself, and then its master, which it asks to admit it. */
void members_start(struct core *core, rchan_value *own_endpoint, rchan_value *master_endpoint);

/* On the master: a process has exited, admitted or not. */
void members_declare_gone(struct core *core, int id, bool left, const char *epitaph, int successor);

void members_tell_living(struct core *core, struct message draft);

void members_on_hello(struct core *core, const struct message *message);
void members_on_joined(struct core *core, struct message *message);
void members_on_dead(struct core *core, struct message *message);
