/* Shared memory that the kernel can back with huge pages, and how much memory is available. */
#pragma once

#include "common/pages.h"

/* Like rchan_memory_available, for the NUMA node that the kernel gives this number. Returns
 * SIZE_MAX if that is not known. */
size_t memory_available_on(int system_node);

/* Returns a descriptor for zeroed shared memory whose size cannot change, or -1 with errno set. */
int memory_create(size_t size);

/* Asks for a huge page at the offset `at` in a mapping of such memory. `seed` is the offset of a
 * small page within it, and the huge page comes from that page's NUMA node. A failure is harmless.
 */
void memory_collapse(int descriptor, char *mapping, size_t at, size_t seed);
