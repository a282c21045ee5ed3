#include "runtime/cluster/remote/addresses.h"

#include "common/parse.h"
#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <poll.h>

bool address_is_valid(const char *text) { return inet_pton(AF_INET, text, &(struct in_addr){0}); }

/* `subnet` is "ADDRESS/BITS", or a single address. Returns false if it is neither. */
static bool is_within(struct in_addr address, const char *subnet) {
    char start[IP_CAPACITY];
    const char *slash = strchr(subnet, '/');
    const char *at = slash ? slash + 1 : NULL;
    int bits = 32;
    snprintf(start, sizeof start, "%.*s", (int)strcspn(subnet, "/"), subnet);
    if (!address_is_valid(start) || (at && (!parse_int(&at, &bits, 32) || *at)))
        return false;
    return !((uint64_t)ntohl(address.s_addr ^ inet_addr(start)) >> (32 - bits));
}

static void collect(struct addresses *out, const char *choice) {
    struct ifaddrs *all = NULL;
    out->count = 0;
    if (getifaddrs(&all))
        return;
    for (const struct ifaddrs *entry = all; entry && out->count < MAX_ADDRESSES;
         entry = entry->ifa_next) {
        if (!entry->ifa_addr || entry->ifa_addr->sa_family != AF_INET ||
            !(entry->ifa_flags & IFF_UP))
            continue;
        struct in_addr address = ((const struct sockaddr_in *)entry->ifa_addr)->sin_addr;
        if (strcmp(choice, "any") ? !strcmp(choice, entry->ifa_name) || is_within(address, choice)
                                  : !(entry->ifa_flags & IFF_LOOPBACK))
            inet_ntop(AF_INET, &address, out->at[out->count++], IP_CAPACITY);
    }
    freeifaddrs(all);
}

rchan_status addresses_choose(struct addresses *out, const char *choice) {
    collect(out, choice);
    if (!out->count && !strcmp(choice, "any"))
        collect(out, LOOPBACK_ADDRESS);
    if (out->count)
        return RCHAN_OK;
    return rchan_fail_with(
        RCHAN_NOT_FOUND,
        "this host has no IPv4 address on '%s'; --listen (RCHAN_LISTEN) wants an "
        "interface that is up, an address, a subnet such as 10.1.0.0/16, or any",
        choice);
}

bool address_is_own(const char *address) {
    struct addresses found;
    collect(&found, address);
    return found.count;
}

/* Returns the index of the first socket to connect, or -1. `errors` holds each socket's errno,
 * which is EINPROGRESS while it is still connecting. A socket that fails is closed. */
static int await_first(struct pollfd *tries, int *errors, size_t count, int timeout_ms) {
    for (int64_t deadline = deadline_after(timeout_ms); deadline_remaining_ms(deadline);) {
        bool any_left = false;
        for (size_t i = 0; i < count; i++) {
            if (tries[i].revents &&
                !getsockopt(tries[i].fd, SOL_SOCKET, SO_ERROR, &errors[i],
                            &(socklen_t){sizeof(int)}) &&
                !errors[i])
                return (int)i;
            if (errors[i] != EINPROGRESS) {
                descriptor_close(tries[i].fd);
                tries[i] = (struct pollfd){-1};
            }
            any_left |= tries[i].fd >= 0;
        }
        if (!any_left)
            break;
        poll(tries, count, deadline_remaining_ms(deadline));
    }
    return -1;
}

rchan_status addresses_probe(const struct addresses *theirs, int port, int timeout_ms,
                             char found[static IP_CAPACITY], char own[static IP_CAPACITY]) {
    struct addresses foreign = {0};
    for (size_t i = 0; i < theirs->count; i++)
        if (!address_is_own(theirs->at[i]))
            memcpy(foreign.at[foreign.count++], theirs->at[i], IP_CAPACITY);
    theirs = foreign.count ? &foreign : theirs;
    struct pollfd tries[MAX_ADDRESSES];
    int errors[MAX_ADDRESSES] = {0};
    for (size_t i = 0; i < theirs->count; i++) {
        struct sockaddr_in name = {AF_INET, htons(port), {inet_addr(theirs->at[i])}};
        int attempt = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        tries[i] = (struct pollfd){attempt, POLLOUT};
        bool failed = attempt < 0 || connect(attempt, (struct sockaddr *)&name, sizeof name);
        errors[i] = failed ? errno : EINPROGRESS;
    }
    int first = await_first(tries, errors, theirs->count, timeout_ms);
    if (first >= 0) {
        struct sockaddr_in name = {0};
        getsockname(tries[first].fd, (struct sockaddr *)&name, &(socklen_t){sizeof name});
        inet_ntop(AF_INET, &name.sin_addr, own, IP_CAPACITY);
        memcpy(found, theirs->at[first], IP_CAPACITY);
    }
    for (size_t i = 0; i < theirs->count; i++) {
        descriptor_close(tries[i].fd);
        if (first < 0)
            rchan_fail("%s%s%s:%d (%s)", i ? rchan_error() : "", i ? " or " : "", theirs->at[i],
                       port, strerror(errors[i] == EINPROGRESS ? ETIMEDOUT : errors[i]));
    }
    return first < 0 ? RCHAN_IO : RCHAN_OK;
}
