/* Measures idle CPU use, memory and scaling, and prints one line of JSON for each figure.
 * Usage: bench_waste CASE [COUNT]
 * Each case needs a process of its own, because a process's peak memory never falls. */
#include "bench/workloads/workloads.h"

#include <string.h>
#include <unistd.h>

enum { IDLE_SECONDS = 3, FARM_JOBS = 50000 };

static pid_t pid_of(int id) {
    rchan_process_info info;
    check(rchan_process_describe(id, &info));
    return info.pid;
}

/* `key` is "VmRSS:" for the current resident size, or "VmHWM:" for the peak. */
static double memory_mb(int id, const char *key) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid_of(id));
    FILE *status = fopen(line, "re");
    expect(status);
    while (fgets(line, sizeof line, status) && strncmp(line, key, strlen(key)) != 0)
        continue;
    fclose(status);
    return strtod(line + strlen(key), NULL) * 1024 / 1e6;
}

static double total_peak_mb(void) {
    return memory_mb(1, "VmHWM:") + memory_mb(2, "VmHWM:") + memory_mb(3, "VmHWM:");
}

static double total_cpu_seconds(void) {
    double seconds = 0;
    for (int id = 1; id <= 3; id++) {
        clockid_t clock = 0;
        struct timespec time = {0};
        expect(!clock_getcpuclockid(pid_of(id), &clock) && !clock_gettime(clock, &time));
        seconds += (double)time.tv_sec + (double)time.tv_nsec / 1e9;
    }
    return seconds;
}

/* Does some work first, so that the figures include whatever that work leaves running or allocated.
 */
static void idle(void) {
    farm(FARM_JOBS);
    bulk(8);
    sleep(IDLE_SECONDS);
    double before = total_cpu_seconds();
    sleep(IDLE_SECONDS);
    report("idle cluster", (total_cpu_seconds() - before) / IDLE_SECONDS * 100, "% of a core");
    report("idle worker", memory_mb(2, "VmRSS:"), "MB");
}

static void crowd(void) {
    double two = median_seconds(farm, FARM_JOBS);
    check(rchan_addprocs(14, NULL));
    report("farm, 16 workers", two / median_seconds(farm, FARM_JOBS), "x two");
}

static rchan_status nap(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    int item = 0;
    TRY(rchan_unpack(args, &item));
    if (item > 900 && item <= 908) /* 40 ms and 160 ms in turn, 800 ms in all */
        usleep(item % 2 ? 40000 : 160000);
    return RCHAN_OK;
}

/* The slow items are adjacent, and follow so many quick ones that the batches have grown large. */
static void uneven(void) {
    RCHAN_AUTO rchan_value *range = range_of(2000);
    double start = now_ms();
    check(rchan_pmap(NULL, "nap", range, NULL));
    report("uneven pmap", (now_ms() - start) / 400, "x even shares");
}

static void queue(int64_t count) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    check(rchan_channel_new(&channel, 2, RCHAN_UNBOUNDED, NULL));
    for (int64_t i = 0; i < count; i++)
        check(rchan_put(channel, i));
    for (int64_t i = 0, item = 0; i < count; i++) {
        check(rchan_take(channel, &item));
        expect(item == i);
    }
}

static void references(int64_t count) {
    rchan_channel **channels = calloc(count, sizeof(rchan_channel *));
    expect(channels);
    for (int64_t i = 0; i < count; i++)
        check(rchan_channel_new(&channels[i], 2, 1, NULL));
    for (int64_t i = 0; i < count; i++)
        rchan_release(channels[i]);
    check(rchan_gc_settle(RCHAN_FOREVER));
    free(channels);
}

static void scale(workload *run, const char *count) {
    call(20000); /* so that the link's own memory is not counted */
    double before = total_peak_mb();
    report("time", median_seconds(run, size_from(count)), "s");
    report("memory", total_peak_mb() - before, "MB");
}

int main(int argc, char **argv) {
    workloads_register();
    check(rchan_register("nap", nap, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(2, NULL));
    const char *name = argc > 1 ? argv[1] : "";
    if (!strcmp(name, "idle"))
        idle();
    else if (!strcmp(name, "crowd"))
        crowd();
    else if (!strcmp(name, "uneven"))
        uneven();
    else if (argc == 3 && !strcmp(name, "items"))
        scale(pmap, argv[2]);
    else if (argc == 3 && !strcmp(name, "queue"))
        scale(queue, argv[2]);
    else if (argc == 3 && !strcmp(name, "references"))
        scale(references, argv[2]);
    else
        check(rchan_fail("give idle, crowd or uneven; or items, queue or references, and a count"));
}
