/* Prints this machine's NUMA nodes and caches, and measures its memory. */
#include "../example.h"
#include "numa.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LINE_BYTES = 64, SMALLEST_BYTES = 16 * KIB, READS = 1 << 20, ROUNDS = 3 };

/* One cache line. Each line holds the address of the next line to read, so the processor cannot
 * start one read before the last has finished. */
typedef struct line {
    _Alignas(LINE_BYTES) struct line *next;
} line;

static const struct {
    const char *name;
    int setting;
} caches[] = {
    {"L1", _SC_LEVEL1_DCACHE_SIZE},
    {"L2", _SC_LEVEL2_CACHE_SIZE},
    {"L3", _SC_LEVEL3_CACHE_SIZE},
};
enum { CACHES = sizeof caches / sizeof *caches };

static void show_node(const rchan_topology *topology, int node) {
    int core_count = 0;
    for (int core = 0; core < topology->core_count; core++)
        core_count += topology->cores[core].node == node;
    printf("  node %d: %d %s, %zu MiB, distances", node, core_count,
           core_count == 1 ? "core" : "cores", topology->nodes[node].bytes / MIB);
    for (int other = 0; other < topology->node_count; other++)
        printf(" %d", topology->nodes[node].distances[other]);
    printf("\n");
}

void show_topology(void) {
    const rchan_topology *topology = NULL;
    check(rchan_topology_get(&topology));
    printf("This machine (a distance of 10 is local):\n");
    for (int node = 0; node < topology->node_count; node++)
        show_node(topology, node);
    for (int level = 0; level < CACHES; level++) {
        long bytes = sysconf(caches[level].setting);
        if (bytes > 0)
            printf("  %s cache: %ld KiB\n", caches[level].name, bytes / KIB);
    }
}

/* Unlike malloc, this never gives pages that have been touched before. */
static void *map_fresh(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        check(rchan_fail("cannot map %zu KiB: %s", bytes / KIB, strerror(errno)));
    return memory;
}

static void link_in_order(line *lines, size_t count) {
    for (size_t i = 0; i < count; i++)
        lines[i].next = &lines[(i + 1) % count];
}

/* Sattolo's shuffle makes a single cycle through all the lines. An ordinary shuffle could leave a
 * short cycle, which would fit in a cache. */
static void link_at_random(line *lines, size_t count) {
    for (size_t i = 0; i < count; i++)
        lines[i].next = &lines[i];
    for (size_t i = count - 1; i > 0; i--) {
        line *other = &lines[(size_t)(drand48() * (double)i)];
        line *next = lines[i].next;
        lines[i].next = other->next;
        other->next = next;
    }
}

/* Returns the mean time of a read in the fastest round, which other programs disturbed least. */
static double read_ns(const volatile line *at) {
    double best_ms = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double start_ms = now_ms();
        for (int i = 0; i < READS; i++)
            at = at->next;
        double ms = now_ms() - start_ms;
        if (round == 0 || ms < best_ms)
            best_ms = ms;
    }
    return best_ms * 1e6 / READS;
}

static const char *smallest_cache_for(size_t bytes) {
    for (int level = 0; level < CACHES; level++)
        if ((long)bytes <= sysconf(caches[level].setting))
            return caches[level].name;
    return "-";
}

static void show_reads_of(size_t bytes) {
    line *lines = map_fresh(bytes);
    link_in_order(lines, bytes / sizeof *lines);
    double ordered_ns = read_ns(lines);
    link_at_random(lines, bytes / sizeof *lines);
    double random_ns = read_ns(lines);
    munmap(lines, bytes);
    printf("  %9zu  %7s  %10.1f  %9.1f\n", bytes / KIB, smallest_cache_for(bytes), ordered_ns,
           random_ns);
}

void show_reads(size_t largest_bytes) {
    printf("\nOne read of a %d-byte line, as the array grows:\n", LINE_BYTES);
    printf("  array KiB  fits in  ordered ns  random ns\n");
    for (size_t bytes = SMALLEST_BYTES; bytes < largest_bytes; bytes *= 4)
        show_reads_of(bytes);
    show_reads_of(largest_bytes);
}

static void show_resident(const char *when) {
    FILE *file = fopen("/proc/self/statm", "r");
    long pages = 0;
    bool is_read = file && fscanf(file, "%*s %ld", &pages) == 1;
    if (file)
        fclose(file);
    if (!is_read)
        check(rchan_fail("cannot read the resident size from /proc/self/statm"));
    printf("  %-20s %7.1f MiB\n", when, (double)(pages * sysconf(_SC_PAGESIZE)) / MIB);
}

static void touch(volatile char *memory, size_t bytes) {
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t offset = 0; offset < bytes; offset += page_bytes)
        memory[offset] = 1;
}

void show_first_touch(size_t bytes) {
    printf("\nResident memory, around an array of %zu MiB:\n", bytes / MIB);
    show_resident("before allocating");
    char *memory = map_fresh(bytes);
    show_resident("after allocating");
    touch(memory, bytes / 2);
    show_resident("after touching half");
    touch(memory, bytes);
    show_resident("after touching all");
    munmap(memory, bytes);
}
