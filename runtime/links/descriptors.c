#include "runtime/links/descriptors.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

enum { FIRST_RETRY_MS = 8, LONGEST_RETRY_MS = 1024 };

/* For a new socket of our own, and for one that is still connecting. */
enum { ROOM_TO_SPARE = 4 };

struct datagram_body {
    struct credentials credentials;
    enum datagram_type { DATAGRAM_SEGMENT, DATAGRAM_LOAN, DATAGRAM_OFFER, DATAGRAM_REQUEST, DATAGRAM_GRANT } datagram_type;
    char address[ADDRESS_CAPACITY]; /* of the sender */
};

/* A slip as it arrived. Descriptors that did not are -1. */
struct arrival {
    struct datagram_body datagram_body;
    int descriptors[OFFER_DESCRIPTORS];
    bool is_from_member, is_whole;
};

/* A descriptor, a store or a welcome that has not been claimed, or a knock with no connection
 * yet. */
struct unclaimed {
    struct unclaimed *prev, *next;
    enum datagram_type datagram_type;
    int from, descriptor;
    struct store *store;
};

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(OFFER_DESCRIPTORS * sizeof(int))];
};

/* An abstract name, which no crash can leave behind. */
static socklen_t name_of(struct sockaddr_un *name, const char *address) {
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "%s.fd", address);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static int open_socket(void) {
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

rchan_status descriptors_open(struct descriptor_socket *port, const char *address,
                              const struct credentials *own) {
    struct sockaddr_un name;
    *port = (struct descriptor_socket){open_socket(), *own, address};
    if (port->socket < 0 || bind(port->socket, (struct sockaddr *)&name, name_of(&name, address)))
        return rchan_fail_with(RCHAN_IO, "cannot open a Unix socket: %s", strerror(errno));
    return RCHAN_OK;
}

rchan_status descriptors_check(const struct descriptor_socket *port) {
    rchan_status failure = port->failure;
    return !failure ? RCHAN_OK : failure == RCHAN_LIMIT ? fail_descriptors() : fail_memory();
}

/* It counts as sent if nobody is there any more. */
static bool send_from(int own, const struct msghdr *datagram) {
    return sendmsg(own, datagram, MSG_NOSIGNAL) >= 0 || errno == ECONNREFUSED;
}

/* What stopped peers have not read counts against the socket that sent it, and must not hold up
 * the others. */
static bool send_datagram(const struct descriptor_socket *port, const struct msghdr *datagram) {
    if (send_from(port->socket, datagram))
        return true;
    if (poll(&(struct pollfd){port->socket, POLLOUT}, 1, 0))
        return false;
    int spare = open_socket();
    bool is_sent = spare >= 0 && send_from(spare, datagram);
    descriptor_close(spare);
    return is_sent;
}

static bool send_body(const struct descriptor_socket *port, const char *address, enum datagram_type datagram_type,
                      const int *descriptors, size_t count) {
    struct sockaddr_un name;
    struct datagram_body datagram_body = {port->own, datagram_type};
    memcpy(datagram_body.address, port->address, ADDRESS_CAPACITY);
    struct iovec content = {&datagram_body, sizeof datagram_body};
    struct msghdr datagram = {&name, name_of(&name, address), .msg_iov = &content, .msg_iovlen = 1};
    union control control = {.room = {0}};
    if (count) {
        control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof(int)),
                                          .cmsg_level = SOL_SOCKET,
                                          .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), descriptors, count * sizeof(int));
        datagram.msg_control = &control;
        datagram.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    return send_datagram(port, &datagram);
}

bool descriptors_send(struct descriptor_socket *port, const char *address, int descriptor) {
    return send_body(port, address, DATAGRAM_SEGMENT, &descriptor, descriptor >= 0);
}

bool descriptors_lend(struct descriptor_socket *port, const char *address,
                      const struct store *store) {
    return send_body(port, address, DATAGRAM_LOAN, &store->loan, 1);
}

bool descriptors_offer(struct descriptor_socket *port, const char *address,
                       const int descriptors[OFFER_DESCRIPTORS]) {
    return send_body(port, address, DATAGRAM_OFFER, descriptors, OFFER_DESCRIPTORS);
}

static struct unclaimed *find(const struct descriptor_socket *port, int peer, enum datagram_type datagram_type) {
    struct unclaimed *unclaimed = port->received;
    while (unclaimed && (unclaimed->from != peer || unclaimed->datagram_type != datagram_type))
        unclaimed = unclaimed->next;
    return unclaimed;
}

bool descriptors_make_room(struct descriptor_socket *port) {
    size_t wanted = ROOM_TO_SPARE;
    for (const struct unclaimed *unclaimed = port->received; unclaimed; unclaimed = unclaimed->next)
        wanted += unclaimed->datagram_type == DATAGRAM_REQUEST;
    if (!descriptor_make_room(wanted))
        port->failure = RCHAN_LIMIT;
    return !port->failure;
}

static void discard(struct unclaimed unclaimed) {
    descriptor_close(unclaimed.descriptor);
    store_free(unclaimed.store);
}

static void keep(struct descriptor_socket *port, struct unclaimed unclaimed) {
    struct unclaimed *kept = malloc(sizeof *kept);
    if (!kept) {
        port->failure = RCHAN_NO_MEMORY;
        discard(unclaimed);
        return;
    }
    *kept = unclaimed;
    DL_APPEND(port->received, kept);
}

/* It leaves the datagram in the socket, so descriptors that found no room can be had again. */
static bool peek(const struct descriptor_socket *port, struct arrival *out) {
    union control control;
    *out = (struct arrival){.descriptors = {-1, -1, -1}};
    struct iovec content = {&out->datagram_body, sizeof out->datagram_body};
    struct msghdr datagram = {.msg_iov = &content,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = CMSG_LEN(sizeof out->descriptors)};
    ssize_t size = recvmsg(port->socket, &datagram, MSG_PEEK | MSG_CMSG_CLOEXEC);
    if (size >= 0 && datagram.msg_controllen >= CMSG_LEN(sizeof(int)))
        memcpy(out->descriptors, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    out->datagram_body.address[ADDRESS_CAPACITY - 1] = '\0';
    out->is_from_member =
        size == sizeof out->datagram_body && credentials_match(&port->own, &out->datagram_body.credentials);
    out->is_whole = !(datagram.msg_flags & MSG_CTRUNC);
    return size >= 0;
}

static void close_descriptors(const struct arrival *arrival) {
    for (int i = 0; i < OFFER_DESCRIPTORS; i++)
        descriptor_close(arrival->descriptors[i]);
}

/* A loan is mapped at once, so that those that wait for their frames need no descriptors. */
static void accept_arrival(struct descriptor_socket *port, struct arrival *arrival) {
    const struct datagram_body *datagram_body = &arrival->datagram_body;
    struct unclaimed unclaimed = {.datagram_type = datagram_body->datagram_type, datagram_body->credentials.id, -1};
    if (datagram_body->datagram_type == DATAGRAM_OFFER) {
        if (port->accept_offer && !port->failure)
            port->failure = arrival->is_whole
                                ? port->accept_offer(port->context, unclaimed.from, datagram_body->address,
                                                     arrival->descriptors)
                                : RCHAN_LIMIT;
        return;
    }
    if (datagram_body->datagram_type == DATAGRAM_REQUEST && descriptors_make_room(port))
        send_body(port, datagram_body->address, DATAGRAM_GRANT, NULL, 0);
    if (datagram_body->datagram_type >= DATAGRAM_REQUEST && find(port, unclaimed.from, datagram_body->datagram_type))
        return;
    if (datagram_body->datagram_type == DATAGRAM_LOAN)
        unclaimed.store = store_borrow(arrival->descriptors[0]);
    else
        unclaimed.descriptor = arrival->descriptors[0];
    arrival->descriptors[0] = -1;
    keep(port, unclaimed);
}

/* Offers and loans may use the descriptors that were put aside, as they give most of them back. */
static bool collect_one(struct descriptor_socket *port) {
    struct arrival arrival;
    if (!peek(port, &arrival))
        return false;
    enum datagram_type datagram_type = arrival.datagram_body.datagram_type;
    bool is_short =
        arrival.is_from_member && !arrival.is_whole && (datagram_type == DATAGRAM_OFFER || datagram_type == DATAGRAM_LOAN);
    for (bool has_room = is_short; has_room && !arrival.is_whole; peek(port, &arrival)) {
        close_descriptors(&arrival);
        has_room = descriptor_release_spare();
    }
    recv(port->socket, NULL, 0, 0);
    if (arrival.is_from_member)
        accept_arrival(port, &arrival);
    close_descriptors(&arrival);
    if (is_short)
        descriptor_fill_spares();
    return true;
}

void descriptors_collect(struct descriptor_socket *port) {
    while (port->socket >= 0 && collect_one(port))
        continue;
}

static struct unclaimed unwrap(struct descriptor_socket *port, struct unclaimed *unclaimed) {
    struct unclaimed content = *unclaimed;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(port->received, unclaimed);
    free(unclaimed);
    return content;
}

static struct unclaimed claim(struct descriptor_socket *port, int peer, enum datagram_type datagram_type) {
    if (!find(port, peer, datagram_type))
        descriptors_collect(port);
    struct unclaimed *unclaimed = find(port, peer, datagram_type);
    return unclaimed ? unwrap(port, unclaimed) : (struct unclaimed){.descriptor = -1};
}

int descriptors_claim(struct descriptor_socket *port, int peer) {
    return claim(port, peer, DATAGRAM_SEGMENT).descriptor;
}

struct store *descriptors_borrow(struct descriptor_socket *port, int peer) {
    return claim(port, peer, DATAGRAM_LOAN).store;
}

/* A welcome is lost if this socket is full, so the knock is repeated, ever more rarely. */
bool descriptors_knock(struct descriptor_socket *port, struct connection_request *connection_request, int peer,
                       const char *address) {
    if (claim(port, peer, DATAGRAM_GRANT).from)
        return true;
    if (!deadline_remaining_ms(connection_request->again) && send_body(port, address, DATAGRAM_REQUEST, NULL, 0)) {
        connection_request->pause_ms = MIN(MAX(2 * connection_request->pause_ms, FIRST_RETRY_MS), LONGEST_RETRY_MS);
        connection_request->again = deadline_after(connection_request->pause_ms);
    }
    return false;
}

void descriptors_note_connection(struct descriptor_socket *port, int peer) {
    descriptors_collect(port);
    claim(port, peer, DATAGRAM_REQUEST);
}

void descriptors_drop(struct descriptor_socket *port, int peer) {
    descriptors_collect(port);
    for (struct unclaimed *unclaimed = port->received, *next = NULL; unclaimed; unclaimed = next) {
        next = unclaimed->next;
        if (!peer || unclaimed->from == peer)
            discard(unwrap(port, unclaimed));
    }
}

void descriptors_close(struct descriptor_socket *port) {
    descriptor_close(port->socket);
    port->socket = -1;
    descriptors_drop(port, 0);
}
