/* The code that both links share. A router is the shared part of a link, and has nothing to do with
 * ZeroMQ's ROUTER socket. It keeps one route for each peer, which has the queue of outgoing
 * messages and the state of the frame stream in each direction.
 *
 * A link's own structs start with a struct router and a struct route, so pointers to them can be
 * cast. What is left to the link is moving chunks. A chunk is any run of bytes from a route's
 * stream: route_write fills one, and route_read parses one. Any chunk counts as a heartbeat, so a
 * long transfer is not taken for a death. With nothing to send, a heartbeat is an empty chunk.
 *
 * A route is created when its peer is first mentioned or heard from. It is open once it can
 * carry chunks, and pending while it has a backlog. Disconnecting closes it, but it stays in the
 * table for a while, so that late bytes from that peer are dropped.
 *
 * A link that has no descriptor or memory left for a route fails, and its process halts. But guests
 * arrive unasked and in any number, so a master or a worker gives the guest up instead.
 *
 * The locking rules are those of link.h. */
#pragma once

#include "runtime/base/table.h"
#include "runtime/links/descriptors.h"
#include "runtime/links/frame.h"

#include <stdatomic.h>

/* It is a handle, on which the router's table has a count. */
struct route {
    struct table_row row;
    int peer;
    struct router *router;
    struct descriptor_hooks hooks;

    /* These change only under both mutexes, so either is enough to read them. */
    char address[ADDRESS_CAPACITY]; /* empty until it is known */
    bool is_closed;
    atomic_bool is_open;

    /* The link's mutex guards these. */
    bool sent_junk; /* the peer sent bytes that could not be parsed, and is not read */
    _Atomic rchan_status shortage; /* why this process has given the guest up, or RCHAN_OK */
    struct frame_reader reader;
    struct route *prev, *next; /* in the router's pending list; `prev` is NULL if it is not */

    /* The route's own mutex guards the rest. */
    struct mutex mutex;
    bool heartbeat_due;
    bool is_urgent; /* some of the queued output is worth waking the peer for */
    struct frame_writer writer;
};

/* What a link tells the router about its routes. */
struct route_kind {
    size_t size; /* of the link's own route struct, which is allocated zeroed */
    enum { PASSES_NOTHING, PASSES_SEGMENTS, PASSES_ARRAYS_TOO } passes; /* by descriptor */

    /* `flush` runs under the route's mutex alone, and the others under both. `open` sets `is_open`
     * if it can, and is otherwise called again before the next `flush`. */
    rchan_status (*open)(struct route *route);
    rchan_status (*flush)(struct route *route, enum backlog *backlog);
    void (*close)(struct route *route);
};

/* Processes come and go without limit, so only this many closed routes are kept. If a message
 * arrives from a process whose route has been freed, the core drops it. */
enum { CLOSED_ROUTES_KEPT = 256 };

struct router {
    struct link link;
    const struct route_kind *kind;
    struct descriptor_socket descriptors;
    int wake; /* an eventfd that ends `wait`; `link.events` is an epoll set that includes it */
    atomic_bool descriptors_are_ready; /* `wait` saw a datagram on that socket */
    struct table routes;
    struct route *pending;
    struct route *closed[CLOSED_ROUTES_KEPT]; /* a circular buffer of the newest closed routes */
    size_t closed_count;                      /* of all that have been closed */
    bool has_new_shortage;                    /* a route's `shortage` has yet to be reported */
    size_t batch_chunks, batch_messages;      /* read so far by this call of `receive` */
};

/* Fills in all of the link's operations except `tick`, `set_polled`, `receive` and `close`. Call
 * router_close afterwards, even if this fails. */
rchan_status router_open(struct router *router, const struct route_kind *kind, struct mutex *mutex,
                         const struct credentials *own);
void router_close(struct router *router);

/* Returns the peer's route, and creates it if there is none. Returns NULL when out of memory. */
struct route *route_to(struct router *router, int peer);

/* Makes the next flush visit this route, even if it has no message queued. */
void route_mark_pending(struct route *route);

static inline bool route_has_output(const struct route *route) {
    return route->writer.queue || route->heartbeat_due;
}

static inline void route_count_sent(const struct route *route, size_t bytes) {
    atomic_fetch_add_explicit(&route->router->link.bytes_sent, bytes, memory_order_relaxed);
}

/* Fills the next chunk, and stores its size. *is_due says whether to send it: it is true for an
 * empty chunk only if a heartbeat is due. */
rchan_status route_write(struct route *route, char *out, size_t capacity, size_t *size,
                         bool *is_due);

/* A link's `receive` calls router_begin_batch, and then gives chunks to route_read until there are
 * no more or the batch is full. route_read appends the messages that a chunk completes. */
rchan_status router_begin_batch(struct router *router, struct message **arrived);
bool router_batch_is_full(const struct router *router);
rchan_status route_read(struct route *route, const char *bytes, size_t size,
                        struct message **arrived);

/* Appends a MESSAGE_JUNK from the route's peer, with this status and this thread's error message.
 * Nothing more is read from that peer. */
rchan_status route_refuse(struct route *route, rchan_status cause, struct message **arrived);
