/* Computes a matrix of radial basis functions, r^3/12 + r^2/6, where r is the distance between each
 * pair of N points. It does so serially, and then with workers that lease blocks of rows from a
 * channel and fill a shared matrix. Both times include allocating the matrix, and the parallel time
 * also includes starting the workers.
 *
 * Usage: rbf [N] [PLOT.svg]    N is 3000 by default. With a plot, it sweeps ten sizes up to N. */
#include "example.h"
#include "plot.h"

#include <math.h>

enum { BLOCKS_PER_WORKER = 36, SWEEP = 10 };

/* WIDE compiles a function twice, and the AVX2 version is chosen at load time if the processor has
 * AVX2. The code that chooses runs before a sanitizer is ready, so sanitized builds go without. */
#if defined(__x86_64__) && !defined(RCHAN_SANITIZED)
#define WIDE __attribute__((target_clones("avx2", "default")))
#else
#define WIDE
#endif

/* `points` has the shape 3 x N, so the inner loop reads each coordinate from consecutive memory. */
WIDE static void fill(double *restrict matrix, const rchan_array *points, rchan_range rows) {
    int64_t n = rchan_array_shape(points)[1];
    const double *x = rchan_array_data(points), *y = x + n, *z = y + n;
    for (int64_t i = rows.first; i < rows.end; i++) {
        for (int64_t j = 0; j < n; j++) {
            double dx = x[i] - x[j], dy = y[i] - y[j], dz = z[i] - z[j];
            double squared = dx * dx + dy * dy + dz * dz;
            matrix[i * n + j] = squared * (sqrt(squared) * (1.0 / 12) + 1.0 / 6);
        }
    }
}

static rchan_status fill_blocks(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_shared_array *matrix = NULL;
    RCHAN_AUTO rchan_array *points = NULL;
    TRY(rchan_unpack(args, &jobs, &matrix, &points));
    for (rchan_range rows;;) {
        RCHAN_AUTO rchan_lease *job = NULL;
        rchan_status status = rchan_lease_take(jobs, RCHAN_FOREVER, &job);
        if (status)
            return status == RCHAN_CLOSED ? RCHAN_OK : status;
        TRY(rchan_unpack(rchan_lease_value(job), &rows.first, &rows.end));
        fill(rchan_sdata(matrix), points, rows);
        TRY(rchan_lease_done(job));
    }
}

static rchan_shared_array *fill_in_parallel(const rchan_array *points, int64_t n, int *workers,
                                            int count) {
    rchan_shared_array *matrix = NULL;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    check(rchan_addprocs(count, NULL));
    check(rchan_shared_array_new(&matrix, "float64", 2, (int64_t[]){n, n}, NULL));
    check(rchan_channel_new(&jobs, rchan_myid(), RCHAN_UNBOUNDED, "int,int"));
    int64_t blocks = (int64_t)BLOCKS_PER_WORKER * count;
    for (int64_t block = 0; block < blocks; block++)
        check(rchan_put(jobs, n * block / blocks, n * (block + 1) / blocks));
    rchan_workers(workers, count);
    /* Each worker gets two calls, so that one can compute while the other waits for a job. */
    for (int i = 0; i < 2 * count; i++) {
        RCHAN_AUTO rchan_future *call = NULL;
        check(rchan_remotecall(&call, workers[i % count], "fill_blocks", jobs, matrix, points));
        check(rchan_bind(jobs, &call, 1)); /* If the call fails, so does rchan_join. */
    }
    check(rchan_join(jobs, RCHAN_FOREVER));
    check(rchan_close(jobs, NULL));
    return matrix;
}

/* Compares all of `matrix` with the serial result, and its first column with the plain formula. */
static double largest_error(const double *matrix, const double *serial, const double *x,
                            int64_t n) {
    double error = 0;
    for (int64_t i = 0; i < n * n; i++)
        error = fmax(error, fabs(matrix[i] - serial[i]));
    for (int64_t j = 0; j < n; j++) {
        double r = hypot(hypot(x[0] - x[j], x[n] - x[n + j]), x[2 * n] - x[2 * n + j]);
        error = fmax(error, fabs(matrix[j * n] - (r * r * r / 12 + r * r / 6)));
    }
    return error;
}

static struct timing measure(int64_t n, int count) {
    RCHAN_AUTO rchan_array *points = NULL;
    RCHAN_AUTO rchan_array *serial = NULL;
    int workers[count];
    check(rchan_array_new(&points, "float64", 2, (int64_t[]){3, n}));
    for (int64_t i = 0; i < 3 * n; i++)
        ((double *)rchan_array_mutable(points))[i] = drand48();

    double start = now_ms();
    check(rchan_array_new(&serial, "float64", 2, (int64_t[]){n, n}));
    fill(rchan_array_mutable(serial), points, (rchan_range){0, n});
    double middle = now_ms();
    RCHAN_AUTO rchan_shared_array *matrix = fill_in_parallel(points, n, workers, count);
    struct timing timing = {(double)n, middle - start, now_ms() - middle};
    check(rchan_rmprocs(workers, count, RCHAN_FOREVER));

    double error =
        largest_error(rchan_sdata(matrix), rchan_array_data(serial), rchan_array_data(points), n);
    printf("N %.0f: serial %.1f ms, parallel %.1f ms, error %.1e\n", timing.size, timing.serial_ms,
           timing.parallel_ms, error);
    expect(error < 1e-12);
    return timing;
}

int main(int argc, char **argv) {
    check(rchan_register("fill_blocks", fill_blocks, NULL));
    check(rchan_init(argc, argv));
    int64_t n = argc > 1 ? size_from(argv[1]) : 3000;
    struct timing timings[SWEEP];
    for (int i = argc > 2 ? 0 : SWEEP - 1; i < SWEEP; i++)
        timings[i] = measure((n * (i + 1) + SWEEP - 1) / SWEEP, cores());
    if (argc > 2)
        check(plot(argv[2], timings, SWEEP));
}
