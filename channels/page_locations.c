#include "channels/page_locations.h"

#include "common/errors.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BATCH_PAGES = 512 };

/* Stores the system's node number for each of `count` pages, or a negative number for a page that
 * does not exist. Returns an errno.
 *
 * hwloc gives only the set of nodes, so this uses move_pages. That call reports only the pages that
 * this process has touched, so each existing page is read first. */
static int query_mapping(int *nodes, const rchan_topology *here, const char *first, size_t count,
                         size_t page) {
    unsigned char exists[BATCH_PAGES];
    const char *pages[BATCH_PAGES];
    if (mincore((void *)first, count * page, exists))
        return errno;
    for (size_t i = 0; i < count; i++) {
        pages[i] = first + i * page;
        nodes[i] = exists[i] & 1 ? here->nodes[0].system_id : -1;
        if (exists[i] & 1)
            (void)*(const volatile char *)pages[i];
    }
    return here->node_count > 1 && syscall(SYS_move_pages, 0, count, pages, NULL, nodes, 0) ? errno
                                                                                            : 0;
}

/* Queries pages of a file through a temporary mapping. A lasting one could change the answer,
 * because the kernel migrates pages towards the processes that map them. */
static rchan_status query_file(int *nodes, const rchan_topology *here, int descriptor,
                               size_t offset, size_t count, size_t page) {
    char *mapping = mmap(NULL, count * page, PROT_READ, MAP_SHARED, descriptor, (off_t)offset);
    int error = mapping == MAP_FAILED ? errno : query_mapping(nodes, here, mapping, count, page);
    if (mapping != MAP_FAILED)
        munmap(mapping, count * page);
    if (error)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "cannot ask where the pages are: %s",
                               strerror(error));
    return RCHAN_OK;
}

rchan_status pages_locate(int descriptor, size_t offset, size_t size, size_t *bytes, int nodes) {
    const rchan_topology *here = NULL;
    TRY(rchan_topology_get(&here));
    size_t page = sysconf(_SC_PAGESIZE);
    size_t totals[here->node_count];
    memset(totals, 0, sizeof totals);
    int found[BATCH_PAGES] = {0};
    for (size_t i = 0, end = offset + size; offset < end; i = (i + 1) % BATCH_PAGES) {
        size_t start = offset - offset % page;
        if (i == 0)
            TRY(query_file(found, here, descriptor, start,
                           MIN(howmany(end - start, page), BATCH_PAGES), page));
        size_t stop = MIN(start + page, end);
        for (int node = 0; node < here->node_count; node++)
            totals[node] += here->nodes[node].system_id == found[i] ? stop - offset : 0;
        offset = stop;
    }
    for (int node = 0; node < nodes; node++)
        bytes[node] = node < here->node_count ? totals[node] : 0;
    return RCHAN_OK;
}
