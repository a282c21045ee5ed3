/* ZeroMQ's sockets, set up to be safe. One thread at a time may use them.
 *
 * On one host they have abstract names, so no crash leaves a file; such a name has no permissions,
 * so only this user is admitted. Between hosts they use TCP, and CURVE unless that is turned off.
 * The cluster's secret is the private key of both ends, and the ZAP handler admits no other.
 *
 * A DEALER has room only while it is connected, and loses what it held when it is cut off. A host
 * that does not answer counts as a cut after a quarter of the failure timeout, or a second. */
#pragma once

#include "runtime/links/link.h"

#include <pthread.h>
#include <zmq.h>

enum { LARGEST_PART_BYTES = 2 << 20 };

struct sockets {
    void *context;
    struct network network; /* zeroed on one host */
    uint8_t private_key[SECRET_BYTES], public_key[SECRET_BYTES];
    void *zap;
    pthread_t zap_thread;
};

/* Whether or not it succeeds, sockets_close follows, once the sockets have been closed. */
rchan_status sockets_open(struct sockets *sockets, const struct network *network,
                          const uint8_t secret[static SECRET_BYTES]);
void sockets_close(struct sockets *sockets);

/* A ROUTER. On one host it takes `address` as its name. Between hosts it makes that "IP:PORT", or
 * beside the master ":PORT", as each host has its own way there. */
rchan_status sockets_listen(struct sockets *sockets, void **out,
                            char address[static ADDRESS_CAPACITY]);

/* A DEALER. Its name is what the ROUTER sees, and starts with its credentials. */
rchan_status sockets_connect(struct sockets *sockets, void **out, const char *address,
                             const void *name, size_t name_size);

bool socket_has_room(void *dealer);

/* Takes the part. False if it was lost. */
bool socket_send(void *socket, zmq_msg_t *part, bool has_more);
bool socket_send_bytes(void *socket, const void *bytes, size_t size, bool has_more);

/* False if nothing has arrived. Parts beyond `count` overwrite the last. */
bool socket_receive(void *socket, zmq_msg_t *parts, int count);

/* Unless it is NULL. */
void socket_close(void *socket);
