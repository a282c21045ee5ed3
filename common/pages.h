/* Large mappings, placed so that the kernel can back them with huge pages. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)

/* Maps a descriptor's content as shared memory or, if it is -1, new private memory. The mapping
 * starts at a multiple of HUGE_PAGE_BYTES, and is freed with munmap. Returns NULL on failure. */
static inline void *memory_map(size_t size, int descriptor, size_t offset, bool writable) {
    if (size > PTRDIFF_MAX)
        return NULL;
    size_t page = sysconf(_SC_PAGESIZE);
    size = roundup(size, page);
    char *room = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t before = roundup((uintptr_t)room, HUGE_PAGE_BYTES) - (uintptr_t)room;
    char *start = room + before;
    if (before)
        munmap(room, before);
    munmap(start + size, HUGE_PAGE_BYTES - before);

    int sharing = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    int access = writable ? PROT_READ | PROT_WRITE : PROT_READ;
    if (mmap(start, size, access, sharing | MAP_FIXED, descriptor, (off_t)offset) != start) {
        munmap(start, size);
        return NULL;
    }
    madvise(start, size, MADV_HUGEPAGE);
    return start;
}
