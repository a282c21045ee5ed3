/* Creates ZeroMQ sockets that admit only this cluster's processes. The ZeroMQ link uses them, and
 * so do the connections to the join server. Only one thread at a time may use a socket.
 *
 * Within one host they are Unix sockets with abstract names, so a crash leaves no file. An abstract
 * name has no permissions, so the socket checks that the peer has the same user id.
 *
 * Between hosts they use TCP, with CURVE encryption unless that is turned off. Both ends use the
 * cluster's secret as their private key. A thread runs a handler for ZAP, ZeroMQ's authentication
 * protocol, which refuses every other key.
 *
 * A DEALER accepts messages only while it is connected, and loses those that it holds when the
 * connection breaks. A connection counts as broken when the other host has not answered for a
 * quarter of the failure timeout, or for one second if that is longer. */
#pragma once

#include "runtime/links/link.h"

#include <pthread.h>
#include <zmq.h>

enum { LARGEST_PART_BYTES = 2 << 20 };

/* A ZeroMQ context, and the settings for its sockets. */
struct sockets {
    void *context;
    struct network network; /* zeroed if the sockets are for this host only */
    uint8_t private_key[SECRET_BYTES], public_key[SECRET_BYTES];
    void *zap; /* the ZAP handler's socket, or NULL if there is no handler */
    pthread_t zap_thread;
    int listener; /* from listeners_add, or 0 */
};

/* `network` is NULL for sockets within this host. Call sockets_close even if sockets_open fails,
 * and only after every socket has been closed. */
rchan_status sockets_open(struct sockets *sockets, const struct network *network,
                          const uint8_t secret[static SECRET_BYTES]);
void sockets_close(struct sockets *sockets);

/* Binds a ROUTER. Within one host, `address` is an input: the name to bind. Between hosts it is an
 * output, "IP:PORT". On the master's host the output is just ":PORT", because each host has its own
 * address for the master. The caller closes *out, even after a failure. */
rchan_status sockets_listen(struct sockets *sockets, void **out,
                            char address[static ADDRESS_CAPACITY]);

/* Connects a DEALER to an address from sockets_listen. `name` is its routing id, which the ROUTER
 * sees with each message, and must start with the sender's credentials. The caller closes *out,
 * even after a failure. */
rchan_status sockets_connect(struct sockets *sockets, void **out, const char *address,
                             const void *name, size_t name_size);

/* Returns whether the DEALER is connected and can take a message now. */
bool socket_has_room(void *dealer);

/* These send one part of a message without blocking, and return false if ZeroMQ did not accept it.
 * socket_send takes ownership of the part in either case. */
bool socket_send(void *socket, zmq_msg_t *part, bool has_more);
bool socket_send_bytes(void *socket, const void *bytes, size_t size, bool has_more);

/* Receives one message into `parts` without blocking, and returns false if there is none. If it has
 * more than `count` parts, the extra ones overwrite the last. */
bool socket_receive(void *socket, zmq_msg_t *parts, int count);

/* Closes a socket. Does nothing if `socket` is NULL. */
void socket_close(void *socket);
