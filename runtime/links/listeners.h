/* Lists the TCP ports that this process listens at, so that a forked child can close their sockets.
 * A child that kept them would hide the end of its parent: the peers' connections would stay open,
 * and the port would go on accepting new ones. Any thread may call these. */
#pragma once

/* `ip` is an IPv4 address, and `port` is in decimal. Returns a number for listeners_remove, or 0 if
 * the list is full. */
int listeners_add(const char *ip, const char *port);

/* Does nothing if `number` is 0. */
void listeners_remove(int number);
