/* The interface of a transport. A link carries messages from this process to its peers, in order
 * and without loss, until either end is declared gone. To add a transport, fill in a struct link.
 * routes.h has the part that the existing links share.
 *
 * The life of a link: the driver opens it, and calls `connect` for each peer that joins and
 * `disconnect` for each that dies. `connect` gives the route to that peer, and route_send writes
 * messages to it. What there is no room for is the link's backlog, which `flush` writes later.
 * Incoming messages are read with `receive`, either by a thread that polls or by the service thread
 * after `wait`. `close` comes last. If an operation fails, the link is unusable and the process
 * halts.
 *
 * There are two kinds of lock. Each route has a mutex for its outgoing side, so threads encode,
 * copy and wake for different peers at the same time. The link's mutex guards the rest: the table
 * of routes, the list of those with a backlog, and all reading. It is taken before a route's. On
 * ZeroMQ, an arriving chunk carries an acknowledgement, so reading it takes its route's mutex too.
 *
 * The caller holds the link's mutex, unless an operation's comment says otherwise. Only `wait`
 * blocks. */
#pragma once

#include "runtime/base/mutex.h"
#include "runtime/core/message.h"

enum { SECRET_BYTES = 32, ADDRESS_CAPACITY = 48, IP_CAPACITY = 16 };

/* What a process presents to a peer, to prove that it is a member of the same cluster. */
struct credentials {
    uint32_t version;
    int32_t id;
    uint8_t secret[SECRET_BYTES];
};

/* Returns whether `presented` belongs to another member of this process's cluster. The secrets are
 * compared in constant time. */
static inline bool credentials_match(const struct credentials *own,
                                     const struct credentials *presented) {
    unsigned difference = own->version ^ presented->version;
    for (size_t i = 0; i < SECRET_BYTES; i++)
        difference |= own->secret[i] ^ presented->secret[i];
    return !difference && presented->id > 0 && presented->id != own->id;
}

/* This process's settings for talking to other hosts. */
struct network {
    char listen[IP_CAPACITY]; /* the address to listen on, "0.0.0.0" for all, or "" for none */
    char master[IP_CAPACITY]; /* the address at which this host reaches the master's host */
    bool is_on_master_host, is_encrypted;
    int first_port, last_port; /* the ports to try; 0 for any */
    int failure_timeout_ms;
};

/* What a flush left unsent. The values are in order of urgency. */
enum backlog {
    BACKLOG_NONE,
    BACKLOG_STUCK,  /* a peer has no room for more, so flush again after a short pause */
    BACKLOG_MOVING, /* the flush was making progress, so flush again at once */
};

struct route;

struct link {
    struct mutex *mutex;
    bool has_threads;               /* messages pass through threads of its own */
    atomic_bool is_polled;          /* see `set_polled`; it may be read without the mutex */
    char address[ADDRESS_CAPACITY]; /* where peers reach this process */
    _Atomic uint64_t bytes_sent;
    uint64_t bytes_received;
    int events; /* a descriptor that is readable when `wait` would return */

    /* Records a peer's address, and gives a handle to its route, which the caller releases. The
     * connection opens when it is first used. */
    rchan_status (*connect)(struct link *link, int peer, const char *address, struct route **out);

    /* Discards everything that is in transit to or from a peer, and everything that comes later. */
    rchan_status (*disconnect)(struct link *link, int peer);

    /* Sends some of the backlog, and reports what is left. Call it without the mutex. */
    rchan_status (*flush)(struct link *link, enum backlog *backlog);

    /* Runs the link's timers. The driver calls it at least once a second, and flushes afterwards.
     * Returns how many milliseconds may pass before the next call, or RCHAN_FOREVER. If the link
     * has been unable to reach a peer for the failure timeout, it stores that peer's id in
     * *unreachable. */
    int (*tick)(struct link *link, int64_t now_ms, int *unreachable);

    /* Says whether some thread is calling `receive` in a loop. While one is, an arrival need not
     * wake `wait`, which saves the sender a system call. After polling stops, the driver must call
     * `receive` once more before it relies on `wait`. */
    void (*set_polled)(struct link *link, bool is_polled);

    /* Appends a bounded batch of arrived messages to the list, and sets each one's `from`. Bytes
     * that do not complete a message are reported as a MESSAGE_HEARTBEAT, since they prove that the
     * peer is alive. Bytes that cannot be parsed are reported as a MESSAGE_JUNK, and nothing more
     * is read from their sender. So is a peer for which there is no memory or descriptor. */
    rchan_status (*receive)(struct link *link, struct message **arrived);

    /* `wait` blocks until something may have arrived since the last `receive`, until `interrupt` is
     * called, or until the timeout. Call both without the mutex. */
    void (*wait)(struct link *link, int timeout_ms);
    void (*interrupt)(struct link *link);

    /* Call it without the mutex, once no other thread uses the link or its routes. */
    void (*close)(struct link *link);
};

/* Sends a list of messages, of which it takes ownership, and reports what is left. Call it without
 * the link's mutex. A route that has been disconnected drops them. */
rchan_status route_send(struct route *route, struct message *messages, enum backlog *backlog);

struct link *route_link(const struct route *route);

/* Opens the shared-memory link, for the processes of one host. Gives RCHAN_UNSUPPORTED if this
 * process is not allowed to create shared memory. */
rchan_status link_open_rings(struct link **out, struct mutex *mutex, const struct credentials *own);

/* Opens a ZeroMQ link. It uses TCP to reach other hosts or, if `network` is NULL, Unix sockets
 * within this host. */
rchan_status link_open_zmq(struct link **out, struct mutex *mutex, const struct credentials *own,
                           const struct network *network);
