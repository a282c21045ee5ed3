/* This host's IPv4 addresses, and finding which of another host's can be reached. Any thread may
 * call these functions. */
#pragma once

#include "runtime/links/link.h"

enum { MAX_ADDRESSES = 16 };

#define EVERY_ADDRESS "0.0.0.0"
#define LOOPBACK_ADDRESS "127.0.0.1"

struct addresses {
    size_t count;
    char at[MAX_ADDRESSES][IP_CAPACITY];
};

/* Gives this host's addresses that match `choice`, which is an interface, an address, a subnet such
 * as 10.1.0.0/16, or "any". "any" includes the loopback address only if the host has no other.
 * Fails with RCHAN_NOT_FOUND if none matches. */
rchan_status addresses_choose(struct addresses *out, const char *choice);

bool address_is_valid(const char *text);
bool address_is_own(const char *address);

/* Tries to connect to that port at all of another process's addresses at once. `found` gets the
 * first address that accepts, and `own` gets this host's address on the route to it. On failure the
 * error lists each address with its cause.
 *
 * An address that this host has too is tried only if all of them are like that, because some
 * addresses, such as that of Docker's bridge, are the same on every host. */
rchan_status addresses_probe(const struct addresses *theirs, int port, int timeout_ms,
                             char found[static IP_CAPACITY], char own[static IP_CAPACITY]);
