/* Which nodes the pages of shared memory are on. */
#include "runtime/base/memory.h"
#include "runtime/placement/placement.h"
#include "runtime/placement/topology.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BATCH_PAGES = 512 };

/* The kernel kills rather than take a bound page from another node, and keeps some for itself. */
static size_t room_on(const struct machine *machine, int node) {
    const rchan_node *its = &machine->topology.nodes[node];
    size_t room = hwloc_topology_is_thissystem(machine->hwloc) ? memory_available_on(its->system_id)
                                                               : its->bytes;
    return room - room / 10;
}

int pages_ways(rchan_pages policy) {
    const struct machine *machine = NULL;
    return policy == RCHAN_PAGES_INTERLEAVED && !machine_get(&machine)
               ? machine->topology.node_count
               : 1;
}

/* With one node there is nothing to choose, and a container may not even allow the asking. */
rchan_status pages_place(void *data, size_t size, rchan_pages policy, int node) {
    const struct machine *machine = NULL;
    bool bound = policy == RCHAN_PAGES_BOUND;
    if (policy == RCHAN_PAGES_FIRST_TOUCH)
        return RCHAN_OK;
    rchan_status status = machine_get(&machine);
    if (status || (bound && (status = machine_check_node(machine, node))) ||
        machine->topology.node_count == 1)
        return status;
    if (bound && size > room_on(machine, node))
        return rchan_fail_with(RCHAN_NO_MEMORY,
                               "%zu bytes do not fit in the %zu that are free on node %d", size,
                               room_on(machine, node), node);
    hwloc_const_nodeset_t nodes =
        bound ? hwloc_get_obj_by_type(machine->hwloc, HWLOC_OBJ_NUMANODE, node)->nodeset
              : hwloc_topology_get_allowed_nodeset(machine->hwloc);
    if (hwloc_set_area_membind(machine->hwloc, data, size, nodes,
                               bound ? HWLOC_MEMBIND_BIND : HWLOC_MEMBIND_INTERLEAVE,
                               HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT))
        return rchan_fail_with(RCHAN_UNSUPPORTED, "cannot place the pages: %s", strerror(errno));
    return RCHAN_OK;
}

/* The system's number for each page's node; negative for a page that does not exist. hwloc gives
 * only the set of nodes. The kernel answers for pages that this process has mapped, so it reads
 * those that exist. */
static int ask_kernel(int *nodes, const rchan_topology *topology, const char *first, size_t count,
                      size_t page) {
    unsigned char exists[BATCH_PAGES];
    const char *pages[BATCH_PAGES];
    if (mincore((void *)first, count * page, exists))
        return errno;
    for (size_t i = 0; i < count; i++) {
        pages[i] = first + i * page;
        nodes[i] = exists[i] & 1 ? topology->nodes[0].system_id : -1;
        if (exists[i] & 1)
            (void)*(const volatile char *)pages[i];
    }
    return topology->node_count > 1 && syscall(SYS_move_pages, 0, count, pages, NULL, nodes, 0)
               ? errno
               : 0;
}

/* Through a mapping of its own, and a brief one: the kernel moves pages towards those who
 * map them. */
static int ask_about(int *nodes, const rchan_topology *topology, int descriptor, size_t offset,
                     size_t count, size_t page) {
    char *window = mmap(NULL, count * page, PROT_READ, MAP_SHARED, descriptor, (off_t)offset);
    if (window == MAP_FAILED)
        return errno;
    int error = ask_kernel(nodes, topology, window, count, page);
    munmap(window, count * page);
    return error;
}

rchan_status pages_locate(int descriptor, size_t offset, size_t size, size_t *bytes, int nodes) {
    const rchan_topology *topology = NULL;
    rchan_status status = rchan_topology_get(&topology);
    if (status)
        return status;
    size_t page = sysconf(_SC_PAGESIZE);
    size_t totals[topology->node_count];
    memset(totals, 0, sizeof totals);
    int found[BATCH_PAGES] = {0};
    for (size_t i = 0, end = offset + size; offset < end; i = (i + 1) % BATCH_PAGES) {
        size_t start = offset - offset % page;
        size_t pages_left = (end - start + page - 1) / page;
        int error = i ? 0
                      : ask_about(found, topology, descriptor, start,
                                  pages_left < BATCH_PAGES ? pages_left : BATCH_PAGES, page);
        if (error)
            return rchan_fail_with(RCHAN_UNSUPPORTED, "cannot ask where the pages are: %s",
                                   strerror(error));
        size_t stop = pages_left > 1 ? start + page : end;
        for (int node = 0; node < topology->node_count; node++)
            totals[node] += topology->nodes[node].system_id == found[i] ? stop - offset : 0;
        offset = stop;
    }
    for (int node = 0; node < nodes; node++)
        bytes[node] = node < topology->node_count ? totals[node] : 0;
    return RCHAN_OK;
}
