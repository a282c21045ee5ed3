#include "runtime/links/routes.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/values/segment.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/random.h>
#include <utlist.h>

/* These limits keep the handling of one batch much shorter than the interval between heartbeats.
 * Messages are limited too, because one chunk can hold thousands of small frames. */
enum { BATCH_CHUNKS = 32, BATCH_MESSAGES = 4096 };

/* The next four functions are a route's descriptor_hooks. */
static bool send_descriptor(void *context, int descriptor) {
    struct route *route = context;
    return !route->router->kind->passes ||
           descriptors_send(&route->router->descriptors, route->address, descriptor);
}

static int claim_descriptor(void *context) {
    struct route *route = context;
    return route->router->kind->passes ? descriptors_claim(&route->router->descriptors, route->peer)
                                       : SEGMENT_FROM_OTHER_HOST;
}

static bool lend_store(void *context, const struct store *store, size_t nbytes) {
    struct route *route = context;
    bool is_lent = descriptors_lend(&route->router->descriptors, route->address, store);
    route_count_sent(route, is_lent ? nbytes : 0);
    return is_lent;
}

static struct store *borrow_store(void *context, size_t nbytes) {
    struct route *route = context;
    route->router->link.bytes_received += nbytes;
    return descriptors_borrow(&route->router->descriptors, route->peer);
}

struct link *route_link(const struct route *route) {
    return &route->router->link;
}

struct route *route_to(struct router *router, int peer) {
    struct route *route = table_find(&router->routes, &peer, sizeof peer);
    if (route)
        return route;
    route = handle_new(HANDLE_PRIVATE, router->kind->size, 0, NULL);
    if (!route)
        return NULL;
    route->peer = peer;
    route->router = router;
    route->hooks = (struct descriptor_hooks){send_descriptor, claim_descriptor, route};
    if (router->kind->passes == PASSES_ARRAYS_TOO) {
        route->hooks.lend = lend_store;
        route->hooks.borrow = borrow_store;
    }
    if (table_add(&router->routes, route, &route->peer, sizeof peer))
        return route;
    rchan_release(route);
    return NULL;
}

void route_mark_pending(struct route *route) {
    if (!route->prev)
        DL_APPEND(route->router->pending, route);
}

static void unmark_pending(struct route *route) {
    if (route->prev)
        DL_DELETE(route->router->pending, route);
    route->prev = NULL;
}

static void close_route(struct route *route) {
    mutex_lock(&route->mutex);
    if (!route->is_closed)
        route->router->kind->close(route);
    route->is_closed = true;
    frame_writer_clear(&route->writer);
    mutex_unlock(&route->mutex);
    unmark_pending(route);
    frame_reader_clear(&route->reader);
    descriptors_drop(&route->router->descriptors, route->peer);
}

static rchan_status router_connect(struct link *link, int peer, const char *address,
                                   struct route **out) {
    struct route *route = route_to((struct router *)link, peer);
    if (!route)
        return fail_memory();
    mutex_lock(&route->mutex);
    snprintf(route->address, sizeof route->address, "%s", address);
    mutex_unlock(&route->mutex);
    *out = retained(route);
    return RCHAN_OK;
}

static void free_route(struct route *route) {
    table_remove(&route->router->routes, route);
    rchan_release(route);
}

static rchan_status router_disconnect(struct link *link, int peer) {
    struct router *router = (struct router *)link;
    struct route **oldest = &router->closed[router->closed_count % CLOSED_ROUTES_KEPT];
    struct route *route = route_to(router, peer);
    if (!route)
        return fail_memory();
    if (route->is_closed)
        return RCHAN_OK;
    close_route(route);
    if (*oldest)
        free_route(*oldest);
    *oldest = route;
    router->closed_count++;
    return RCHAN_OK;
}

/* Gives a guest up if `status` is a shortage of descriptors or memory, and then returns RCHAN_OK.
 * The next batch reports that. Any other status is returned as it is. */
static rchan_status give_up_if_guest(void *context, int peer, rchan_status status) {
    struct router *router = context;
    bool is_shortage = status == RCHAN_LIMIT || status == RCHAN_NO_MEMORY;
    if (!is_shortage || !is_guest(peer) || is_guest(router->descriptors.own.id))
        return status;
    struct route *route = route_to(router, peer);
    if (!route)
        return status;
    route->shortage = status;
    router->has_new_shortage = true;
    router->link.interrupt(&router->link);
    return RCHAN_OK;
}

/* A guest has no use for the news that another guest has joined until some other message comes. If
 * that news woke every guest, N guests would cost N squared wake-ups. */
static bool can_wait(const struct message *message) {
    return message->type == MESSAGE_JOINED && is_guest(message->to) &&
           is_guest((int)message->joined.process) && message->joined.process != message->to;
}

static void add_to_queue(struct route *route, struct message *messages) {
    for (struct message *message = messages, *next = NULL; message; message = next) {
        next = message->next;
        route->is_urgent |= !can_wait(message);
        route->heartbeat_due |= message->type == MESSAGE_HEARTBEAT;
        if (message->type == MESSAGE_HEARTBEAT || route->is_closed)
            message_free(message);
        else
            DL_APPEND(route->writer.queue, message);
    }
}

static bool can_send(const struct route *route) { return !route->is_closed && !route->shortage; }

static rchan_status open_route(struct route *route) {
    struct router *router = route->router;
    mutex_lock(router->link.mutex);
    mutex_lock(&route->mutex);
    rchan_status status = can_send(route) && !route->is_open ? router->kind->open(route) : RCHAN_OK;
    mutex_unlock(&route->mutex);
    mutex_unlock(router->link.mutex);
    return status;
}

static rchan_status record_outcome(struct route *route, rchan_status status, enum backlog backlog) {
    struct router *router = route->router;
    mutex_lock(router->link.mutex);
    if (status)
        status = give_up_if_guest(router, route->peer, status);
    if (backlog && !route->is_closed)
        route_mark_pending(route);
    mutex_unlock(router->link.mutex);
    return status;
}

rchan_status route_send(struct route *route, struct message *messages, enum backlog *backlog) {
    rchan_status status = route->is_open ? RCHAN_OK : open_route(route);
    *backlog = BACKLOG_NONE;
    mutex_lock(&route->mutex);
    add_to_queue(route, messages);
    if (!status && can_send(route))
        status = route->router->kind->flush(route, backlog);
    mutex_unlock(&route->mutex);
    return status || *backlog ? record_outcome(route, status, *backlog) : RCHAN_OK;
}

rchan_status route_write(struct route *route, char *out, size_t capacity, size_t *size,
                         bool *is_due) {
    rchan_status status = frame_write(&route->writer, &route->hooks, out, capacity, size);
    *is_due = !status && (*size || route->heartbeat_due);
    route->heartbeat_due = false;
    route_count_sent(route, *size);
    return status;
}

/* Each route that is pending now gets one turn. If it still has a backlog, it is listed again. */
static rchan_status router_flush(struct link *link, enum backlog *backlog) {
    struct router *router = (struct router *)link;
    struct route *route = NULL;
    size_t turns = 0;
    *backlog = BACKLOG_NONE;
    mutex_lock(link->mutex);
    DL_COUNT(router->pending, route, turns);
    rchan_status status = descriptors_check(&router->descriptors);
    for (; !status && turns && router->pending; turns--) {
        enum backlog left = BACKLOG_NONE;
        route = retained(router->pending);
        unmark_pending(route);
        mutex_unlock(link->mutex);
        status = route_send(route, NULL, &left);
        rchan_release(route);
        *backlog = MAX(*backlog, left);
        mutex_lock(link->mutex);
    }
    mutex_unlock(link->mutex);
    return status;
}

rchan_status router_begin_batch(struct router *router, struct message **arrived) {
    router->batch_chunks = router->batch_messages = 0;
    if (router->descriptors_are_ready) {
        router->descriptors_are_ready = false;
        descriptors_collect(&router->descriptors);
    }
    if (router->has_new_shortage) {
        router->has_new_shortage = false;
        TABLE_EACH (struct route, route, &router->routes)
            if (route->shortage && !route->sent_junk && !route->is_closed)
                TRY(route_refuse(route, route->shortage, arrived));
    }
    return descriptors_check(&router->descriptors);
}

bool router_batch_is_full(const struct router *router) {
    return router->batch_chunks >= BATCH_CHUNKS || router->batch_messages >= BATCH_MESSAGES;
}

static void deliver(struct route *route, struct message *messages, struct message **arrived) {
    for (struct message *message = messages; message; message = message->next) {
        message->from = route->peer;
        route->router->batch_messages++;
    }
    DL_CONCAT(*arrived, messages);
}

/* Delivers a message that the link makes itself, as if the peer had sent it. */
static rchan_status report(struct route *route, struct message fields, struct message **arrived) {
    struct message *message = message_new(&fields);
    if (!message)
        return RCHAN_NO_MEMORY;
    message->prev = message; /* a list of one */
    deliver(route, message, arrived);
    return RCHAN_OK;
}

rchan_status route_refuse(struct route *route, rchan_status cause, struct message **arrived) {
    struct message junk = {MESSAGE_JUNK, .code = cause, .text = rchan_error()};
    route->sent_junk = true;
    frame_reader_clear(&route->reader);
    return report(route, junk, arrived) ? fail_memory() : RCHAN_OK;
}

rchan_status route_read(struct route *route, const char *bytes, size_t size,
                        struct message **arrived) {
    struct message *messages = NULL;
    route->router->batch_chunks++;
    route->router->link.bytes_received += size;
    rchan_status status = frame_read(&route->reader, &route->hooks, bytes, size, &messages);
    deliver(route, messages, arrived);
    if (status)
        return route_refuse(route, status == RCHAN_NO_MEMORY ? status : RCHAN_IO, arrived);
    if (!messages)
        report(route, (struct message){.type = MESSAGE_HEARTBEAT}, arrived);
    return RCHAN_OK;
}

static void router_wait(struct link *link, int timeout_ms) {
    struct router *router = (struct router *)link;
    struct epoll_event ready[3];
    for (int i = epoll_wait(router->link.events, ready, 3, timeout_ms); i-- > 0;) {
        if (ready[i].data.fd == router->wake)
            eventfd_read(router->wake, &(eventfd_t){0});
        else if (ready[i].data.fd == router->descriptors.fd)
            router->descriptors_are_ready = true;
    }
}

static void router_interrupt(struct link *link) { eventfd_write(((struct router *)link)->wake, 1); }

static int watch(const struct router *router, int descriptor) {
    struct epoll_event event = {EPOLLIN, {.fd = descriptor}};
    return epoll_ctl(router->link.events, EPOLL_CTL_ADD, descriptor, &event);
}

static rchan_status fail_opening(void) {
    return rchan_fail_with(RCHAN_IO, "cannot open the link: %s", strerror(errno));
}

rchan_status router_open(struct router *router, const struct route_kind *kind, struct mutex *mutex,
                         const struct credentials *own) {
    *router = (struct router){
        .link = {.mutex = mutex,
                 .events = epoll_create1(EPOLL_CLOEXEC),
                 .connect = router_connect,
                 .disconnect = router_disconnect,
                 .flush = router_flush,
                 .wait = router_wait,
                 .interrupt = router_interrupt},
        .kind = kind,
        .descriptors = {-1, *own},
        .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    uint64_t random[2];
    if (router->wake < 0 || router->link.events < 0 || watch(router, router->wake) ||
        getrandom(random, sizeof random, 0) != sizeof random)
        return fail_opening();
    if (!kind->passes)
        return RCHAN_OK;
    snprintf(router->link.address, ADDRESS_CAPACITY, "rchan-%016" PRIx64 "%016" PRIx64, random[0],
             random[1]);
    TRY(descriptors_open(&router->descriptors, router->link.address, own));
    router->descriptors.on_shortage = give_up_if_guest;
    router->descriptors.context = router;
    return watch(router, router->descriptors.fd) ? fail_opening() : RCHAN_OK;
}

void router_close(struct router *router) {
    descriptors_close(&router->descriptors);
    TABLE_EACH (struct route, route, &router->routes) {
        close_route(route);
        free_route(route);
    }
    descriptor_close(router->wake);
    descriptor_close(router->link.events);
}
