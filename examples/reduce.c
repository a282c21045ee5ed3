/* Move the work to the data, and send back only a summary.
 *
 * The program sums 8 million values twice, and prints the bytes that each way moves. First the
 * workers make the values that they sum. Then the master makes the values and sends them.
 *
 * Next, six weather stations each send one (sum, count, max), which is enough to find the overall
 * mean and maximum. A mean of their means would be wrong, as their numbers of readings differ. */
#include "example.h"

#include <inttypes.h>
#include <math.h>

enum { VALUES = 8000000, WORKERS = 4, STATIONS = 6 };

static double value_at(int64_t index) { return (double)(index % 1000); }

static rchan_status sum_made(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    int64_t first = 0, end = 0;
    double sum = 0;
    TRY(rchan_unpack(args, &first, &end));
    for (int64_t i = first; i < end; i++)
        sum += value_at(i);
    return rchan_pack(result, sum);
}

static rchan_status sum_sent(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_array *values = NULL;
    double sum = 0;
    TRY(rchan_unpack(args, &values));
    for (int64_t i = 0; i < rchan_array_shape(values)[0]; i++)
        sum += ((const double *)rchan_array_data(values))[i];
    return rchan_pack(result, sum);
}

static rchan_status add(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    double a = 0, b = 0;
    TRY(rchan_unpack(args, &a, &b));
    return rchan_pack(result, a + b);
}

struct summary {
    double sum, count, max;
};

/* Station s has 24 (s + 1) hourly readings, which rise from s degrees by half a degree an hour. */
static rchan_status summarise(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    int station = 0;
    TRY(rchan_unpack(args, &station));
    struct summary its = {0, 24 * (station + 1), -INFINITY};
    for (int hour = 0; hour < its.count; hour++) {
        double reading = station + 0.5 * (hour % 24);
        its.sum += reading;
        its.max = fmax(its.max, reading);
    }
    return rchan_pack(result, RCHAN_STRUCT(&its));
}

static double send_and_sum(void) {
    rchan_future *parts[WORKERS];
    int64_t each = VALUES / WORKERS;
    for (int w = 0; w < WORKERS; w++) {
        RCHAN_AUTO rchan_array *values = NULL;
        check(rchan_array_new(&values, "float64", 1, &each));
        for (int64_t i = 0; i < each; i++)
            ((double *)rchan_array_mutable(values))[i] = value_at(w * each + i);
        check(rchan_remotecall(&parts[w], rchan_any_worker(), "sum_sent", values));
    }
    double sum = 0;
    for (int w = 0; w < WORKERS; w++) {
        RCHAN_AUTO rchan_future *call = parts[w];
        double part = 0;
        check(rchan_fetch(call, &part));
        sum += part;
    }
    return sum;
}

static uint64_t bytes_so_far(void) {
    rchan_traffic traffic = rchan_traffic_so_far();
    return traffic.bytes_sent + traffic.bytes_received;
}

static void compare_sums(void) {
    double made = 0;
    uint64_t start = bytes_so_far();
    check(rchan_distributed_reduce(&made, "add", 0, VALUES, "sum_made"));
    uint64_t middle = bytes_so_far();
    double sent = send_and_sum();
    uint64_t end = bytes_so_far();
    printf("made on the workers:  sum %.0f, %" PRIu64 " bytes moved\n", made, middle - start);
    printf("sent from the master: sum %.0f, %" PRIu64 " bytes moved\n", sent, end - middle);
    expect(made == 499.5 * VALUES && sent == made);
    expect(middle - start < 10000 && end - middle > VALUES * sizeof(double));
}

static void combine_stations(void) {
    RCHAN_AUTO rchan_value *stations = NULL;
    RCHAN_AUTO rchan_value *summaries = NULL;
    check(rchan_pack(&stations, 0, 1, 2, 3, 4, 5));
    check(rchan_pmap(&summaries, "summarise", stations, NULL));
    double sum = 0, count = 0, max = -INFINITY;
    for (int station = 0; station < STATIONS; station++) {
        struct summary its;
        check(rchan_value_at(summaries, station, RCHAN_STRUCT(&its)));
        sum += its.sum;
        count += its.count;
        max = fmax(max, its.max);
    }
    printf("%d stations, %.0f readings: mean %.2f, max %.1f\n", STATIONS, count, sum / count, max);
    expect(fabs(sum / count - (70.0 / 21 + 5.75)) < 1e-12 && max == 16.5);
}

int main(int argc, char **argv) {
    check(rchan_register("sum_made", sum_made, NULL));
    check(rchan_register("sum_sent", sum_sent, NULL));
    check(rchan_register("add", add, NULL));
    check(rchan_register("summarise", summarise, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(WORKERS, NULL));
    compare_sums();
    combine_stations();
}
