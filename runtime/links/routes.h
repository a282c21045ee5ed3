/* What the real links have in common: for each peer a route, with its queue and its streams of
 * frames; and a port for the descriptors that travel beside them. A link's own records start with
 * these, and it moves the bytes, in pieces. A heartbeat is an empty piece, so it waits behind no
 * frame. The rules of link.h hold here too. */
#pragma once

#include "runtime/base/table.h"
#include "runtime/links/descriptors.h"
#include "runtime/links/frame.h"

#include <stdatomic.h>

struct route {
    struct table_row row;
    int peer;
    struct router *router;
    char address[ADDRESS_CAPACITY];
    bool gone, sent_junk, heartbeat_due;
    struct descriptor_hooks hooks;
    struct frame_writer writer;
    struct frame_reader reader;
    struct route *prev, *next; /* among the router's pending ones, if `prev` is set */
};

struct route_kind {
    size_t size; /* of the link's own record of a route, which starts zeroed */
    enum { PASSES_NOTHING, PASSES_SEGMENTS, PASSES_ARRAYS_TOO } descriptors;
    rchan_status (*flush)(struct route *route, enum backlog *backlog);
    void (*close)(struct route *route);
};

struct router {
    struct link link;
    const struct route_kind *kind;
    struct descriptor_socket port;
    int wake; /* an eventfd; it and the port are in the link's `events`, an epoll set */
    atomic_bool descriptors_are_ready;
    struct table routes;
    struct route *pending;
    size_t batch_chunks, batch_messages;
};

/* Fills in all of the link's table but `tick`, `set_polled`, `receive` and `close`. Whether or not
 * it succeeds, router_close follows. */
rchan_status router_open(struct router *router, const struct route_kind *kind,
                         const struct credentials *own);
void router_close(struct router *router);

/* Makes the route if it must. NULL when out of memory. */
struct route *route_to(struct router *router, int peer);

/* Has the route flushed, even with nothing queued. */
void route_mark_pending(struct route *route);

static inline bool route_has_output(const struct route *route) {
    return route->writer.queue || route->heartbeat_due;
}

/* Fills the next piece. *is_due is false if there is none to send just now. */
rchan_status route_write(struct route *route, char *out, size_t capacity, size_t *size,
                         bool *is_due);

/* A link's `receive` begins a batch, and reads pieces until the batch is full. */
rchan_status router_begin_batch(struct router *router);
bool router_batch_is_full(const struct router *router);
rchan_status route_read(struct route *route, const char *bytes, size_t size,
                        struct message **arrived);

/* Reports this thread's error as junk from the route's peer, and reads no more from it. */
rchan_status route_refuse(struct route *route, struct message **arrived);
