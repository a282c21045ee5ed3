/* Times the workloads, and prints one line of JSON for each. Usage: bench_speed [WORKLOAD] */
#include "bench/workloads/workloads.h"

#include <string.h>

/* Each run takes about this long, however fast the link is. */
static const double RUN_SECONDS = 0.1;

static int64_t count_for(workload *run) {
    for (int64_t count = 1024;; count *= 4) {
        double start = now_ms();
        run(count);
        if (now_ms() - start > RUN_SECONDS * 1e3 / 2)
            return count;
    }
}

static double rate_of(workload *run) {
    int64_t count = count_for(run);
    return (double)count / median_seconds(run, count);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Times each call separately, so the result includes one reading of the clock. */
static double call_percentile_us(int percent) {
    enum { CALLS = 20000 };
    static double ms[CALLS];
    for (int i = 0; i < CALLS; i++) {
        double start = now_ms();
        call_once(i);
        ms[i] = now_ms() - start;
    }
    qsort(ms, CALLS, sizeof *ms, ascending);
    return ms[CALLS * percent / 100] * 1e3;
}

int main(int argc, char **argv) {
    enum { ARRAYS = 16, MAP_ITEMS = 100000 };
    workloads_register();
    double start = now_ms();
    check(rchan_init(argc, argv));
    check(rchan_addprocs(2, NULL));
    for (int worker = 2; worker <= 3; worker++)
        check(rchan_remotecall_fetch(NULL, worker, "increment", 0));
#define MEASURE(name, value, unit)          \
    if (argc < 2 || !strcmp(argv[1], name)) \
    report(name, value, unit)
    MEASURE("startup", now_ms() - start, "ms");
    MEASURE("call", 1e6 / rate_of(call), "us");
    MEASURE("call p99", call_percentile_us(99), "us");
    MEASURE("stream", rate_of(stream), "items/s");
    MEASURE("batches", rate_of(batches), "items/s");
    MEASURE("farm", rate_of(farm), "jobs/s");
    MEASURE("pmap", MAP_ITEMS / median_seconds(pmap, MAP_ITEMS), "items/s");
    MEASURE("bulk", 1e-9 * ARRAYS * ARRAY_BYTES / median_seconds(bulk, ARRAYS), "GB/s");
    MEASURE("refs", rate_of(refs), "refs/s");
}
