#include "runtime/base/memory.h"

#include <rchan/placement.h>
#include <rchan/segment.h>

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sys/resource.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* The limit on file size is checked first, because the kernel answers a larger size with a signal.
 */
int memory_create(size_t size) {
    struct rlimit files;
    if (!getrlimit(RLIMIT_FSIZE, &files) && size > files.rlim_cur) {
        errno = EFBIG;
        return -1;
    }
    int descriptor = memfd_create("rchan", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor < 0 || (!ftruncate(descriptor, (off_t)size) &&
                           !fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW)))
        return descriptor;
    close(descriptor);
    return -1;
}

/* MADV_COLLAPSE works even where huge shared pages are turned off, but only if one small page in
 * the range exists already. */
void memory_collapse(int descriptor, char *mapping, size_t at, size_t seed) {
    if (!fallocate(descriptor, 0, (off_t)seed, 1))
        madvise(mapping + at, HUGE_PAGE_BYTES, MADV_COLLAPSE);
}

/* Copies what follows `key` on the first line of a file that has it, other than as the end of
 * a longer word: "active_file" is not found in "inactive_file". */
static bool read_field(const char *folder, const char *name, const char *key, char *out) {
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *file = fopen(line, "re");
    if (!file)
        return false;
    const char *found = NULL;
    while (!found && fgets(line, sizeof line, file)) {
        found = strstr(line, key);
        if (found && found > line && isalpha((unsigned char)found[-1]))
            found = NULL;
    }
    fclose(file);
    if (found)
        snprintf(out, PATH_MAX, "%.*s", (int)strcspn(found + strlen(key), "\n"),
                 found + strlen(key));
    return found;
}

static size_t read_number(const char *folder, const char *name, const char *key, size_t otherwise) {
    char field[PATH_MAX];
    char *end = field;
    size_t number = read_field(folder, name, key, field) ? strtoull(field, &end, 10) : 0;
    return end == field ? otherwise : number;
}

/* A control group's usage includes its page cache, which the kernel gives up on demand. So the
 * cache is counted as free. */
static size_t room_in_group(const char *folder, const char *limit_file, const char *usage_file,
                            const char *active_key, const char *inactive_key) {
    size_t limit = read_number(folder, limit_file, "", SIZE_MAX);
    if (limit == SIZE_MAX)
        return limit;
    size_t used = read_number(folder, usage_file, "", 0);
    size_t cache = read_number(folder, "memory.stat", active_key, 0) +
                   read_number(folder, "memory.stat", inactive_key, 0);
    used -= MIN(cache, used);
    return limit > used ? limit - used : 0;
}

static size_t room_v2(const char *folder) {
    return room_in_group(folder, "memory.max", "memory.current", "active_file ", "inactive_file ");
}

static size_t room_v1(const char *folder) {
    return room_in_group(folder, "memory.limit_in_bytes", "memory.usage_in_bytes",
                         "total_active_file ", "total_inactive_file ");
}

/* A group with no quota has "max" in version 2 and -1 in version 1. Both are read as SIZE_MAX. */
static size_t cores_for(size_t quota, size_t period) {
    return quota == SIZE_MAX || !period ? SIZE_MAX : howmany(quota, period);
}

static size_t cores_v2(const char *folder) {
    return cores_for(read_number(folder, "cpu.max", "", SIZE_MAX),
                     read_number(folder, "cpu.max", " ", 0));
}

static size_t cores_v1(const char *folder) {
    return cores_for(read_number(folder, "cpu.cfs_quota_us", "", SIZE_MAX),
                     read_number(folder, "cpu.cfs_period_us", "", 0));
}

/* The least of `most` and the limits of this process's control group and of all its ancestors.
 * `entry` finds the group in /proc/self/cgroup, and `root` is where its hierarchy is mounted. */
static size_t within_groups(size_t most, const char *entry, const char *root,
                            size_t (*limit_of)(const char *folder)) {
    char group[PATH_MAX];
    if (!read_field("/proc/self", "cgroup", entry, group))
        return most;
    for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
        *cut = '\0';
        char folder[PATH_MAX + 32];
        snprintf(folder, sizeof folder, "%s%s", root, group);
        size_t limit = limit_of(folder);
        most = MIN(most, limit);
    }
    return most;
}

size_t rchan_memory_available(void) {
    size_t bytes = read_number("/proc", "meminfo", "MemAvailable:", SIZE_MAX / 1024) * 1024;
    bytes = within_groups(bytes, "0::", "/sys/fs/cgroup", room_v2);
    return within_groups(bytes, ":memory:", "/sys/fs/cgroup/memory", room_v1);
}

int rchan_cores_available(void) {
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(getpid(), sizeof allowed, &allowed)
                       ? sysconf(_SC_NPROCESSORS_ONLN)
                       : CPU_COUNT(&allowed);
    cores = within_groups(cores, "0::", "/sys/fs/cgroup", cores_v2);
    /* Version 1 mounts this controller alone, or together with cpuacct in either order. */
    const char *entries[] = {":cpu:", ":cpu,cpuacct:", ":cpuacct,cpu:"};
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        cores = within_groups(cores, entries[i], "/sys/fs/cgroup/cpu", cores_v1);
    return MAX((int)cores, 1);
}

size_t memory_available_on(int system_node) {
    char folder[64];
    snprintf(folder, sizeof folder, "/sys/devices/system/node/node%d", system_node);
    size_t unused = read_number(folder, "meminfo", "MemFree:", SIZE_MAX);
    size_t cache = read_number(folder, "meminfo", "Active(file):", 0) +
                   read_number(folder, "meminfo", "Inactive(file):", 0);
    return unused == SIZE_MAX ? unused : (unused + cache) * 1024;
}
