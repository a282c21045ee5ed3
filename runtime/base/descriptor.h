/* This process's budget of file descriptors.
 *
 * A link needs descriptors for each new peer, and ZeroMQ aborts if it has none with which to accept
 * a connection. So the process keeps a few spare descriptors open, which a link can close when the
 * program has used up all the others. Any thread may call these functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Raises the soft limit on descriptors, and opens the spares. It also opens /dev/null as stdin,
 * stdout or stderr if that is closed, since one of our sockets would otherwise get its number. */
void descriptor_budget_open(void);

size_t descriptor_limit(void);

/* Returns whether the descriptor is in the top quarter of the range, which is kept for the links.
 */
bool descriptor_is_reserved(int descriptor);

/* Closes the descriptor. Does nothing if it is -1. */
void descriptor_close(int descriptor);

/* Closes spares until `wanted` descriptors are free. Returns false if there are too few. */
bool descriptor_make_room(size_t wanted);

/* Closes one spare. Returns false if there is none. */
bool descriptor_release_spare(void);

/* These open spares again. The first uses any descriptors that are free. The second does nothing
 * unless plenty are. */
void descriptor_fill_spares(void);
void descriptor_refill_spares_if_plenty(void);
