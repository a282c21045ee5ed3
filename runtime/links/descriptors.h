/* Passes descriptors between the processes of one host, in order, over a Unix datagram socket.
 * Nothing here blocks. The caller does any locking. */
#pragma once

#include "runtime/links/link.h"

struct descriptor_port {
    int socket;
    struct credentials own;
    struct parcel *received;
};

rchan_status descriptors_open(struct descriptor_port *port, const char *address,
                              const struct credentials *own);
void descriptors_close(struct descriptor_port *port);

/* -1 is passed as such. False if there is no room now; one for a process that has ended
 * is dropped. */
bool descriptors_pass(struct descriptor_port *port, const char *address, int descriptor);

/* Empties the socket, which gives the senders room. */
void descriptors_collect(struct descriptor_port *port);

/* The next from that peer, for the caller to close; -1 if it could not be received. */
int descriptors_claim(struct descriptor_port *port, int peer);

/* Closes all that came from that peer, or with 0 from any. */
void descriptors_drop(struct descriptor_port *port, int peer);
