/* A container's limits, read from made-up files of both versions of control groups. */
#include "runtime/cluster/launchers/launchers.h"
#include "tests/support/harness.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define GROUPS "/proc/self/cgroup"
#define V2 "/sys/fs/cgroup/"
#define V1 "/sys/fs/cgroup/cpu/"
#define V1_FILES(group, quota) \
    V1 group "cpu.cfs_quota_us", quota "\n", V1 group "cpu.cfs_period_us", "100000\n"

enum { CPUS = 8 };

/* Paths and their contents, in turn. While there are any, no other file exists. */
static const char *const *files;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker gives these names. */
FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode) {
    for (const char *const *file = files; file && *file; file += 2)
        if (!strcmp(file[0], path))
            return fmemopen((void *)file[1], strlen(file[1]), "r");
    return files ? NULL : __real_fopen(path, mode);
}

int __wrap_sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    (void)pid;
    CPU_ZERO_S(size, set);
    for (size_t cpu = 0; cpu < CPUS; cpu++)
        CPU_SET_S(2 * cpu, size, set);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const struct quota {
    int cores;
    const char *files[12];
} quotas[] = {
    {CPUS, {NULL}},
    {CPUS, {GROUPS, "0::/a\n", V2 "a/cpu.max", "max 100000\n"}},
    {CPUS, {GROUPS, "0::/a\n", V2 "a/cpu.max", "6400000 100000\n"}},
    {CPUS, {GROUPS, "0::/a\n", V2 "a/cpu.max", "100000 0\n"}},
    {2, {GROUPS, "0::/a\n", V2 "a/cpu.max", "100000 50000\n"}},
    {3, {GROUPS, "0::/a\n", V2 "a/cpu.max", "200001 100000\n"}},
    {1, {GROUPS, "0::/a\n", V2 "a/cpu.max", "1000 100000\n"}},
    {3, {GROUPS, "0::/a/b\n", V2 "a/b/cpu.max", "5000 1000\n", V2 "a/cpu.max", "3000 1000\n"}},
    {2, {GROUPS, "0::/a/b\n", V2 "a/b/cpu.max", "2000 1000\n", V2 "a/cpu.max", "3000 1000\n"}},
    {4, {GROUPS, "0::/\n", V2 "cpu.max", "400000 100000\n"}},
    {CPUS, {GROUPS, "1:cpu:/a\n", V1_FILES("a/", "-1")}},
    {2, {GROUPS, "3:cpuset:/b\n2:cpuacct:/b\n1:cpu:/a\n0::/\n", V1_FILES("a/", "150000")}},
    {3, {GROUPS, "4:cpu,cpuacct:/a/b\n", V1_FILES("a/b/", "-1"), V1_FILES("a/", "300000")}},
    /* A container may see the host's name for its group, which is mounted as the root. */
    {5, {GROUPS, "4:cpuacct,cpu:/docker/1f\n", V1_FILES("", "500000")}},
};

TEST_EACH(the_tightest_quota_limits_cores_and_workers, row, sizeof quotas / sizeof *quotas, _i) {
    const rchan_topology *topology = NULL;
    setenv("HWLOC_SYNTHETIC", "core:6 pu:2", 1);
    OK(rchan_topology_get(&topology));

    int workers = 0;
    files = quotas[row].files;
    int cores = rchan_cores_available();
    rchan_status status = count_cores(&workers);
    files = NULL;
    OK(status);
    ck_assert_int_eq(cores, quotas[row].cores);
    ck_assert_int_eq(workers, cores < 6 ? cores : 6);
}

static const char *const memory_limits[][12] = {
    {GROUPS, "0::/a/b\n", V2 "a/b/memory.max", "max\n", V2 "a/memory.max", "1000\n",
     V2 "a/memory.current", "700\n", V2 "a/memory.stat", "inactive_file 20\nactive_file 30\n"},
    {GROUPS, "4:memory:/\n", V2 "memory/memory.limit_in_bytes", "1000\n",
     V2 "memory/memory.usage_in_bytes", "700\n", V2 "memory/memory.stat",
     "total_inactive_file 20\ntotal_active_file 30\n"},
};

TEST_EACH(the_page_cache_counts_as_room_within_a_memory_limit, row, 2, _i) {
    files = memory_limits[row];
    size_t bytes = rchan_memory_available();
    files = NULL;
    ck_assert_uint_eq(bytes, 350);
}
