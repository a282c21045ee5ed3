/* The memory reserve keeps the channels of this process from taking all of its memory. A process
 * that had none left could not even serve the takers who would free some, and in a container the
 * kernel would kill it.
 *
 * Asking the system is slow, so it is asked only each time that the items have grown by some
 * megabytes. All these calls need the core's lock held. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Records that the items of one channel, which took `before` bytes, now take `after`. */
void reserve_change(size_t before, size_t after);

/* Asks the system whether this many more bytes can be had without using the reserve. */
bool reserve_has_room(size_t bytes);

/* Returns whether an item of this size, which is in memory already, may be kept. A job's
 * result may take a part of the reserve, so that jobs which have filled the memory can be done. */
bool reserve_allows(size_t bytes, bool is_result);
