/* The ZeroMQ link. Each process binds one ROUTER to receive, and connects one DEALER per peer to
 * send, whose name is its credentials.
 *
 * A peer's frames are one stream, cut into pieces of at most 1 MiB within a window. Small frames
 * share a piece. A piece is one part; or two, where ZeroMQ sends a large buffer from where it
 * lies. */
#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/links/routes.h"
#include "runtime/links/sockets.h"
#include "runtime/links/window.h"

#include <errno.h>
#include <sys/epoll.h>

/* ZeroMQ aborts if it has none for its threads. */
enum { OPENING_DESCRIPTORS = 11, ZAP_DESCRIPTORS = 2 };

/* A peer that cannot be reached is tried every millisecond at first, and then at each tick. */
enum { TICK_MS = 100, EAGER_TICKS = 2, FLUSH_PIECES = 16 };

struct zmq_route {
    struct route route;
    struct connection_request connection_request;
    void *dealer;
    struct window window;
    bool has_received;
    int64_t blocked_ticks; /* with something to send, and no room for it */
};

struct zmq_link {
    struct router router;
    struct sockets sockets;
    void *socket;
    int signal; /* the socket's ZMQ_FD, which is reliable only once a read has found nothing */
    bool is_polled;
    int64_t next_tick_ms;
    struct piece piece;
};

static struct zmq_link *link_of(const struct zmq_route *route) {
    return (struct zmq_link *)route->route.router;
}

static void close_route(struct route *base) {
    struct zmq_route *route = (struct zmq_route *)base;
    window_clear(&route->window);
    socket_close(route->dealer);
}

static rchan_status open_dealer(struct zmq_route *route) {
    struct route *base = &route->route;
    struct descriptor_socket *port = &base->router->port;
    if (base->router->kind->descriptors &&
        !descriptors_knock(port, &route->connection_request, base->peer, base->address))
        return RCHAN_OK;
    if (!descriptors_make_room(port))
        return descriptors_check(port);
    base->writer.is_zero_copy = true;
    return sockets_connect(&link_of(route)->sockets, &route->dealer, base->address, &port->own,
                           sizeof port->own);
}

static bool can_make_chunk(const struct zmq_route *route) {
    return route->route.writer.queue && !window_is_full(&route->window);
}

/* A peer has no address here until the master has announced it. */
static bool has_output(const struct zmq_route *route) {
    return route->route.address[0] && !route->route.gone &&
           (can_make_chunk(route) || route->route.heartbeat_due ||
            window_has_output(&route->window));
}

/* *is_due is false if descriptors that must go first find no room. */
static rchan_status make_piece(struct zmq_route *route, bool *is_due) {
    struct piece *piece = &link_of(route)->piece;
    struct frame_span span = frame_take_span(&route->route.writer, PIECE_BYTES);
    size_t size = 0;
    route->route.router->link.bytes_sent += span.size;
    rchan_status status =
        span.size ? RCHAN_OK : route_write(&route->route, piece->bytes, PIECE_BYTES, &size, is_due);
    return size + span.size && !status ? window_keep(&route->window, piece, size, span) : status;
}

static rchan_status flush_route(struct route *base, enum backlog *backlog) {
    struct zmq_route *route = (struct zmq_route *)base;
    rchan_status status = route->dealer ? RCHAN_OK : open_dealer(route);
    bool is_due = route->dealer && !status;
    int pieces = 0;
    while (is_due && pieces < FLUSH_PIECES && has_output(route) && socket_has_room(route->dealer)) {
        route->blocked_ticks = 0;
        if (can_make_chunk(route) && !window_has_output(&route->window) &&
            ((status = make_piece(route, &is_due)) || !is_due))
            break;
        window_send(&route->window, route->dealer);
        base->heartbeat_due = false;
        pieces++;
    }
    if (has_output(route) && route->blocked_ticks < EAGER_TICKS)
        *backlog = pieces ? BACKLOG_MOVING : BACKLOG_STUCK;
    return status;
}

static int tick(struct link *base, int64_t now_ms, int *unreachable) {
    struct zmq_link *link = (struct zmq_link *)base;
    int patience_ms = link->sockets.network.failure_timeout_ms;
    if (now_ms < link->next_tick_ms)
        return (int)(link->next_tick_ms - now_ms);
    bool needs_ticks = false;
    link->next_tick_ms = now_ms + TICK_MS;
    TABLE_EACH (struct zmq_route, route, &link->router.routes) {
        needs_ticks |= window_tick(&route->window);
        if (!has_output(route))
            continue;
        needs_ticks = true;
        route_mark_pending(&route->route);
        if (route->blocked_ticks++ * TICK_MS > patience_ms && patience_ms && !*unreachable) {
            *unreachable = route->route.peer;
            route->blocked_ticks = EAGER_TICKS;
        }
    }
    return needs_ticks ? TICK_MS : RCHAN_FOREVER;
}

/* What a ROUTER gives: the sender's name, and the one or two parts of a piece. */
enum { PART_SENDER, PART_START, PART_SPAN, PARTS };

static rchan_status read_piece(struct zmq_route *route, zmq_msg_t parts[PARTS],
                               struct message **arrived) {
    struct link *link = &route->route.router->link;
    struct chunk_header head;
    if (!route->has_received)
        descriptors_note_connection(&route->route.router->port, route->route.peer);
    route->has_received = true;
    bool has_header = zmq_msg_size(&parts[PART_START]) >= sizeof head;
    if (has_header)
        memcpy(&head, zmq_msg_data(&parts[PART_START]), sizeof head);
    bool has_span = zmq_msg_more(&parts[PART_START]);
    zmq_msg_t *part = &parts[has_span ? PART_SPAN : PART_START];
    size_t skipped = has_span ? 0 : sizeof head;
    size_t size = zmq_msg_size(part) - skipped;
    enum window_result finding =
        has_header ? window_receive(&route->window, &head, size) : WINDOW_JUNK;
    if (finding == WINDOW_JUNK) {
        rchan_fail("a piece of its stream is damaged");
        return route_refuse(&route->route, arrived);
    }
    if (!route->route.prev && has_output(route)) { /* only a flush may send, and free messages */
        route_mark_pending(&route->route);
        link->interrupt(link);
    }
    return route_read(&route->route, (const char *)zmq_msg_data(part) + skipped,
                      finding == WINDOW_NEXT ? size : 0, arrived);
}

static rchan_status read_message(struct router *router, zmq_msg_t parts[PARTS],
                                 struct message **arrived) {
    struct credentials shown = {0};
    if (zmq_msg_size(&parts[PART_SENDER]) == sizeof shown)
        memcpy(&shown, zmq_msg_data(&parts[PART_SENDER]), sizeof shown);
    bool is_member = credentials_match(&router->port.own, &shown);
    struct route *route = is_member ? route_to(router, shown.id) : NULL;
    if (route && !route->gone && !route->sent_junk)
        return read_piece((struct zmq_route *)route, parts, arrived);
    router->batch_chunks++;
    return is_member && !route ? fail_memory() : RCHAN_OK;
}

static rchan_status receive(struct link *base, struct message **arrived) {
    struct zmq_link *link = (struct zmq_link *)base;
    zmq_msg_t parts[PARTS];
    for (int i = 0; i < PARTS; i++)
        zmq_msg_init(&parts[i]);
    if (!link->is_polled)
        descriptor_refill_spares_if_plenty();
    rchan_status status = router_begin_batch(&link->router);
    while (!status && !router_batch_is_full(&link->router) &&
           socket_receive(link->socket, parts, PARTS))
        status = read_message(&link->router, parts, arrived);
    for (int i = 0; i < PARTS; i++)
        zmq_msg_close(&parts[i]);
    if (router_batch_is_full(&link->router) && !link->is_polled)
        base->interrupt(base);
    return status;
}

static int watch_signal(const struct zmq_link *link, int operation) {
    struct epoll_event event = {link->is_polled ? 0 : EPOLLIN, {.fd = link->signal}};
    return epoll_ctl(link->router.link.events, operation, link->signal, &event);
}

static void set_polled(struct link *base, bool is_polled) {
    struct zmq_link *link = (struct zmq_link *)base;
    if (link->is_polled == is_polled)
        return;
    link->is_polled = is_polled;
    watch_signal(link, EPOLL_CTL_MOD);
}

static void close_link(struct link *base) {
    struct zmq_link *link = (struct zmq_link *)base;
    router_close(&link->router);
    socket_close(link->socket);
    sockets_close(&link->sockets);
    free(link);
}

static rchan_status listen_for_peers(struct zmq_link *link, const struct network *network) {
    rchan_status status = sockets_open(&link->sockets, network, link->router.port.own.secret);
    if (status ||
        (status = sockets_listen(&link->sockets, &link->socket, link->router.link.address)))
        return status;
    if (zmq_getsockopt(link->socket, ZMQ_FD, &link->signal, &(size_t){sizeof link->signal}) ||
        watch_signal(link, EPOLL_CTL_ADD))
        return rchan_fail_with(RCHAN_IO, "cannot watch ZeroMQ's socket: %s", zmq_strerror(errno));
    return RCHAN_OK;
}

rchan_status link_open_zmq(struct link **out, const struct credentials *own,
                           const struct network *network) {
    static const struct route_kind kinds[] = {
        {sizeof(struct zmq_route), PASSES_SEGMENTS, flush_route, close_route},
        {sizeof(struct zmq_route), PASSES_NOTHING, flush_route, close_route}};
    if (!descriptor_make_room(OPENING_DESCRIPTORS + (network ? ZAP_DESCRIPTORS : 0)))
        return fail_descriptors();
    struct zmq_link *link = calloc(1, sizeof *link);
    if (!link)
        return fail_memory();
    rchan_status status = router_open(&link->router, &kinds[network != NULL], own);
    link->router.link.tick = tick;
    link->router.link.set_polled = set_polled;
    link->router.link.receive = receive;
    link->router.link.close = close_link;
    if (status || (status = listen_for_peers(link, network)))
        close_link(&link->router.link);
    else
        *out = &link->router.link;
    return status;
}
