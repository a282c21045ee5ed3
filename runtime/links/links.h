/* A process's one or two links, used as one. Each peer is connected on exactly one of them. Each
 * function calls the operation of the same name in link.h, under the same rules. */
#pragma once

#include "runtime/links/link.h"

struct links {
    struct link *local;             /* to the processes of this host */
    _Atomic(struct link *) network; /* to other hosts; NULL until one is needed */
};

rchan_status links_disconnect(struct links *links, int peer);
rchan_status links_flush(struct links *links, enum backlog *backlog);

/* Returns the time until the earliest next tick, or `longest_ms` if that is sooner. */
int links_tick(struct links *links, int64_t now_ms, int longest_ms, int *unreachable);

/* To end this wait early, call the local link's `interrupt`. */
void links_wait(struct links *links, int timeout_ms);

void links_close(struct links *links);
