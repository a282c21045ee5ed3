/* The ZeroMQ link. Each process binds one ROUTER socket to receive from all its peers, and connects
 * one DEALER socket to each peer that it sends to. A DEALER's routing id is the sender's
 * credentials, so every arriving message says who sent it.
 *
 * A route's DEALER is opened at its first flush. Within one host, the peer must first grant the
 * connection: see descriptors.h. The route's frames are then cut into chunks of at most 1 MiB, and
 * small frames share a chunk. Each chunk stays in the route's window until the peer acknowledges
 * it: see window.h.
 *
 * A chunk is normally one part of a ZeroMQ message. A large value or array goes as a second part,
 * after the chunk's header, so that ZeroMQ can send it without a copy.
 *
 * The locking rules are those of link.h. A route's mutex guards its DEALER and all of its window.
 * The mutexes also keep two threads from using a socket at once. */
#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/links/routes.h"
#include "runtime/links/sockets.h"
#include "runtime/links/window.h"

#include <errno.h>
#include <sys/epoll.h>

/* The descriptors that must be free to open the link. ZeroMQ aborts if it cannot get those that its
 * threads need. */
enum { OPENING_DESCRIPTORS = 11, ZAP_DESCRIPTORS = 2 };

/* A blocked route is reported as a backlog for EAGER_TICKS ticks, so the driver retries it every
 * millisecond. After that it is retried only at each tick. */
enum { TICK_MS = 100, EAGER_TICKS = 2, FLUSH_CHUNKS = 16 };

struct zmq_route {
    struct route route;
    struct connection_request request;
    void *dealer;
    struct window window;
    bool has_received;
    int64_t blocked_ticks; /* ticks for which it has had output that it could not send */
};

struct zmq_link {
    struct router router;
    struct sockets sockets;
    void *socket; /* the ROUTER */
    int signal;   /* its ZMQ_FD, which signals only after a read has found nothing */
    int64_t next_tick_ms;
    _Atomic(struct chunk *) scratch; /* for make_chunk; NULL while a thread is using it */
};

static struct zmq_link *link_of(const struct zmq_route *route) {
    return (struct zmq_link *)route->route.router;
}

static void close_route(struct route *base) {
    struct zmq_route *route = (struct zmq_route *)base;
    window_clear(&route->window);
    socket_close(route->dealer);
}

/* The route stays unopened, with no error, until the peer has granted the connection. */
static rchan_status open_dealer(struct route *base) {
    struct zmq_route *route = (struct zmq_route *)base;
    struct descriptor_socket *descriptors = &base->router->descriptors;
    if (base->router->kind->passes &&
        !descriptors_request_connection(descriptors, &route->request, base->peer, base->address))
        return RCHAN_OK;
    if (!descriptors_make_room(descriptors))
        return fail_descriptors();
    base->writer.is_zero_copy = true;
    TRY(sockets_connect(&link_of(route)->sockets, &route->dealer, base->address, &descriptors->own,
                        sizeof descriptors->own));
    base->is_open = true;
    return RCHAN_OK;
}

static bool can_make_chunk(const struct zmq_route *route) {
    return route->route.writer.queue && !window_is_full(&route->window);
}

/* A peer can be heard from before the master has announced its address. Acknowledgements to it wait
 * until then. */
static bool has_output(const struct zmq_route *route) {
    return route->route.address[0] && !route->route.is_closed &&
           (can_make_chunk(route) || route->route.heartbeat_due ||
            window_has_output(&route->window));
}

static rchan_status fill_chunk(struct zmq_route *route, struct chunk *chunk, bool *is_due) {
    struct frame_span span = frame_take_span(&route->route.writer, CHUNK_BYTES);
    size_t size = 0;
    route_count_sent(&route->route, span.size);
    if (!span.size)
        TRY(route_write(&route->route, chunk->bytes, CHUNK_BYTES, &size, is_due));
    return size + span.size ? window_keep(&route->window, chunk, size, span) : RCHAN_OK;
}

/* Adds the next chunk to the window. It sets *is_due to false if there is nothing to send, because
 * descriptors that must go first are blocked. If another thread has the link's scratch space, this
 * one allocates its own, or leaves a backlog if it cannot. */
static rchan_status make_chunk(struct zmq_route *route, bool *is_due) {
    struct chunk *chunk = atomic_exchange(&link_of(route)->scratch, NULL);
    chunk = chunk ? chunk : malloc(sizeof *chunk);
    *is_due = chunk;
    if (!chunk)
        return RCHAN_OK;
    rchan_status status = fill_chunk(route, chunk, is_due);
    free(atomic_exchange(&link_of(route)->scratch, chunk));
    return status;
}

static rchan_status flush_route(struct route *base, enum backlog *backlog) {
    struct zmq_route *route = (struct zmq_route *)base;
    int chunks = 0;
    while (base->is_open && chunks < FLUSH_CHUNKS && has_output(route) &&
           socket_has_room(route->dealer)) {
        bool is_due = true;
        route->blocked_ticks = 0;
        if (can_make_chunk(route) && !window_has_output(&route->window))
            TRY(make_chunk(route, &is_due));
        if (!is_due)
            break;
        window_send(&route->window, route->dealer);
        base->heartbeat_due = false;
        chunks++;
    }
    if (has_output(route) && route->blocked_ticks < EAGER_TICKS)
        *backlog = chunks ? BACKLOG_MOVING : BACKLOG_STUCK;
    return RCHAN_OK;
}

/* Returns whether the route needs further ticks. */
static bool tick_route(struct zmq_route *route, int *unreachable) {
    int timeout_ms = link_of(route)->sockets.network.failure_timeout_ms;
    bool is_waiting = window_tick(&route->window);
    if (!has_output(route))
        return is_waiting;
    route_mark_pending(&route->route);
    int64_t blocked_ms = route->blocked_ticks++ * TICK_MS;
    if (timeout_ms && blocked_ms > timeout_ms && !*unreachable) {
        *unreachable = route->route.peer;
        route->blocked_ticks = EAGER_TICKS;
    }
    return true;
}

static int tick(struct link *base, int64_t now_ms, int *unreachable) {
    struct zmq_link *link = (struct zmq_link *)base;
    if (now_ms < link->next_tick_ms)
        return (int)(link->next_tick_ms - now_ms);
    bool needs_ticks = false;
    link->next_tick_ms = now_ms + TICK_MS;
    TABLE_EACH (struct zmq_route, route, &link->router.routes) {
        if (!mutex_try_lock(&route->route.mutex)) {
            needs_ticks = true;
            continue;
        }
        needs_ticks |= tick_route(route, unreachable);
        mutex_unlock(&route->route.mutex);
    }
    return needs_ticks ? TICK_MS : RCHAN_FOREVER;
}

/* The parts of a message from the ROUTER: the sender's routing id, the start of the chunk, and the
 * span if there is one. */
enum { PART_SENDER, PART_START, PART_SPAN, PARTS };

static rchan_status read_chunk(struct zmq_route *route, zmq_msg_t parts[PARTS],
                               struct message **arrived) {
    struct link *link = &route->route.router->link;
    struct chunk_header header;
    if (!route->has_received)
        descriptors_note_connection(&route->route.router->descriptors, route->route.peer);
    route->has_received = true;
    bool has_header = zmq_msg_size(&parts[PART_START]) >= sizeof header;
    if (has_header)
        memcpy(&header, zmq_msg_data(&parts[PART_START]), sizeof header);
    bool has_span = zmq_msg_more(&parts[PART_START]);
    zmq_msg_t *part = &parts[has_span ? PART_SPAN : PART_START];
    size_t skipped = has_span ? 0 : sizeof header;
    size_t size = zmq_msg_size(part) - skipped;
    mutex_lock(&route->route.mutex);
    enum window_result result =
        has_header ? window_receive(&route->window, &header, size) : WINDOW_JUNK;
    if (route->route.is_open && window_has_output(&route->window) && socket_has_room(route->dealer))
        window_send(&route->window, route->dealer); /* usually an acknowledgement */
    bool needs_flush = has_output(route);
    mutex_unlock(&route->route.mutex);
    if (result == WINDOW_JUNK) {
        rchan_fail("a chunk that it sent has an invalid header");
        return route_refuse(&route->route, RCHAN_IO, arrived);
    }
    /* The chunk may have freed room in the window. Only a flush may make new chunks, since that
     * frees messages, so the service thread is woken to do one. */
    if (needs_flush && !route->route.prev) {
        route_mark_pending(&route->route);
        link->interrupt(link);
    }
    return route_read(&route->route, (const char *)zmq_msg_data(part) + skipped,
                      result == WINDOW_NEXT ? size : 0, arrived);
}

/* A message from a non-member or a closed route is dropped. It still counts towards the batch, so
 * that a flood of them cannot keep `receive` from returning. */
static rchan_status read_message(struct router *router, zmq_msg_t parts[PARTS],
                                 struct message **arrived) {
    struct credentials presented = {0};
    if (zmq_msg_size(&parts[PART_SENDER]) == sizeof presented)
        memcpy(&presented, zmq_msg_data(&parts[PART_SENDER]), sizeof presented);
    bool is_member = credentials_match(&router->descriptors.own, &presented);
    struct route *route = is_member ? route_to(router, presented.id) : NULL;
    if (route && !route->is_closed && !route->sent_junk)
        return read_chunk((struct zmq_route *)route, parts, arrived);
    router->batch_chunks++;
    return is_member && !route ? fail_memory() : RCHAN_OK;
}

static rchan_status receive(struct link *base, struct message **arrived) {
    struct zmq_link *link = (struct zmq_link *)base;
    zmq_msg_t parts[PARTS];
    for (int i = 0; i < PARTS; i++)
        zmq_msg_init(&parts[i]);
    if (!base->is_polled)
        descriptor_refill_spares_if_plenty();
    rchan_status status = router_begin_batch(&link->router, arrived);
    while (!status && !router_batch_is_full(&link->router) &&
           socket_receive(link->socket, parts, PARTS))
        status = read_message(&link->router, parts, arrived);
    for (int i = 0; i < PARTS; i++)
        zmq_msg_close(&parts[i]);
    if (router_batch_is_full(&link->router) && !base->is_polled)
        base->interrupt(base);
    return status;
}

static int watch_signal(const struct zmq_link *link, int operation) {
    struct epoll_event event = {link->router.link.is_polled ? 0 : EPOLLIN, {.fd = link->signal}};
    return epoll_ctl(link->router.link.events, operation, link->signal, &event);
}

static void set_polled(struct link *base, bool is_polled) {
    struct zmq_link *link = (struct zmq_link *)base;
    base->is_polled = is_polled;
    watch_signal(link, EPOLL_CTL_MOD);
}

static void close_link(struct link *base) {
    struct zmq_link *link = (struct zmq_link *)base;
    router_close(&link->router);
    socket_close(link->socket);
    sockets_close(&link->sockets);
    free(link->scratch);
    free(link);
}

static rchan_status listen_for_peers(struct zmq_link *link, const struct network *network) {
    TRY(sockets_open(&link->sockets, network, link->router.descriptors.own.secret));
    TRY(sockets_listen(&link->sockets, &link->socket, link->router.link.address));
    if (zmq_getsockopt(link->socket, ZMQ_FD, &link->signal, &(size_t){sizeof link->signal}) ||
        watch_signal(link, EPOLL_CTL_ADD))
        return rchan_fail_with(RCHAN_IO, "cannot watch ZeroMQ's socket: %s", zmq_strerror(errno));
    return RCHAN_OK;
}

rchan_status link_open_zmq(struct link **out, struct mutex *mutex, const struct credentials *own,
                           const struct network *network) {
    static const struct route_kind kinds[] = {
        {sizeof(struct zmq_route), PASSES_SEGMENTS, open_dealer, flush_route, close_route},
        {sizeof(struct zmq_route), PASSES_NOTHING, open_dealer, flush_route, close_route}};
    if (!descriptor_make_room(OPENING_DESCRIPTORS + (network ? ZAP_DESCRIPTORS : 0)))
        return fail_descriptors();
    struct zmq_link *link = calloc(1, sizeof *link);
    if (!link)
        return fail_memory();
    rchan_status status = router_open(&link->router, &kinds[network != NULL], mutex, own);
    link->router.link.has_threads = true;
    link->scratch = malloc(sizeof(struct chunk));
    if (!status && !link->scratch)
        status = fail_memory();
    link->router.link.tick = tick;
    link->router.link.set_polled = set_polled;
    link->router.link.receive = receive;
    link->router.link.close = close_link;
    if (!status)
        status = listen_for_peers(link, network);
    if (status)
        close_link(&link->router.link);
    else
        *out = &link->router.link;
    return status;
}
