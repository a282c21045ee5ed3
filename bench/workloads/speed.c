/* Times the workloads that are named, and prints one line of JSON for each.
 * Usage: bench_speed [--local N] [--remote N --namespace FILE] [--ms N] WORKLOAD...
 *
 * --local is the number of workers on this host, 2 by default. --remote is the number that are
 * then started in the network namespace FILE, which rchan takes for another host. --ms is the least
 * time of one run of a workload whose count is not fixed, 50 by default. */
#include "bench/workloads/workloads.h"

#include <getopt.h>
#include <string.h>

enum { MAP_ITEMS = 100000, SLOW_MAP_ITEMS = 2000, TIMED_CALLS = 5000 };

static struct {
    int local, remote, ms;
    const char *namespace;
} options = {.local = 2, .ms = 50};

static int number_from(const char *text) {
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < 0 || number > MOST_WORKERS)
        check(rchan_fail("'%s' is not a number from 0 to %d", text, MOST_WORKERS));
    return (int)number;
}

static void parse_options(int argc, char **argv) {
    static const struct option known[] = {{"local", required_argument, NULL, 'l'},
                                          {"remote", required_argument, NULL, 'r'},
                                          {"namespace", required_argument, NULL, 'n'},
                                          {"ms", required_argument, NULL, 'm'},
                                          {0}};
    for (int letter; (letter = getopt_long(argc, argv, "+", known, NULL)) != -1;) {
        if (letter == 'l')
            options.local = number_from(optarg);
        else if (letter == 'r')
            options.remote = number_from(optarg);
        else if (letter == 'm')
            options.ms = number_from(optarg);
        else if (letter == 'n')
            options.namespace = optarg;
        else
            exit(EXIT_FAILURE);
    }
    if (optind == argc || (options.remote && !options.namespace))
        check(rchan_fail("name a workload, and give --namespace with --remote"));
}

static rchan_status start_in_namespace(const rchan_launch_request *request, void *context) {
    (void)context;
    char flag[4096];
    snprintf(flag, sizeof flag, "--net=%s", options.namespace);
    const char *words[] = {"nsenter", flag, "sh", "-c", request->script, NULL};
    return rchan_launch_run(request, words, options.namespace, 1, request->workers);
}

static const rchan_launcher NSENTER = {.name = "nsenter", .start = start_in_namespace};

/* Calls each worker once, and checks that rchan reaches the remote ones through the network. */
static void start_workers(void) {
    if (options.local)
        check(rchan_addprocs(options.local, NULL));
    if (options.remote)
        check(rchan_addprocs(options.remote, &(rchan_launch){.launcher = NSENTER.name}));
    for (int i = 0; i < options.local + options.remote; i++) {
        call_once(2 + i, 0);
        expect(rchan_process_is_local(2 + i) == (i < options.local));
    }
}

/* Doubles the count until a run is long enough, which also warms up. If only a pause made that run
 * long, the timed runs are short, and the doubling goes on. */
static double rate_of(workload *run, int64_t count) {
    for (double least = options.ms / 1e3;; count *= 2) {
        if (seconds_of(run, count) < least)
            continue;
        double seconds = median_seconds(run, count);
        if (seconds >= least / 2)
            return (double)count / seconds;
    }
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Times each call separately, so the result includes one reading of the clock. */
static double call_percentile_us(int percent) {
    static double ms[TIMED_CALLS];
    call(TIMED_CALLS);
    for (int i = 0; i < TIMED_CALLS; i++) {
        double start = now_ms();
        call_once(2, i);
        ms[i] = now_ms() - start;
    }
    qsort(ms, TIMED_CALLS, sizeof *ms, ascending);
    return ms[TIMED_CALLS * percent / 100] * 1e3;
}

/* A map's rate depends on its length, so the length is fixed, and the peers use the same. */
static double pmap_rate(void) {
    pmap(MAP_ITEMS);
    return MAP_ITEMS / median_seconds(pmap, MAP_ITEMS);
}

static double slow_pmap_rate(void) {
    slow_pmap(SLOW_MAP_ITEMS / 100);
    return SLOW_MAP_ITEMS / seconds_of(slow_pmap, SLOW_MAP_ITEMS);
}

static void measure(const char *name, double startup_ms) {
    int arrays = options.remote ? 2 : 8;
#define MEASURE(its_name, value, unit) \
    if (!strcmp(name, its_name)) {     \
        report(name, value, unit);     \
        return;                        \
    }
    MEASURE("startup", startup_ms, "ms")
    MEASURE("call", 1e6 / rate_of(call, 16), "us")
    MEASURE("call p99", call_percentile_us(99), "us")
    MEASURE("concurrent calls", 1e6 / rate_of(concurrent_calls, 16), "us")
    MEASURE("stream", rate_of(stream, 16), "items/s")
    MEASURE("pipelined", rate_of(pipelined, 16), "items/s")
    MEASURE("batches", rate_of(batches, 1024), "items/s")
    MEASURE("fan-in", rate_of(fan_in, 16), "items/s")
    MEASURE("pipelined fan-in", rate_of(fan_in_pipelined, 16), "items/s")
    MEASURE("farm", rate_of(farm, 16), "jobs/s")
    MEASURE("pmap", pmap_rate(), "items/s")
    MEASURE("slow pmap", slow_pmap_rate(), "items/s")
    MEASURE("bulk", 1e-9 * ARRAY_BYTES * rate_of(bulk, arrays), "GB/s")
    MEASURE("refs", rate_of(refs, 16), "refs/s")
    check(rchan_fail("there is no workload called '%s'", name));
}

int main(int argc, char **argv) {
    workloads_register();
    check(rchan_launcher_register(&NSENTER));
    double start = now_ms();
    check(rchan_init(argc, argv));
    parse_options(argc, argv);
    start_workers();
    double startup_ms = now_ms() - start;
    for (int i = optind; i < argc; i++)
        measure(argv[i], startup_ms);
}
