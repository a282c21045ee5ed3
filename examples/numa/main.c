/* Shows that the cost of a read depends on where the memory is. It first measures this machine, and
 * then computes a model of a larger one. docs/memory.md explains the output.
 *
 * Usage: numa [MIB]    MIB is the size of the largest array to read, and is 256 by default. */
#include "../example.h"
#include "numa.h"

int main(int argc, char **argv) {
    if (argc > 2)
        check(rchan_fail("usage: numa [MIB], where MIB is the size of the largest array"));
    size_t mib = argc > 1 ? (size_t)size_from(argv[1]) : 256;
    size_t free_mib = rchan_memory_available() / MIB;
    if (mib > free_mib)
        check(rchan_fail("%zu MiB is more than the %zu that are free; give less", mib, free_mib));

    show_topology();
    show_reads(mib * MIB);
    show_first_touch(mib * MIB);
    show_mix();
    show_placements();
}
