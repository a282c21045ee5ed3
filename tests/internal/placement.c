/* Placement, on this machine and on hwloc's synthetic ones. */
#include "runtime/placement/placement.h"
#include "tests/support/cluster.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static const rchan_topology *imagine(const char *description) {
    const rchan_topology *topology = NULL;
    if (description)
        setenv("HWLOC_SYNTHETIC", description, 1);
    OK(rchan_topology_get(&topology));
    return topology;
}

static uint64_t mask_of(const cpu_set_t *set) {
    uint64_t mask = 0;
    for (int cpu = 0; cpu < 64; cpu++)
        mask |= (uint64_t) !!CPU_ISSET(cpu, set) << cpu;
    return mask;
}

/* The expected text gives "node:mask" for each rank. */
static void expect_seats(const rchan_topology *topology, rchan_pin pin, int threads,
                         const char *wanted) {
    char seats[256] = "";
    for (int rank = 0; strlen(seats) < strlen(wanted); rank++) {
        struct cpus cpus;
        int node = placement_choose(&cpus, topology, pin, rank, threads);
        snprintf(seats + strlen(seats), 32, "%s%d:%x", rank ? " " : "", node,
                 (unsigned)mask_of(cpus.sets));
    }
    ck_assert_str_eq(seats, wanted);
}

TEST(workers_are_dealt_across_the_nodes) {
    const rchan_topology *topology = imagine("pack:2 [numa(memory=1GB)] core:3 pu:2");
    ck_assert(topology->node_count == 2 && topology->core_count == 6 && topology->gpu_count == 0);
    ck_assert(topology->cores[3].node == 1 && topology->cores[3].cpus[1] == 7);
    ck_assert(topology->nodes[1].distances[0] == 20 && topology->nodes[1].distances[1] == 10);
    expect_seats(topology, RCHAN_PIN_CORES, 1, "0:3 1:c0 0:c 1:300 0:30 1:c00 0:3");
    expect_seats(topology, RCHAN_PIN_CORES, 2, "0:f 1:3c0 0:f");
    expect_seats(topology, RCHAN_PIN_CORES, 8, "0:3f 1:fc0 0:3f");
    expect_seats(topology, RCHAN_PIN_NODES, 1, "0:3f 1:fc0 0:3f");

    rchan_topology allowed = *topology; /* one core of node 0, and all of node 1 */
    allowed.cores += 2;
    allowed.core_count = 4;
    expect_seats(&allowed, RCHAN_PIN_CORES, 1, "0:30 1:c0 1:300 1:c00 0:30");
}

TEST(pinned_workers_and_arrays_know_their_nodes) {
    RCHAN_AUTO rchan_shared_array *interleaved = NULL;
    RCHAN_AUTO rchan_shared_array *bound = NULL;
    rchan_process_info worker;
    imagine("pack:4 [numa(memory=4MB)] core:2 pu:1");
    start(1);
    OK(rchan_addprocs(4, &(rchan_launch){.pin = RCHAN_PIN_NODES}));
    for (int id = 2; id <= 6; id++) {
        OK(rchan_process_describe(id, &worker));
        ck_assert_int_eq(worker.node, id == 2 ? RCHAN_ANY_NODE : worker.rank % 4);
    }
    rchan_shared_array_options options = {.pages = RCHAN_PAGES_INTERLEAVED};
    OK(rchan_shared_array_new(&interleaved, "f8", 1, (int64_t[]){1000000}, &options));
    options = (rchan_shared_array_options){.pages = RCHAN_PAGES_BOUND, .node = 3};
    EXPECT(RCHAN_NO_MEMORY, rchan_shared_array_new(&bound, "f8", 1, (int64_t[]){1000000}, &options),
           "on node 3");
    OK(rchan_shared_array_new(&bound, "f8", 1, (int64_t[]){1000}, &options));
    EXPECT(RCHAN_NOT_FOUND, rchan_run_on_node(4), "0 to 3");
}

REMOTE(own_cpus) {
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) ? rchan_fail("no set")
                                                  : rchan_pack(result, mask_of(&set));
}

static uint64_t cpus_of(int id) {
    uint64_t mask = 0;
    OK(rchan_remotecall_fetch(&mask, id, "own_cpus"));
    return mask;
}

TEST_EACH(pinning_stays_within_the_allowed_set, confined, 2, _i) {
    cpu_set_t set;
    ck_assert_int_eq(sched_getaffinity(0, sizeof set, &set), 0);
    for (int cpu = 0; confined && CPU_COUNT(&set) > 1; cpu++)
        CPU_CLR(cpu, &set);
    ck_assert_int_eq(sched_setaffinity(0, sizeof set, &set), 0);
    const rchan_topology *topology = imagine(NULL);
    start(0);
    OK(rchan_addprocs(2, &(rchan_launch){.pin = RCHAN_PIN_CORES}));
    for (int rank = 0; rank < 2; rank++) {
        struct cpus chosen;
        placement_choose(&chosen, topology, RCHAN_PIN_CORES, rank, 1);
        ck_assert(cpus_of(2 + rank) == mask_of(chosen.sets) &&
                  !(mask_of(chosen.sets) & ~mask_of(&set)));
    }
    ck_assert(cpus_of(1) == mask_of(&set) && (!confined || topology->core_count == 1));
}

static rchan_status tell_cpus(const rchan_tile *tile, const rchan_value *args, rchan_value **result,
                              void *context) {
    (void)tile;
    return remote_own_cpus(args, result, context);
}

/* Uses a made-up machine with two nodes, whose CPUs are 0 and 1 of the real machine. The test's GPU
 * 0 is on the second node. */
static const rchan_topology *use_two_nodes(void) {
    setenv("HWLOC_XMLFILE", TEST_SUPPORT "/two_nodes.xml", 1);
    return imagine(NULL);
}

TEST(distances_and_gpus_are_read) {
    const rchan_topology *topology = use_two_nodes();
    ck_assert(topology->nodes[0].distances[1] == 32 && topology->nodes[1].system_id == 5);
    ck_assert_int_eq(topology->gpu_count, 2);
    ck_assert_str_eq(topology->gpus[0].pci_address, "0000:a0:00.0");
    ck_assert(topology->gpus[0].node == 1 && topology->gpus[1].node == 0);
}

static rchan_status tell_gpu(const rchan_tile *tile, const rchan_value *args, rchan_value **result,
                             void *context) {
    (void)tile, (void)args, (void)context;
    int (*current)(void) = NULL;
    *(void **)&current = dlsym(dlopen(TEST_GPU_PLUGIN, RTLD_NOW), "test_gpu_current");
    return rchan_pack(result, current());
}

__attribute__((constructor)) static void register_tile_functions(void) {
    rchan_register_tile_function("tell_cpus", tell_cpus, NULL);
    rchan_register_tile_function("tell_gpu", tell_gpu, NULL);
}

static uint64_t load_with(const char *function) {
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    uint64_t value = 0;
    OK(rchan_write_shards(scratch_folder(), &(rchan_write_options){1, 1, (int64_t[]){10}}));
    OK(rchan_source_open(&source, &(const char *){scratch_folder()}, 1));
    OK(rchan_load(&dataset, source, &(rchan_load_options){.function = function}));
    OK(rchan_unpack(rchan_dataset_tile(dataset, 0)->value, &value));
    return value;
}

TEST(a_pinned_worker_takes_the_gpu_of_its_node) {
    setenv("RCHAN_GPU_PLUGIN", TEST_GPU_PLUGIN, 1);
    use_two_nodes();
    start(0);
    OK(rchan_addprocs(1, &(rchan_launch){.pin = RCHAN_PIN_NODES}));
    ck_assert_uint_eq(load_with("tell_gpu"), 1);
}

TEST(a_gpu_s_worker_reads_on_its_node_and_then_moves_back) {
    setenv("HWLOC_THISSYSTEM", "1", 1);
    setenv("RCHAN_GPU_PLUGIN", TEST_GPU_PLUGIN, 1);
    cpu_set_t set;
    ck_assert_int_eq(sched_getaffinity(0, sizeof set, &set), 0);
    if ((mask_of(&set) & 3) != 3) {
        puts("skipped: it needs CPUs 0 and 1");
        return;
    }
    use_two_nodes();
    start(0);
    ck_assert(load_with("tell_cpus") == 2 && cpus_of(1) == mask_of(&set));
}
