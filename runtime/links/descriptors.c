#include "runtime/links/descriptors.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <utlist.h>

enum { FIRST_RETRY_MS = 8, LONGEST_RETRY_MS = 1024 };

/* The descriptors to keep free for a new outgoing socket, and for one that is still connecting. */
enum { ROOM_TO_SPARE = 4 };

/* The bytes of every datagram. Any descriptors travel with it as SCM_RIGHTS. */
struct datagram_body {
    struct credentials credentials;
    enum datagram_type {
        DATAGRAM_SEGMENT,
        DATAGRAM_LOAN,
        DATAGRAM_OFFER,
        DATAGRAM_REQUEST,
        DATAGRAM_GRANT
    } type;
    char address[ADDRESS_CAPACITY]; /* of the sender */
};

/* A datagram that has arrived. */
struct arrival {
    struct datagram_body body;
    int descriptors[OFFER_DESCRIPTORS]; /* -1 where none was received */
    bool is_from_member;
    bool is_whole; /* false if this process had no room for all the descriptors */
};

/* A segment's descriptor, a lent store or a grant that has not been claimed, or a granted request
 * whose connection has not arrived. */
struct unclaimed {
    struct unclaimed *prev, *next;
    enum datagram_type type;
    int from, descriptor;
    struct store *store;
};

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(OFFER_DESCRIPTORS * sizeof(int))];
};

/* Builds the socket's name, and returns its length. The name is abstract, so a crash leaves no
 * file. */
static socklen_t name_of(struct sockaddr_un *name, const char *address) {
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "%s.fd", address);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static int open_socket(void) {
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

rchan_status descriptors_open(struct descriptor_socket *local, const char *address,
                              const struct credentials *own) {
    struct sockaddr_un name;
    *local = (struct descriptor_socket){open_socket(), *own, address};
    if (local->fd < 0 || bind(local->fd, (struct sockaddr *)&name, name_of(&name, address)))
        return rchan_fail_with(RCHAN_IO, "cannot open a Unix socket: %s", strerror(errno));
    return RCHAN_OK;
}

rchan_status descriptors_check(const struct descriptor_socket *local) {
    rchan_status failure = local->failure;
    return !failure ? RCHAN_OK : failure == RCHAN_LIMIT ? fail_descriptors() : fail_memory();
}

/* ECONNREFUSED means that the peer has exited. That counts as sent, so that nothing waits for
 * it. */
static bool send_from(int own, const struct msghdr *datagram) {
    return sendmsg(own, datagram, MSG_NOSIGNAL) >= 0 || errno == ECONNREFUSED;
}

/* A datagram counts against its sender's buffer until it is read, so peers that are stopped can
 * fill that buffer. If poll shows that this is why the send failed, a temporary socket is used
 * instead, so that the other peers are not held up. */
static bool send_datagram(const struct descriptor_socket *local, const struct msghdr *datagram) {
    if (send_from(local->fd, datagram))
        return true;
    if (poll(&(struct pollfd){local->fd, POLLOUT}, 1, 0))
        return false;
    int spare = open_socket();
    bool is_sent = spare >= 0 && send_from(spare, datagram);
    descriptor_close(spare);
    return is_sent;
}

static bool send_body(const struct descriptor_socket *local, const char *address,
                      enum datagram_type type, const int *descriptors, size_t count) {
    struct sockaddr_un name;
    struct datagram_body body = {local->own, type};
    memcpy(body.address, local->address, ADDRESS_CAPACITY);
    struct iovec content = {&body, sizeof body};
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
    return send_datagram(local, &datagram);
}

bool descriptors_send(struct descriptor_socket *local, const char *address, int descriptor) {
    return send_body(local, address, DATAGRAM_SEGMENT, &descriptor, descriptor >= 0);
}

bool descriptors_lend(struct descriptor_socket *local, const char *address,
                      const struct store *store) {
    return send_body(local, address, DATAGRAM_LOAN, &store->loan, 1);
}

bool descriptors_offer(struct descriptor_socket *local, const char *address,
                       const int descriptors[OFFER_DESCRIPTORS]) {
    return send_body(local, address, DATAGRAM_OFFER, descriptors, OFFER_DESCRIPTORS);
}

static struct unclaimed *find(const struct descriptor_socket *local, int peer,
                              enum datagram_type type) {
    struct unclaimed *entry = local->unclaimed;
    while (entry && (entry->from != peer || entry->type != type))
        entry = entry->next;
    return entry;
}

bool descriptors_make_room(const struct descriptor_socket *local) {
    size_t wanted = ROOM_TO_SPARE;
    for (const struct unclaimed *entry = local->unclaimed; entry; entry = entry->next)
        wanted += entry->type == DATAGRAM_REQUEST;
    return descriptor_make_room(wanted);
}

static void note_shortage(struct descriptor_socket *local, int peer, rchan_status shortage) {
    if (shortage && !local->failure)
        local->failure = local->on_shortage(local->context, peer, shortage);
}

static void discard(struct unclaimed entry) {
    descriptor_close(entry.descriptor);
    store_free(entry.store);
}

static void add_entry(struct descriptor_socket *local, struct unclaimed entry) {
    struct unclaimed *kept = malloc(sizeof *kept);
    if (!kept) {
        note_shortage(local, entry.from, RCHAN_NO_MEMORY);
        discard(entry);
        return;
    }
    *kept = entry;
    DL_APPEND(local->unclaimed, kept);
}

/* Reads the next datagram, and returns false if there is none. The datagram stays in the socket, so
 * it can be read again if its descriptors did not fit. */
static bool peek(const struct descriptor_socket *local, struct arrival *out) {
    union control control;
    *out = (struct arrival){.descriptors = {-1, -1, -1}};
    struct iovec content = {&out->body, sizeof out->body};
    struct msghdr datagram = {.msg_iov = &content,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = CMSG_LEN(sizeof out->descriptors)};
    ssize_t size = recvmsg(local->fd, &datagram, MSG_PEEK | MSG_CMSG_CLOEXEC);
    if (size >= 0 && datagram.msg_controllen >= CMSG_LEN(sizeof(int)))
        memcpy(out->descriptors, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    out->body.address[ADDRESS_CAPACITY - 1] = '\0';
    out->is_from_member =
        size == sizeof out->body && credentials_match(&local->own, &out->body.credentials);
    out->is_whole = !(datagram.msg_flags & MSG_CTRUNC);
    return size >= 0;
}

static void close_descriptors(const struct arrival *arrival) {
    for (int i = 0; i < OFFER_DESCRIPTORS; i++)
        descriptor_close(arrival->descriptors[i]);
}

/* Handles a datagram from a member. A loan is mapped at once, so that loans which are waiting for
 * their frames need not keep descriptors open. A repeated request or grant is recorded only
 * once. */
static void accept_arrival(struct descriptor_socket *local, struct arrival *arrival) {
    const struct datagram_body *body = &arrival->body;
    struct unclaimed entry = {.type = body->type, body->credentials.id, -1};
    if (body->type == DATAGRAM_OFFER) {
        if (local->accept_offer && !local->failure)
            note_shortage(local, entry.from,
                          arrival->is_whole
                              ? local->accept_offer(local->context, entry.from, body->address,
                                                    arrival->descriptors)
                              : RCHAN_LIMIT);
        return;
    }
    if (body->type == DATAGRAM_REQUEST && !descriptors_make_room(local)) {
        note_shortage(local, entry.from, RCHAN_LIMIT);
        return;
    }
    if (body->type == DATAGRAM_REQUEST)
        send_body(local, body->address, DATAGRAM_GRANT, NULL, 0);
    if (body->type >= DATAGRAM_REQUEST && find(local, entry.from, body->type))
        return;
    if (body->type == DATAGRAM_LOAN)
        entry.store = store_borrow(arrival->descriptors[0]);
    else
        entry.descriptor = arrival->descriptors[0];
    arrival->descriptors[0] = -1;
    add_entry(local, entry);
}

/* Handles one datagram, and returns false if there is none. If the descriptors of an offer or a
 * loan do not fit, spare descriptors are released until they do. That is safe because most of those
 * that arrive are closed again at once. */
static bool collect_one(struct descriptor_socket *local) {
    struct arrival arrival;
    if (!peek(local, &arrival))
        return false;
    enum datagram_type type = arrival.body.type;
    bool needs_spares = arrival.is_from_member && !arrival.is_whole &&
                        (type == DATAGRAM_OFFER || type == DATAGRAM_LOAN);
    for (bool has_room = needs_spares; has_room && !arrival.is_whole; peek(local, &arrival)) {
        close_descriptors(&arrival);
        has_room = descriptor_release_spare();
    }
    recv(local->fd, NULL, 0, 0);
    if (arrival.is_from_member)
        accept_arrival(local, &arrival);
    close_descriptors(&arrival);
    if (needs_spares)
        descriptor_fill_spares();
    return true;
}

void descriptors_collect(struct descriptor_socket *local) {
    while (local->fd >= 0 && collect_one(local))
        continue;
}

static struct unclaimed remove_entry(struct descriptor_socket *local, struct unclaimed *entry) {
    struct unclaimed content = *entry;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(local->unclaimed, entry);
    free(entry);
    return content;
}

static struct unclaimed claim(struct descriptor_socket *local, int peer, enum datagram_type type) {
    if (!find(local, peer, type))
        descriptors_collect(local);
    struct unclaimed *entry = find(local, peer, type);
    return entry ? remove_entry(local, entry) : (struct unclaimed){.descriptor = -1};
}

int descriptors_claim(struct descriptor_socket *local, int peer) {
    return claim(local, peer, DATAGRAM_SEGMENT).descriptor;
}

struct store *descriptors_borrow(struct descriptor_socket *local, int peer) {
    return claim(local, peer, DATAGRAM_LOAN).store;
}

/* The grant is lost if this process's socket is full, so the request is repeated with exponential
 * backoff. */
bool descriptors_request_connection(struct descriptor_socket *local,
                                    struct connection_request *request, int peer,
                                    const char *address) {
    if (claim(local, peer, DATAGRAM_GRANT).from)
        return true;
    if (!deadline_remaining_ms(request->retry_at) &&
        send_body(local, address, DATAGRAM_REQUEST, NULL, 0)) {
        request->pause_ms = MIN(MAX(2 * request->pause_ms, FIRST_RETRY_MS), LONGEST_RETRY_MS);
        request->retry_at = deadline_after(request->pause_ms);
    }
    return false;
}

void descriptors_note_connection(struct descriptor_socket *local, int peer) {
    descriptors_collect(local);
    claim(local, peer, DATAGRAM_REQUEST);
}

void descriptors_drop(struct descriptor_socket *local, int peer) {
    descriptors_collect(local);
    for (struct unclaimed *entry = local->unclaimed, *next = NULL; entry; entry = next) {
        next = entry->next;
        if (!peer || entry->from == peer)
            discard(remove_entry(local, entry));
    }
}

void descriptors_close(struct descriptor_socket *local) {
    descriptor_close(local->fd);
    local->fd = -1;
    descriptors_drop(local, 0);
}
