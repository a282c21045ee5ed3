/* The link between processes of one host: for each direction of a pair, a ring in a memfd.
 *
 * Each process also has a bell: a shared flag that says that nobody polls its rings, and an
 * eventfd. A writer commits a record and then reads the flag; a reader sets the flag and then looks
 * once more. So one of them sees the other, and while the reader polls there is no system call.
 *
 * A process offers its ring and its bell through the port before its first frame, or in answer to
 * an offer. The offer holds the cluster's secret. Nothing has a name, so no crash leaves a file. */
#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/base/thread.h"
#include "runtime/links/ring.h"
#include "runtime/links/routes.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

enum { OFFER_RING, OFFER_DOORBELL, OFFER_WAKE, OPENING_DESCRIPTORS = 4, FLUSH_RECORDS = 64 };
enum { DOORBELL_SPIN_NS = 1000, IDLE_MS = 1000 };

struct doorbell {
    atomic_bool is_armed;
};

struct ring_route {
    struct route route;
    struct ring out, in;
    uint64_t written_at_tick;
    bool has_offered;
    struct doorbell *doorbell; /* the peer's, with `wake` and `in`, once it has made its offer */
    int wake;
    struct ring_route *prev, *next; /* among those that are read, if `prev` is set */
};

struct ring_link {
    struct router router;
    struct doorbell *doorbell;
    int doorbell_memory;
    bool is_polled;
    int64_t next_tick_ms;
    struct ring_route *readable; /* a circle, at the one whose turn is next */
};

static struct ring_link *link_of(const struct ring_route *route) {
    return (struct ring_link *)route->route.router;
}

static void *map_shared(int descriptor, size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void unmap(void *memory, size_t size) {
    if (memory)
        munmap(memory, size);
}

static rchan_status fail_sharing(void) {
    if (errno == EMFILE || errno == ENFILE)
        return fail_descriptors();
    return rchan_fail_with(errno == EFBIG ? RCHAN_LIMIT : RCHAN_NO_MEMORY,
                           "cannot make shared memory for the link: %s", strerror(errno));
}

/* If the peer's port is full, the ring is made anew at the next try, which keeps no descriptor. */
static rchan_status offer(struct ring_route *route) {
    struct ring_link *link = link_of(route);
    descriptor_make_room(1);
    int memory = memory_create(sizeof(struct ring_memory));
    route->out.memory = memory < 0 ? NULL : map_shared(memory, sizeof(struct ring_memory));
    rchan_status status = route->out.memory ? RCHAN_OK : fail_sharing();
    int parts[OFFER_DESCRIPTORS] = {
        [OFFER_RING] = memory, [OFFER_DOORBELL] = link->doorbell_memory, [OFFER_WAKE] = link->router.wake};
    route->has_offered =
        !status && descriptors_offer(&link->router.port, route->route.address, parts);
    if (!route->has_offered) {
        unmap(route->out.memory, sizeof(struct ring_memory));
        route->out.memory = NULL;
    }
    descriptor_close(memory);
    descriptor_fill_spares();
    return status;
}

/* The peer may have missed records that were written before there was a bell to ring. */
static rchan_status accept_offer(void *context, int peer, const char *address,
                                 int parts[OFFER_DESCRIPTORS]) {
    struct ring_link *link = context;
    struct ring_route *route = (struct ring_route *)route_to(&link->router, peer);
    if (!route || route->route.gone || route->doorbell)
        return route ? RCHAN_OK : RCHAN_NO_MEMORY;
    if (!(route->in.memory = map_shared(parts[OFFER_RING], sizeof(struct ring_memory))) ||
        !(route->doorbell = map_shared(parts[OFFER_DOORBELL], sizeof(struct doorbell))))
        return RCHAN_NO_MEMORY;
    route->wake = parts[OFFER_WAKE];
    parts[OFFER_WAKE] = -1;
    CDL_APPEND(link->readable, route);
    if (route->has_offered) {
        eventfd_write(route->wake, 1);
    } else {
        snprintf(route->route.address, ADDRESS_CAPACITY, "%s", address);
        route_mark_pending(&route->route);
    }
    link->router.link.interrupt(&link->router.link);
    return RCHAN_OK;
}

/* A reader between two waits is back sooner than its service thread could be woken. If this process
 * is killed between the last two steps, that thread wakes by itself within a second. */
static void ring_bell(const struct ring_route *route) {
    if (!route->doorbell || !route->doorbell->is_armed)
        return;
    for (int64_t end = clock_ns() + DOORBELL_SPIN_NS; route->doorbell->is_armed && clock_ns() < end;)
        continue;
    if (route->doorbell->is_armed && atomic_exchange(&route->doorbell->is_armed, false))
        eventfd_write(route->wake, 1);
}

static rchan_status flush_route(struct route *base, enum backlog *backlog) {
    struct ring_route *route = (struct ring_route *)base;
    rchan_status status = route->has_offered ? RCHAN_OK : offer(route);
    bool is_due = route->has_offered;
    int records = 0;
    for (; is_due && records < FLUSH_RECORDS && route_has_output(base); records += is_due) {
        size_t capacity = 0;
        size_t size = 0;
        char *room = ring_reserve(&route->out, &capacity);
        base->writer.is_sharing = false;
        if (!room || (status = route_write(base, room, capacity, &size, &is_due)))
            break;
        if (is_due) {
            ring_commit(&route->out, size);
            ring_bell(route);
        }
    }
    if (!route->has_offered || route_has_output(base))
        *backlog = records || base->writer.is_sharing ? BACKLOG_MOVING : BACKLOG_STUCK;
    return status;
}

static int tick(struct link *base, int64_t now_ms, int *unreachable) {
    struct ring_link *link = (struct ring_link *)base;
    (void)unreachable;
    if (now_ms < link->next_tick_ms)
        return RCHAN_FOREVER;
    link->next_tick_ms = now_ms + IDLE_MS;
    TABLE_EACH (struct ring_route, route, &link->router.routes) {
        if (!route->route.gone && route->out.at == route->written_at_tick)
            ring_release_pages(&route->out);
        route->written_at_tick = route->out.at;
    }
    return RCHAN_FOREVER;
}

static void close_route(struct route *base) {
    struct ring_route *route = (struct ring_route *)base;
    if (route->doorbell) {
        CDL_DELETE(link_of(route)->readable, route);
        close(route->wake);
    }
    unmap(route->out.memory, sizeof(struct ring_memory));
    unmap(route->in.memory, sizeof(struct ring_memory));
    unmap(route->doorbell, sizeof(struct doorbell));
}

static rchan_status read_record(struct ring_route *route, struct message **arrived) {
    const char *bytes = NULL;
    size_t size = 0;
    enum ring_result finding =
        route->route.sent_junk ? RING_EMPTY : ring_peek(&route->in, &bytes, &size);
    if (finding == RING_EMPTY)
        return RCHAN_OK;
    if (finding == RING_DAMAGED) {
        rchan_fail("its ring is damaged");
        return route_refuse(&route->route, arrived);
    }
    rchan_status status = route_read(&route->route, bytes, size, arrived);
    if (ring_consume(&route->in, size))
        eventfd_write(route->wake, 1);
    return status;
}

/* A record from each peer in turn. A poller makes one round, as it will be back at once, and
 * looking behind a record would fetch a line from the writer's core. */
static rchan_status receive(struct link *base, struct message **arrived) {
    struct ring_link *link = (struct ring_link *)base;
    struct router *router = &link->router;
    rchan_status status = router_begin_batch(router);
    if (!link->is_polled)
        link->doorbell->is_armed = true;
    for (const struct ring_route *last = link->readable; last && !status;) {
        struct ring_route *route = link->readable;
        size_t pieces = router->batch_chunks;
        link->readable = route->next;
        status = read_record(route, arrived);
        if (router_batch_is_full(router))
            break;
        if (router->batch_chunks > pieces && !link->is_polled)
            last = link->readable;
        else if (link->readable == last)
            break;
    }
    if (router_batch_is_full(router) && !link->is_polled)
        base->interrupt(base);
    return status;
}

static void set_polled(struct link *base, bool is_polled) {
    struct ring_link *link = (struct ring_link *)base;
    if (is_polled && !link->is_polled)
        atomic_store_explicit(&link->doorbell->is_armed, false, memory_order_relaxed);
    link->is_polled = is_polled;
}

static void close_link(struct link *base) {
    struct ring_link *link = (struct ring_link *)base;
    router_close(&link->router);
    unmap(link->doorbell, sizeof(struct doorbell));
    descriptor_close(link->doorbell_memory);
    free(link);
}

rchan_status link_open_rings(struct link **out, const struct credentials *own) {
    static const struct route_kind kind = {sizeof(struct ring_route), PASSES_ARRAYS_TOO,
                                           flush_route, close_route};
    if (!descriptor_make_room(OPENING_DESCRIPTORS))
        return fail_descriptors();
    struct ring_link *link = calloc(1, sizeof *link);
    if (!link)
        return fail_memory();
    rchan_status status = router_open(&link->router, &kind, own);
    link->router.link.tick = tick;
    link->router.link.set_polled = set_polled;
    link->router.link.receive = receive;
    link->router.link.close = close_link;
    link->router.port.accept_offer = accept_offer;
    link->router.port.context = link;
    /* As large as a ring, to learn now whether one can be made. */
    link->doorbell_memory = memory_create(sizeof(struct ring_memory));
    if (!status && link->doorbell_memory < 0)
        status = rchan_fail_with(RCHAN_UNSUPPORTED, "cannot make shared memory for the link: %s",
                                 strerror(errno));
    if (!status && !(link->doorbell = map_shared(link->doorbell_memory, sizeof(struct doorbell))))
        status = fail_sharing();
    if (status)
        close_link(&link->router.link);
    else
        *out = &link->router.link;
    return status;
}
