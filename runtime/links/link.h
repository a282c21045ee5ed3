/* The interface of a transport. A link carries messages from this process to its peers, in order
 * and without loss, until either end is declared gone. To add a transport, fill in a struct link.
 * routes.h has the part that the existing links share.
 *
 * The life of a link: the driver opens it, and calls `connect` for each peer that joins and
 * `disconnect` for each that dies. `send` only queues a message, and `flush` writes the queues out.
 * Incoming messages are read with `receive`, either by a thread that polls or by the service thread
 * after `wait`. `close` comes last. If an operation fails, the link is unusable and the process
 * halts.
 *
 * A link has no lock of its own. The driver's link mutex lets one thread at a time call the
 * operations. Two are called without it: `wait`, by the service thread, and `interrupt`, by any
 * thread. Only `wait` blocks. */
#pragma once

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

struct link {
    char address[ADDRESS_CAPACITY]; /* where peers reach this process */
    uint64_t bytes_sent, bytes_received;
    int events; /* a descriptor that is readable when `wait` would return */

    /* Records a peer's address. The connection opens when it is first used. */
    rchan_status (*connect)(struct link *link, int peer, const char *address);

    /* Returns whether this link has an address for the peer. */
    bool (*is_connected)(struct link *link, int peer);

    /* Discards everything that is in transit to or from a peer, and everything that comes later. */
    rchan_status (*disconnect)(struct link *link, int peer);

    /* Queues a message for a connected peer, and takes ownership of it. */
    void (*send)(struct link *link, struct message *message);

    /* Sends a bounded amount of what is queued, and reports what is left. */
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
     * called, or until the timeout. */
    void (*wait)(struct link *link, int timeout_ms);
    void (*interrupt)(struct link *link);

    void (*close)(struct link *link);
};

/* Opens the shared-memory link, for the processes of one host. Gives RCHAN_UNSUPPORTED if this
 * process is not allowed to create shared memory. */
rchan_status link_open_rings(struct link **out, const struct credentials *own);

/* Opens a ZeroMQ link. It uses TCP to reach other hosts or, if `network` is NULL, Unix sockets
 * within this host. */
rchan_status link_open_zmq(struct link **out, const struct credentials *own,
                           const struct network *network);
