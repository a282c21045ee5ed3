/* Passes file descriptors between the processes of one host, in order, over Unix datagram sockets.
 * Every datagram carries its sender's credentials, and one from a non-member is dropped. There are
 * four uses:
 *
 *   - A segment's descriptor is sent ahead of the frame that mentions it. The receiver keeps it
 *     until that frame is parsed, and then claims it.
 *   - A loan, which is the descriptor of a large array's store, travels in the same way.
 *   - An offer carries the descriptors that set up a ring. See link_rings.c.
 *   - A request and a grant, which carry no descriptors, come before each ZeroMQ connection. ZeroMQ
 *     aborts if it has no free descriptor to accept a connection with, so the receiver frees some
 *     before it grants the request.
 *
 * Nothing here blocks. The caller does any locking, but descriptors_send and descriptors_lend need
 * none. */
#pragma once

#include "runtime/links/link.h"
#include "runtime/values/store.h"

enum { OFFER_DESCRIPTORS = 3 };

#define fail_descriptors() \
    rchan_fail_with(RCHAN_LIMIT, "no descriptor is left for the link; raise ulimit -n")

struct descriptor_socket {
    int fd;
    struct credentials own;
    const char *address;         /* this process's; borrowed from the link */
    struct unclaimed *unclaimed; /* in order of arrival */
    rchan_status failure; /* RCHAN_LIMIT if out of descriptors, or RCHAN_NO_MEMORY; never cleared */

    /* Called when one of those two shortages keeps a peer from connecting. Its result becomes
     * `failure`. */
    rchan_status (*on_shortage)(void *context, int peer, rchan_status shortage);

    /* Called for each offer, from within any function here that reads the socket. To keep a
     * descriptor, it replaces that one with -1. The others are closed afterwards. */
    rchan_status (*accept_offer)(void *context, int peer, const char *address,
                                 int descriptors[OFFER_DESCRIPTORS]);
    void *context;
};

/* The retry state of descriptors_request_connection. It starts zeroed. */
struct connection_request {
    int64_t retry_at;
    int pause_ms;
};

rchan_status descriptors_open(struct descriptor_socket *local, const char *address,
                              const struct credentials *own);
void descriptors_close(struct descriptor_socket *local);

/* Returns the socket's `failure`, and sets this thread's error message if there is one. */
rchan_status descriptors_check(const struct descriptor_socket *local);

/* These send to the process at `address`. They return false if its socket is full, and the caller
 * tries again later. Sending to a process that has exited counts as success. Sending -1 with
 * descriptors_send tells the receiver that there is no descriptor. descriptors_lend needs a store
 * that store_share has prepared. */
bool descriptors_send(struct descriptor_socket *local, const char *address, int descriptor);
bool descriptors_lend(struct descriptor_socket *local, const char *address,
                      const struct store *store);
bool descriptors_offer(struct descriptor_socket *local, const char *address,
                       const int descriptors[OFFER_DESCRIPTORS]);

/* Reads every waiting datagram, which makes room for the senders. */
void descriptors_collect(struct descriptor_socket *local);

/* Returns the next segment descriptor from a peer, which the caller closes. Returns -1 if it could
 * not be received. */
int descriptors_claim(struct descriptor_socket *local, int peer);

/* Returns the next store that a peer has lent, which the caller frees. Returns NULL if it could not
 * be mapped. */
struct store *descriptors_borrow(struct descriptor_socket *local, int peer);

/* Asks a peer for permission to connect, and returns whether that has been granted. Call it
 * repeatedly until it returns true. */
bool descriptors_request_connection(struct descriptor_socket *local,
                                    struct connection_request *request, int peer,
                                    const char *address);

/* Makes sure that enough descriptors are free for a new connection, in addition to one for each
 * granted request whose connection has not arrived. Returns false if there are too few. */
bool descriptors_make_room(const struct descriptor_socket *local);

/* Records that a peer's connection has arrived, so that no descriptor is kept free for it any
 * longer. */
void descriptors_note_connection(struct descriptor_socket *local, int peer);

/* Discards everything unclaimed from a peer, or from all peers if `peer` is 0. */
void descriptors_drop(struct descriptor_socket *local, int peer);
