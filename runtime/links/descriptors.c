#include "runtime/links/descriptors.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

struct parcel {
    struct parcel *prev, *next;
    int from, descriptor;
};

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

/* An abstract name, which no crash can leave behind. */
static socklen_t name_of(struct sockaddr_un *name, const char *address) {
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "%s.fd", address);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

rchan_status descriptors_open(struct descriptor_port *port, const char *address,
                              const struct credentials *own) {
    struct sockaddr_un name;
    *port = (struct descriptor_port){socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                                     *own, NULL};
    if (port->socket < 0 || bind(port->socket, (struct sockaddr *)&name, name_of(&name, address)))
        return rchan_fail_with(RCHAN_IO, "cannot open a Unix socket: %s", strerror(errno));
    return RCHAN_OK;
}

bool descriptors_pass(struct descriptor_port *port, const char *address, int descriptor) {
    struct sockaddr_un name;
    struct iovec content = {&port->own, sizeof port->own};
    struct msghdr datagram = {&name, name_of(&name, address), .msg_iov = &content, .msg_iovlen = 1};
    union control control = {.room = {0}};
    if (descriptor >= 0) {
        control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof descriptor),
                                          .cmsg_level = SOL_SOCKET,
                                          .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        datagram.msg_control = &control;
        datagram.msg_controllen = sizeof control;
    }
    return sendmsg(port->socket, &datagram, MSG_NOSIGNAL) >= 0 || errno == ECONNREFUSED;
}

/* The parcel is allocated first: with no memory, the datagram stays in the socket and in
 * its turn. */
static bool collect_one(struct descriptor_port *port) {
    struct credentials shown;
    union control control;
    struct iovec content = {&shown, sizeof shown};
    struct msghdr datagram = {.msg_iov = &content,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = CMSG_LEN(sizeof(int))};
    struct parcel *parcel = malloc(sizeof *parcel);
    ssize_t size = parcel ? recvmsg(port->socket, &datagram, MSG_CMSG_CLOEXEC) : -1;
    int descriptor = -1;
    if (size >= 0 && datagram.msg_controllen >= CMSG_LEN(sizeof descriptor))
        memcpy(&descriptor, CMSG_DATA(&control.header), sizeof descriptor);
    if (size == sizeof shown && credentials_match(&port->own, &shown)) {
        *parcel = (struct parcel){.from = shown.id, .descriptor = descriptor};
        DL_APPEND(port->received, parcel);
        return true;
    }
    if (descriptor >= 0)
        close(descriptor);
    free(parcel);
    return size >= 0;
}

void descriptors_collect(struct descriptor_port *port) {
    while (collect_one(port))
        continue;
}

static int unwrap(struct descriptor_port *port, struct parcel *parcel) {
    int descriptor = parcel->descriptor;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(port->received, parcel);
    free(parcel);
    return descriptor;
}

int descriptors_claim(struct descriptor_port *port, int peer) {
    descriptors_collect(port);
    struct parcel *parcel = NULL;
    DL_SEARCH_SCALAR(port->received, parcel, from, peer);
    return parcel ? unwrap(port, parcel) : -1;
}

void descriptors_drop(struct descriptor_port *port, int peer) {
    descriptors_collect(port);
    for (struct parcel *parcel = port->received, *next = NULL; parcel; parcel = next) {
        next = parcel->next;
        int descriptor = !peer || parcel->from == peer ? unwrap(port, parcel) : -1;
        if (descriptor >= 0)
            close(descriptor);
    }
}

void descriptors_close(struct descriptor_port *port) {
    if (port->socket < 0)
        return;
    descriptors_drop(port, 0);
    close(port->socket);
}
