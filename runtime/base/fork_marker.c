#include "runtime/base/fork_marker.h"

#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

static bool *marker;

void fork_marker_set(void) {
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    bool *page = marker
                     ? marker
                     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return;
    madvise(page, size, MADV_WIPEONFORK);
    *page = true;
    marker = page;
}

bool fork_marker_is_wiped(void) { return marker && !*marker; }
