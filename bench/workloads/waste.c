/* Measures idle CPU use, memory and scaling, and prints one line of JSON for each figure.
 * Usage: bench_waste CASE [COUNT]
 * Each case needs a process of its own, because a process's peak memory never falls. */
#include "bench/workloads/workloads.h"

#include <malloc.h>
#include <string.h>
#include <unistd.h>

enum { IDLE_SECONDS = 3, FARM_JOBS = 50000, TIMED_DEPARTURES = 100 };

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
    farm(FARM_JOBS);
    double two = median_seconds(farm, FARM_JOBS);
    check(rchan_addprocs(14, NULL));
    farm(FARM_JOBS);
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

/* The peak is reached when all the items are in the channel. */
static void million_queued(void) {
    call(20000); /* so that the link's own memory is not counted */
    double before = total_peak_mb();
    queue(1000000);
    report("a million queued items", total_peak_mb() - before, "MB");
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

static rchan_status take_one(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    TRY(rchan_unpack(args, &jobs));
    expect(rchan_take(jobs) == RCHAN_CLOSED);
    return RCHAN_OK;
}

/* Finishes the leases of a closed channel, at which one taker waits for every hundred of them. */
static void closed_leases(int64_t count) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    rchan_lease **leases = calloc(count, sizeof(rchan_lease *));
    expect(leases);
    check(rchan_channel_new(&jobs, 1, RCHAN_UNBOUNDED, NULL));
    for (int64_t i = 0; i < count; i++) {
        check(rchan_put(jobs, i));
        check(rchan_lease_take(jobs, 0, &leases[i]));
    }
    for (int64_t i = 0; i < count; i += 100)
        check(rchan_remote_do(2, "take_one", jobs));
    call_once(2, 0); /* it starts once all the takers are waiting */
    check(rchan_close(jobs, NULL));
    double start = now_ms();
    for (int64_t i = 1; i < count; i++)
        check(rchan_lease_done(leases[i]));
    report("finish a lease", (now_ms() - start) * 1e3 / (double)(count - 1), "us");
    check(rchan_lease_done(leases[0]));
    for (int64_t i = 0; i < count; i++)
        rchan_release(leases[i]);
    free(leases);
}

/* Adds and removes this many workers, one at a time, and times the last hundred. */
static void departures(int64_t count) {
    double start = 0;
    for (int id = 4; id < 4 + count; id++) {
        start = id <= 4 + count - TIMED_DEPARTURES ? now_ms() : start;
        check(rchan_addprocs(1, NULL));
        check(rchan_rmprocs(&id, 1, RCHAN_FOREVER));
    }
    report("add and remove", (now_ms() - start) / TIMED_DEPARTURES, "ms");
    report("master's heap", (double)mallinfo2().uordblks / 1e3, "kB");
}

static void scale(workload *run, const char *count) {
    call(20000); /* so that the link's own memory is not counted */
    double before = total_peak_mb();
    run(size_from(count));
    report("time", median_seconds(run, size_from(count)), "s");
    report("memory", total_peak_mb() - before, "MB");
}

int main(int argc, char **argv) {
    workloads_register();
    check(rchan_register("nap", nap, NULL));
    check(rchan_register("take_one", take_one, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(2, NULL));
    const char *name = argc > 1 ? argv[1] : "";
    if (!strcmp(name, "idle"))
        idle();
    else if (!strcmp(name, "crowd"))
        crowd();
    else if (!strcmp(name, "uneven"))
        uneven();
    else if (!strcmp(name, "million"))
        million_queued();
    else if (argc == 3 && !strcmp(name, "items"))
        scale(pmap, argv[2]);
    else if (argc == 3 && !strcmp(name, "queue"))
        scale(queue, argv[2]);
    else if (argc == 3 && !strcmp(name, "references"))
        scale(references, argv[2]);
    else if (argc == 3 && !strcmp(name, "closed"))
        closed_leases(size_from(argv[2]));
    else if (argc == 3 && !strcmp(name, "departed"))
        departures(size_from(argv[2]));
    else
        check(rchan_fail("give idle, crowd, uneven or million; or items, queue, references, "
                         "closed or departed, and a count"));
}
