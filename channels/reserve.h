/* The memory reserve keeps the channels of this process from taking all of its memory. A process
 * that had none left could not even serve the takers who would free some, and in a container the
 * kernel would kill it.
 *
 * Asking the system takes about 0.1 ms, so it is asked only when the items grow past their largest
 * size so far. Below that size they fit in the memory that earlier items have freed, which the
 * system may still count as used. All these calls need the core's lock held. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* These count the bytes of the items that enter and leave any channel. */
void reserve_add(size_t bytes);
void reserve_remove(size_t bytes);

/* Returns whether more items may be stored. */
bool reserve_is_intact(void);
