/* Passes descriptors between the processes of one host, in order, over a Unix datagram socket.
 * Nothing here blocks. The caller does any locking.
 *
 * It also asks leave to connect, as ZeroMQ aborts if it has no descriptor to accept with. */
#pragma once

#include "runtime/links/link.h"
#include "runtime/values/store.h"

enum { OFFER_DESCRIPTORS = 3 };

#define fail_descriptors() \
    rchan_fail_with(RCHAN_LIMIT, "no descriptor is left for the link; raise ulimit -n")

struct descriptor_socket {
    int socket;
    struct credentials own;
    const char *address; /* borrowed */
    struct unclaimed *received;
    rchan_status failure; /* RCHAN_LIMIT for no descriptors, or RCHAN_NO_MEMORY; it stays set */

    /* Hears of each offer, from any call here that collects. It sets those that it keeps to -1. */
    rchan_status (*accept_offer)(void *context, int peer, const char *address,
                                 int descriptors[OFFER_DESCRIPTORS]);
    void *context;
};

/* It starts zeroed. */
struct connection_request {
    int64_t again;
    int pause_ms;
};

rchan_status descriptors_open(struct descriptor_socket *port, const char *address,
                              const struct credentials *own);
void descriptors_close(struct descriptor_socket *port);

/* Makes the port's failure, if it has one, this thread's error. */
rchan_status descriptors_check(const struct descriptor_socket *port);

/* These are false if there is no room now. What is for a process that has ended is dropped.
 * A descriptor of -1 is passed as such; a store must have been shared. */
bool descriptors_send(struct descriptor_socket *port, const char *address, int descriptor);
bool descriptors_lend(struct descriptor_socket *port, const char *address, const struct store *store);
bool descriptors_offer(struct descriptor_socket *port, const char *address,
                       const int descriptors[OFFER_DESCRIPTORS]);

/* Empties the socket, which gives the senders room. */
void descriptors_collect(struct descriptor_socket *port);

/* The next from that peer, for the caller to close; -1 if it could not be received. */
int descriptors_claim(struct descriptor_socket *port, int peer);

/* The next from that peer, for the caller to free; NULL if it could not be mapped. */
struct store *descriptors_borrow(struct descriptor_socket *port, int peer);

/* Whether that peer has made room for a connection. Call it until it has. */
bool descriptors_knock(struct descriptor_socket *port, struct connection_request *connection_request, int peer,
                       const char *address);

/* Makes room for a connection, beside that which is kept for peers that have knocked. */
bool descriptors_make_room(struct descriptor_socket *port);

/* That peer needs no room kept any more. */
void descriptors_note_connection(struct descriptor_socket *port, int peer);

/* Closes all that came from that peer, or with 0 from any. */
void descriptors_drop(struct descriptor_socket *port, int peer);
