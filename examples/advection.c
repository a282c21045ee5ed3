/* The advection kernel of Julia's manual, q[t+1] = q[t] + u[t], on two shared arrays of N x N x N
 * doubles. It is run in three ways: serially, with a parallel loop for each time step, and with one
 * call to each worker for all the steps. The second way pays for a round trip at every step, and
 * the third pays once.
 *
 * Usage: advection [N]    N is 500 by default, which takes 2 GB. */
#include "example.h"

/* Computes the given rows of q, for each of the given time steps. */
static void advect(rchan_shared_array *qs, rchan_shared_array *us, rchan_range times,
                   rchan_range rows) {
    int64_t n = rchan_shared_array_shape(qs)[0];
    double *q = rchan_sdata(qs);
    const double *u = rchan_sdata(us);
    for (int64_t t = times.first; t < times.end; t++)
        for (int64_t i = (t * n + rows.first) * n; i < (t * n + rows.end) * n; i++)
            q[i + n * n] = q[i] + u[i];
}

static rchan_status advect_rows(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_shared_array *q = NULL;
    RCHAN_AUTO rchan_shared_array *u = NULL;
    rchan_range rows;
    rchan_range times;
    TRY(rchan_unpack(args, &rows.first, &rows.end, &q, &u, &times.first, &times.end));
    advect(q, u, times, rows);
    return RCHAN_OK;
}

static void serially(rchan_shared_array *q, rchan_shared_array *u, int64_t n) {
    advect(q, u, (rchan_range){0, n - 1}, (rchan_range){0, n});
}

static void by_steps(rchan_shared_array *q, rchan_shared_array *u, int64_t n) {
    for (int64_t t = 0; t < n - 1; t++)
        check(rchan_distributed_for(0, n, "advect_rows", q, u, t, t + 1));
}

static void by_workers(rchan_shared_array *q, rchan_shared_array *u, int64_t n) {
    check(rchan_distributed_for(0, n, "advect_rows", q, u, 0, n - 1));
}

int main(int argc, char **argv) {
    check(rchan_register("advect_rows", advect_rows, NULL));
    check(rchan_init(argc, argv));
    int64_t n = argc > 1 ? size_from(argv[1]) : 500;
    check(rchan_addprocs(cores(), &(rchan_launch){.pin = RCHAN_PIN_CORES}));

    RCHAN_AUTO rchan_shared_array *q = NULL;
    RCHAN_AUTO rchan_shared_array *u = NULL;
    check(rchan_shared_array_new(&q, "float64", 3, (int64_t[]){n, n, n}, NULL));
    check(rchan_shared_array_new(&u, "float64", 3, (int64_t[]){n, n, n}, NULL));
    double *speeds = rchan_sdata(u);
    double *last = (double *)rchan_sdata(q) + (n - 1) * n * n;

    const char *names[] = {"serial", "a parallel for per step", "one call per worker"};
    void (*ways[])(rchan_shared_array *, rchan_shared_array *, int64_t) = {serially, by_steps,
                                                                           by_workers};
    for (int way = 0; way < 3; way++) {
        /* Each way gets its own speeds, so that an earlier result cannot pass its check. */
        for (int64_t i = 0; i < n * n * n; i++)
            speeds[i] = way + 1;
        double start = now_ms();
        ways[way](q, u, n);
        printf("%-24s %8.1f ms\n", names[way], now_ms() - start);
        for (int64_t i = 0; i < n * n; i++)
            expect(last[i] == (double)((way + 1) * (n - 1)));
    }
}
