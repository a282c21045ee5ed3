/* This host's IPv4 addresses, and finding the way to another's. Any thread may call these. */
#pragma once

#include "runtime/links/link.h"

enum { MAX_ADDRESSES = 16 };

#define EVERY_ADDRESS "0.0.0.0"

struct addresses {
    size_t count;
    char at[MAX_ADDRESSES][IP_CAPACITY];
};

/* Those that `choice` names: an interface, an address, or a subnet such as 10.1.0.0/16. "any" gives
 * all but loopback's, if there are others. RCHAN_NOT_FOUND if there are none. */
rchan_status addresses_choose(struct addresses *out, const char *choice);

bool address_is_valid(const char *text);
bool address_is_own(const char *address);

/* Tries all of another process's addresses at once, and gives the first that answers on that port,
 * and this host's address on the way there. Some, such as Docker's bridge, are on every host: one
 * of this host's own is tried only if they all are. */
rchan_status addresses_probe(const struct addresses *theirs, int port, int timeout_ms,
                             char found[static IP_CAPACITY], char own[static IP_CAPACITY]);
