/* Which processes are in the cluster. members.c tells how they join and leave. */
#pragma once

#include "runtime/core/core.h"

/* What this process knows about one process of the cluster, which may be itself. */
struct peer {
    struct table_row row;
    int id;
    enum { PEER_UNANNOUNCED, PEER_ALIVE, PEER_GONE } state;
    rchan_value *endpoint;           /* how the driver reaches it; set only while it is alive */
    struct message *unsent, *unread; /* messages to and from it that wait for its announcement */
    struct outbox outbox;
    bool was_contacted;      /* this process has sent it a message */
    bool may_join;           /* on the master: the driver has given out this id */
    bool is_replacement;     /* it is started in place of a worker that died */
    bool is_observer;        /* it is a guest that only takes snapshots */
    uint64_t sent, received; /* counts of messages, other than heartbeats */

    /* Failure detection. */
    int64_t silent_ticks; /* on the master: the ticks since it was heard from or excused */
    int64_t recheck_tick; /* the count at which its silence is reported again early, or 0 */
    bool is_quarantined;  /* it broke the protocol, so its messages are discarded */

    /* Flow control. */
    struct credit spent;       /* on our calls to it, and not yet returned */
    struct credit owed;        /* for its calls that have started here, and not yet returned */
    uint64_t unfinished_bytes; /* the cost of its detached calls that are running here */
    int stalled_calls;  /* our calls that wait for its credit and keep others from starting */
    int64_t last_probe; /* the serial number of the newest probe that it originated */

    /* These are set once it is gone. */
    const char *exit_reason;
    bool has_left; /* it left in order, and did not die */
    int64_t death_epoch;
    int replacement; /* the worker that is started in its place, or 0 */

    /* Objects, reference counting and the barrier. */
    uint64_t highest_sequence; /* of the objects that it has created on this process */
    int64_t counting_balance;  /* the ADDs, UNPINs and DELs sent to it, less those from it */
    bool was_sent_add;         /* this process has sent it an ADD */
    bool sync_due;             /* it has yet to answer the newest SYNC */
    int64_t settled_epoch;     /* on the master: the newest epoch for which it sent SETTLED */
};

/* These are the slow halves of the next two. */
struct peer *peer_search(struct core *core, int id);
struct peer *peer_add(struct core *core, int id);

/* Returns NULL if that process has never been heard of. Do not keep the result after releasing the
 * lock, because a process's record is freed soon after the process has gone. */
static inline struct peer *peer_find(struct core *core, int id) {
    struct peer *recent = core->recent_peer; /* each message looks its peer up several times */
    return recent && recent->id == id ? recent : peer_search(core, id);
}

/* Like peer_find, but adds an unannounced peer if there is none. Returns NULL only if that failed
 * for lack of memory, which halts the core. */
static inline struct peer *peer_get(struct core *core, int id) {
    struct peer *peer = peer_find(core, id);
    return peer ? peer : peer_add(core, id);
}

/* Forgets a peer. If its outbox is still in use, core_send calls peer_destroy once it is not. */
void peer_free(struct core *core, struct peer *peer);
void peer_destroy(struct peer *peer);

bool peer_is_gone(struct core *core, int id);
void peer_drop_messages(struct peer *peer);

/* Whether work may be given to this process: it is public, and it is alive or is a replacement that
 * is still starting. */
static inline bool peer_takes_work(const struct peer *peer) {
    bool is_starting = peer->state == PEER_UNANNOUNCED && peer->is_replacement;
    return is_public(peer->id) && (peer->state == PEER_ALIVE || is_starting);
}

/* Returns the process that does this one's work while the cluster has no workers. */
static inline int members_default_worker(int own_id) { return is_public(own_id) ? MASTER : own_id; }

/* Lists this process as alive. Any process but the master also lists the master, and sends it
 * HELLO. */
void members_start(struct core *core, rchan_value *own_endpoint, rchan_value *master_endpoint);

/* On the master: announces that a process has exited, whether or not it had joined. Call core_send
 * before the next declaration, because the master takes the new epoch from its own announcement. */
void members_declare_gone(struct core *core, int id, bool has_left, const char *exit_reason,
                          int replacement);

/* Records that a worker with this id is started in place of one that died. 0 stands for none. */
void members_expect_replacement(struct core *core, int id);

/* Queues a copy of the message for every living process, including this one. */
void members_broadcast(struct core *core, struct message message);

void members_on_hello(struct core *core, const struct message *message);
void members_on_joined(struct core *core, struct message *message);
void members_on_dead(struct core *core, struct message *message);
