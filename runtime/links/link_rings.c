/* The link between the processes of one host. Each pair that talks has one ring in each direction,
 * and each ring is a memfd that its writer creates.
 *
 * Connecting: before its first frame to a peer, a process sends an offer through descriptors.h. The
 * offer carries three descriptors: the ring that this process will write, its doorbell, and its
 * eventfd. A process that receives an offer maps them, and sends its own offer back if it has not
 * yet done so. The memory has no name, so a crash leaves no file.
 *
 * Waking: a process's doorbell is a flag in shared memory, which is armed while no thread polls
 * that process's rings. A writer commits a record and then reads the flag. If it is armed, the
 * writer disarms it and writes to the reader's eventfd. A reader arms the flag and then checks its
 * rings once more. So at least one of the two sees the other's write, and while the reader polls, a
 * message needs no system call.
 *
 * Finding the records: a reader looks directly at the few rings that have been busy lately, which
 * it marks as watched. The writer of any other ring also sets a bit in the reader's doorbell, and
 * the reader then looks at the peers whose ids map to that bit. So idle peers cost a poll nothing.
 * To stop watching a ring, the reader clears its mark and then checks it once more, as when it
 * arms.
 *
 * The locking rules are those of link.h. The two processes share no lock. */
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
enum { DOORBELL_SPIN_NS = 1000, SMALL_FRAME_BYTES = 256 };
enum { IDLE_MS = 1000 }; /* a ring that is unused for this long gives its pages back */

/* Under `ulimit -v`, malloc's heap can take all the address space, and keep it even once it is
 * free. So the link holds enough for this many rings, and gives it up when a mapping fails. */
enum { SPARE_RINGS = 16 };

/* A reader stops watching a ring once it has made this many fruitless looks at all its watched
 * rings together, since that ring's last record. */
enum { WATCH_LOOKS = 4096 };

enum { GROUPS = 64 };

struct doorbell {
    _Alignas(2 * LINE_BYTES) atomic_bool is_armed;
    _Alignas(2 * LINE_BYTES) _Atomic uint64_t ready_groups; /* a bit for each id modulo GROUPS */
};

struct ring_route {
    struct route route;
    struct ring out, in;
    uint64_t written_at_tick;  /* `out.at` at the last tick */
    struct doorbell *doorbell; /* the peer's; it, `wake` and `in` come with the peer's offer */
    int wake;                  /* the peer's eventfd */

    /* Once `doorbell` is set, the route is in the link's list for its group. */
    struct ring_route *next_in_group;
    struct ring_route *prev_watched,
        *next_watched;  /* in the link's `watched` list; NULL if it is not */
    size_t empty_looks; /* since its last record */
};

struct ring_link {
    struct router router;
    struct doorbell *doorbell;
    int doorbell_memory;
    int64_t next_tick_ms;
    void *spares[SPARE_RINGS];
    size_t spare_count;
    struct ring_route *groups[GROUPS];
    struct ring_route *watched; /* a circular list, which starts at the next route to read */
    size_t watched_count;
};

static struct ring_link *link_of(const struct ring_route *route) {
    return (struct ring_link *)route->route.router;
}

static void fill_spares(struct ring_link *link) {
    while (link->spare_count < SPARE_RINGS) {
        void *spare =
            mmap(NULL, sizeof(struct ring_memory), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (spare == MAP_FAILED)
            return;
        link->spares[link->spare_count++] = spare;
    }
}

static bool release_spare(struct ring_link *link) {
    return link->spare_count &&
           !munmap(link->spares[--link->spare_count], sizeof(struct ring_memory));
}

static void *map_shared(struct ring_link *link, int descriptor, size_t size) {
    void *memory = MAP_FAILED;
    do
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    while (memory == MAP_FAILED && errno == ENOMEM && release_spare(link));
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

/* Creates the outgoing ring and sends the offer. If the peer's socket is full, the ring is freed
 * and made again at the next flush, so that a waiting route holds no descriptor. */
static rchan_status offer(struct route *base) {
    struct ring_route *route = (struct ring_route *)base;
    struct ring_link *link = link_of(route);
    descriptor_make_room(1);
    int memory = -1;
    do /* another thread may take the descriptor that was freed */
        memory = memory_create(sizeof(struct ring_memory));
    while (memory < 0 && errno == EMFILE && descriptor_release_spare());
    route->out.memory = memory < 0 ? NULL : map_shared(link, memory, sizeof(struct ring_memory));
    rchan_status status = route->out.memory ? RCHAN_OK : fail_sharing();
    int parts[OFFER_DESCRIPTORS] = {[OFFER_RING] = memory,
                                    [OFFER_DOORBELL] = link->doorbell_memory,
                                    [OFFER_WAKE] = link->router.wake};
    base->is_open =
        !status && descriptors_offer(&link->router.descriptors, route->route.address, parts);
    if (!base->is_open) {
        unmap(route->out.memory, sizeof(struct ring_memory));
        route->out.memory = NULL;
    }
    descriptor_close(memory);
    descriptor_fill_spares();
    return status;
}

/* Tells the peer where to look, after a record has been committed. */
static void mark_ready(const struct ring_route *route) {
    if (route->doorbell && !route->out.memory->is_watched)
        route->doorbell->ready_groups |= UINT64_C(1)
                                         << link_of(route)->router.descriptors.own.id % GROUPS;
}

static void watch(struct ring_link *link, struct ring_route *route) {
    route->in.memory->is_watched = true;
    route->empty_looks = 0;
    CDL_APPEND2(link->watched, route, prev_watched, next_watched);
    link->watched_count++;
}

static void unwatch(struct ring_link *link, struct ring_route *route) {
    route->in.memory->is_watched = false;
    CDL_DELETE2(link->watched, route, prev_watched, next_watched);
    route->prev_watched = NULL;
    link->watched_count--;
}

/* Records that this process wrote before now could not ring the peer's doorbell, so the peer is
 * woken once here. */
static rchan_status map_offer(struct ring_route *route, const char *address,
                              int parts[OFFER_DESCRIPTORS]) {
    struct ring_link *link = link_of(route);
    route->in.memory = map_shared(link, parts[OFFER_RING], sizeof(struct ring_memory));
    if (!route->in.memory)
        return RCHAN_NO_MEMORY;
    route->doorbell = map_shared(link, parts[OFFER_DOORBELL], sizeof(struct doorbell));
    if (!route->doorbell)
        return RCHAN_NO_MEMORY;
    route->wake = parts[OFFER_WAKE];
    parts[OFFER_WAKE] = -1;
    LL_PREPEND2(link->groups[route->route.peer % GROUPS], route, next_in_group);
    watch(link, route);
    if (route->route.is_open) {
        mark_ready(route);
        eventfd_write(route->wake, 1);
    } else {
        snprintf(route->route.address, ADDRESS_CAPACITY, "%s", address);
        route_mark_pending(&route->route);
    }
    link->router.link.interrupt(&link->router.link);
    return RCHAN_OK;
}

static rchan_status accept_offer(void *context, int peer, const char *address,
                                 int parts[OFFER_DESCRIPTORS]) {
    struct ring_route *route = (struct ring_route *)route_to(context, peer);
    if (!route)
        return RCHAN_NO_MEMORY;
    if (route->route.is_closed || route->doorbell)
        return RCHAN_OK;
    mutex_lock(&route->route.mutex);
    rchan_status status = map_offer(route, address, parts);
    mutex_unlock(&route->route.mutex);
    return status;
}

/* Wakes the peer if its doorbell is armed. It first spins briefly, because a peer that is between
 * two polls will be back sooner than its service thread could be woken. If this process is killed
 * between disarming the doorbell and writing to the eventfd, the peer's service thread still wakes
 * by itself within a second. */
static void ring_doorbell(const struct ring_route *route) {
    if (!route->doorbell || !route->doorbell->is_armed)
        return;
    for (int64_t end = clock_ns() + DOORBELL_SPIN_NS;
         route->doorbell->is_armed && clock_ns() < end;)
        continue;
    if (route->doorbell->is_armed && atomic_exchange(&route->doorbell->is_armed, false))
        eventfd_write(route->wake, 1);
}

/* Sends the queue if it is one small message, as it usually is. The reader is polling the line that
 * the frame goes to, and takes the line back after each pause in the writing. So the frame is made
 * on the stack and copied at once, and all other work comes after the commit. */
static bool try_send_small(struct ring_route *route) {
    struct route *base = &route->route;
    struct message *message = base->writer.queue;
    char frame[SMALL_FRAME_BYTES];
    size_t capacity = 0;
    if (!message || message->next || base->writer.header.size)
        return false;
    size_t size = frame_write_whole(message, frame, sizeof frame);
    char *room = size ? ring_reserve(&route->out, &capacity) : NULL;
    if (!room || capacity < size)
        return false;
    memcpy(room, frame, size);
    ring_commit(&route->out, size);
    mark_ready(route);
    route_count_sent(base, size);
    message_free_all(&base->writer.queue);
    if (base->is_urgent)
        ring_doorbell(route);
    base->is_urgent = base->heartbeat_due = false;
    return true;
}

static rchan_status flush_route(struct route *base, enum backlog *backlog) {
    struct ring_route *route = (struct ring_route *)base;
    bool is_open = base->is_open;
    if (is_open && try_send_small(route))
        return RCHAN_OK;
    int records = 0;
    for (; is_open && records < FLUSH_RECORDS && route_has_output(base); records++) {
        size_t capacity = 0;
        size_t size = 0;
        bool is_due = false;
        char *room = ring_reserve(&route->out, &capacity);
        base->writer.is_sharing = false;
        if (room)
            TRY(route_write(base, room, capacity, &size, &is_due));
        if (!is_due)
            break;
        ring_commit(&route->out, size);
        mark_ready(route);
        if (base->is_urgent)
            ring_doorbell(route);
    }
    base->is_urgent &= route_has_output(base);
    if (!is_open || route_has_output(base))
        *backlog = records || base->writer.is_sharing ? BACKLOG_MOVING : BACKLOG_STUCK;
    return RCHAN_OK;
}

static int tick(struct link *base, int64_t now_ms, int *unreachable) {
    struct ring_link *link = (struct ring_link *)base;
    (void)unreachable;
    if (now_ms < link->next_tick_ms)
        return RCHAN_FOREVER;
    link->next_tick_ms = now_ms + IDLE_MS;
    TABLE_EACH (struct ring_route, route, &link->router.routes) {
        if (route->route.is_closed || !route->route.is_open || !mutex_try_lock(&route->route.mutex))
            continue;
        if (route->out.at == route->written_at_tick)
            ring_release_pages(&route->out);
        route->written_at_tick = route->out.at;
        mutex_unlock(&route->route.mutex);
    }
    return RCHAN_FOREVER;
}

static void close_route(struct route *base) {
    struct ring_route *route = (struct ring_route *)base;
    if (route->prev_watched)
        unwatch(link_of(route), route);
    if (route->doorbell) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
        LL_DELETE2(link_of(route)->groups[base->peer % GROUPS], route, next_in_group);
        close(route->wake);
    }
    unmap(route->out.memory, sizeof(struct ring_memory));
    unmap(route->in.memory, sizeof(struct ring_memory));
    unmap(route->doorbell, sizeof(struct doorbell));
    fill_spares(link_of(route));
}

static bool has_record(const struct ring_route *route) {
    return !route->route.sent_junk && !ring_is_empty(&route->in);
}

static rchan_status read_record(struct ring_route *route, struct message **arrived) {
    const char *bytes = NULL;
    size_t size = 0;
    route->empty_looks = 0;
    if (ring_peek(&route->in, &bytes, &size) != RING_RECORD) {
        rchan_fail("a record in its shared-memory ring has an impossible size");
        return route_refuse(&route->route, RCHAN_IO, arrived);
    }
    /* If this record ends a poll, the reader arms its doorbell next, and looks once more. */
    __builtin_prefetch(link_of(route)->doorbell, true);
    ring_prefetch_next(&route->in, size);
    rchan_status status = route_read(&route->route, bytes, size, arrived);
    if (ring_consume(&route->in, size))
        eventfd_write(route->wake, 1);
    return status;
}

static void watch_ready_rings(struct ring_link *link) {
    if (!link->doorbell->ready_groups)
        return;
    for (uint64_t ready = atomic_exchange(&link->doorbell->ready_groups, 0); ready;
         ready &= ready - 1)
        for (struct ring_route *route = link->groups[__builtin_ctzll(ready)]; route;
             route = route->next_in_group)
            if (!route->prev_watched && has_record(route))
                watch(link, route);
}

/* Returns whether a watched ring has a record. One that has long had none is no longer watched. */
static bool look_at(struct ring_link *link, struct ring_route *route) {
    if (has_record(route))
        return true;
    if (++route->empty_looks * link->watched_count < WATCH_LOOKS)
        return false;
    unwatch(link, route);
    if (!has_record(route))
        return false;
    watch(link, route);
    return true;
}

/* Reads one record from each watched ring, unless the batch fills first. */
static inline rchan_status read_round(struct ring_link *link, struct message **arrived) {
    for (size_t left = link->watched_count; left && link->watched; left--) {
        struct ring_route *route = link->watched;
        link->watched = route->next_watched;
        if (!look_at(link, route))
            continue;
        TRY(read_record(route, arrived));
        if (router_batch_is_full(&link->router))
            break;
    }
    return RCHAN_OK;
}

/* Makes rounds until one finds nothing or the batch is full. A polling thread makes only one. It
 * will call again at once, and looking for a second record would pull a cache line away from the
 * core that is writing it. */
static rchan_status receive(struct link *base, struct message **arrived) {
    struct ring_link *link = (struct ring_link *)base;
    struct router *router = &link->router;
    bool is_polled = base->is_polled;
    size_t chunks_before = 0;
    TRY(router_begin_batch(router, arrived));
    if (!is_polled)
        link->doorbell->is_armed = true;
    watch_ready_rings(link);
    do {
        chunks_before = router->batch_chunks;
        TRY(read_round(link, arrived));
    } while (!is_polled && router->batch_chunks > chunks_before && !router_batch_is_full(router));
    if (!is_polled && router_batch_is_full(router))
        base->interrupt(base); /* there may be more, so the next `wait` must not block */
    return RCHAN_OK;
}

static void set_polled(struct link *base, bool is_polled) {
    struct ring_link *link = (struct ring_link *)base;
    if (is_polled)
        atomic_store_explicit(&link->doorbell->is_armed, false, memory_order_relaxed);
    atomic_store_explicit(&base->is_polled, is_polled, memory_order_relaxed);
}

static void close_link(struct link *base) {
    struct ring_link *link = (struct ring_link *)base;
    router_close(&link->router);
    while (release_spare(link))
        continue;
    unmap(link->doorbell, sizeof(struct doorbell));
    descriptor_close(link->doorbell_memory);
    free(link);
}

/* The memory is as large as a ring, so that a process that may not create rings finds out now,
 * while it can still use ZeroMQ instead. */
static rchan_status create_doorbell(struct ring_link *link) {
    link->doorbell_memory = memory_create(sizeof(struct ring_memory));
    if (link->doorbell_memory < 0)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "cannot make shared memory for the link: %s",
                               strerror(errno));
    link->doorbell = map_shared(link, link->doorbell_memory, sizeof(struct doorbell));
    return link->doorbell ? RCHAN_OK : fail_sharing();
}

rchan_status link_open_rings(struct link **out, struct mutex *mutex,
                             const struct credentials *own) {
    static const struct route_kind kind = {sizeof(struct ring_route), PASSES_ARRAYS_TOO, offer,
                                           flush_route, close_route};
    if (!descriptor_make_room(OPENING_DESCRIPTORS))
        return fail_descriptors();
    struct ring_link *link = calloc(1, sizeof *link);
    if (!link)
        return fail_memory();
    rchan_status status = router_open(&link->router, &kind, mutex, own);
    link->router.link.tick = tick;
    link->router.link.set_polled = set_polled;
    link->router.link.receive = receive;
    link->router.link.close = close_link;
    link->router.descriptors.accept_offer = accept_offer;
    link->doorbell_memory = -1;
    fill_spares(link);
    if (!status)
        status = create_doorbell(link);
    if (status)
        close_link(&link->router.link);
    else
        *out = &link->router.link;
    return status;
}
