#include "runtime/links/links.h"

#include "common/try.h"

#include <poll.h>
#include <sys/param.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name. */
#define EACH_LINK(name, links)                     \
    for (struct link *name = (links)->local; name; \
         name = name == (links)->local ? (links)->network : NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

rchan_status links_disconnect(struct links *links, int peer) {
    EACH_LINK (link, links)
        TRY(link->disconnect(link, peer));
    return RCHAN_OK;
}

rchan_status links_flush(struct links *links, enum backlog *backlog) {
    *backlog = BACKLOG_NONE;
    EACH_LINK (link, links) {
        enum backlog left = BACKLOG_NONE;
        TRY(link->flush(link, &left));
        *backlog = MAX(*backlog, left);
    }
    return RCHAN_OK;
}

int links_tick(struct links *links, int64_t now_ms, int longest_ms, int *unreachable) {
    EACH_LINK (link, links) {
        int wanted_ms = link->tick(link, now_ms, unreachable);
        longest_ms = wanted_ms < 0 ? longest_ms : MIN(wanted_ms, longest_ms);
    }
    return longest_ms;
}

/* With two links, poll does the blocking. Each link's own `wait` is still called, with no timeout,
 * to consume its events. */
void links_wait(struct links *links, int timeout_ms) {
    struct link *network = links->network;
    if (network) {
        struct pollfd both[] = {{links->local->events, POLLIN}, {network->events, POLLIN}};
        poll(both, 2, timeout_ms);
        network->wait(network, 0);
    }
    links->local->wait(links->local, network ? 0 : timeout_ms);
}

void links_close(struct links *links) {
    struct link *network = links->network;
    if (network)
        network->close(network);
    links->local->close(links->local);
}
