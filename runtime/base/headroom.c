#include "runtime/base/headroom.h"

#include <rchan/rchan.h>

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

enum { PARTS = 32 };

/* The mapping is never touched, so it takes no memory. The kernel refuses it only for a limit. */
bool headroom_can_map(size_t bytes) {
    void *probe = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return probe != MAP_FAILED && !munmap(probe, bytes);
}

/* The system counts the free parts of malloc's heap as used, until malloc_trim gives them back. */
bool headroom_can_use(size_t bytes) {
    struct sysinfo system = {0};
    sysinfo(&system);
    size_t swap = system.freeswap * system.mem_unit;
    return swap >= bytes || rchan_memory_available() >= bytes - swap ||
           (malloc_trim(0) && rchan_memory_available() >= bytes - swap);
}

/* It asks in parts, because the free memory of a heap is seldom in one piece. */
bool headroom_can_allocate(size_t bytes) {
    if (headroom_can_map(bytes))
        return true;
    void *volatile parts[PARTS];
    size_t count = 0;
    for (void *part = NULL; count < PARTS && (part = malloc(bytes / PARTS)); count++)
        parts[count] = part;
    for (size_t i = 0; i < count; i++)
        free(parts[i]);
    return count == PARTS;
}
