/* A link carries messages from this process to others, in order and without loss, until either end
 * is declared gone. To add one, fill in this table; routes.h has what the links have in common.
 *
 * The driver calls one operation at a time, except that any thread may call `interrupt`, and the
 * service thread calls `wait` beside the others. None but `wait` blocks. A failure is final. */
#pragma once

#include "runtime/core/message.h"

enum { SECRET_BYTES = 32, ADDRESS_CAPACITY = 48, IP_CAPACITY = 16 };

/* What every connection shows first. */
struct credentials {
    uint32_t version;
    int32_t id;
    uint8_t secret[SECRET_BYTES];
};

/* Whether `shown` is a peer's, given this process's own. It takes the same time either way. */
static inline bool credentials_match(const struct credentials *own,
                                     const struct credentials *shown) {
    unsigned difference = own->version ^ shown->version;
    for (size_t i = 0; i < SECRET_BYTES; i++)
        difference |= own->secret[i] ^ shown->secret[i];
    return !difference && shown->id > 0 && shown->id != own->id;
}

/* How a process talks to other hosts. */
struct network {
    char listen[IP_CAPACITY]; /* an address of its own, "0.0.0.0" for all, or "" if it does not */
    char master[IP_CAPACITY]; /* where it finds the master's host */
    bool is_on_master_host, is_encrypted;
    int first_port, last_port; /* 0 for any */
    int failure_timeout_ms;
};

/* What a flush left for later: nothing, what it had no room for, or what it had no time for. */
enum backlog { BACKLOG_NONE, BACKLOG_STUCK, BACKLOG_MOVING };

struct link {
    char address[ADDRESS_CAPACITY]; /* where peers reach this process */
    uint64_t bytes_sent, bytes_received;
    int events; /* a descriptor that is readable when `wait` would return */

    /* Says where a peer is. The connection opens on first use. */
    rchan_status (*connect)(struct link *link, int peer, const char *address);

    bool (*is_connected)(struct link *link, int peer);

    /* Drops all that is on its way to or from a peer, now and later. */
    rchan_status (*disconnect)(struct link *link, int peer);

    /* Takes a message for a connected peer, and queues it. */
    void (*send)(struct link *link, struct message *message);

    /* Sends a bounded batch of what is queued. */
    rchan_status (*flush)(struct link *link, enum backlog *backlog);

    /* Keeps time. It is called at least once a second, and a flush follows. It returns how many
     * milliseconds may pass before the next call, or RCHAN_FOREVER. It sets *unreachable to a peer
     * that it has tried in vain to reach for the failure timeout. */
    int (*tick)(struct link *link, int64_t now_ms, int *unreachable);

    /* While a thread polls `receive`, arrivals need not end `wait`, which spares their senders a
     * system call. Once it is unset, `receive` must be called again before `wait` is relied on. */
    void (*set_polled)(struct link *link, bool is_polled);

    /* Appends a bounded batch of what has arrived, each message with its `from`. Bytes that
     * complete no message give a MESSAGE_HEARTBEAT. Those that cannot be read give a MESSAGE_JUNK,
     * and disconnect their sender. */
    rchan_status (*receive)(struct link *link, struct message **arrived);

    /* Returns when there may be more than `receive` last gave, on an interrupt, or at the
     * timeout. */
    void (*wait)(struct link *link, int timeout_ms);
    void (*interrupt)(struct link *link);

    void (*close)(struct link *link);
};

/* For the processes of one host. RCHAN_UNSUPPORTED where this one may not make shared memory. */
rchan_status link_open_rings(struct link **out, const struct credentials *own);

/* For other hosts, or with no `network` for this one. */
rchan_status link_open_zmq(struct link **out, const struct credentials *own,
                           const struct network *network);
