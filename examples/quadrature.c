/* Jobs that make jobs: an adaptive quadrature of sqrt(x) over [0, 1], which is 2/3. A job is an
 * interval. A worker puts its area if that is accurate enough, and otherwise puts its two halves as
 * new jobs.
 *
 * One worker is killed after it has put two halves, and before it has finished their job. With
 * rchan_put, the halves and the returned job would both be summed. With rchan_lease_put, the halves
 * exist only if the job is finished. */
#include "example.h"

#include <math.h>
#include <signal.h>

enum { WORKERS = 4 };
static const double tolerance = 1e-6; /* for an interval of length 1 */

static double trapezoid(double a, double b) { return (b - a) * (sqrt(a) + sqrt(b)) / 2; }

static rchan_status do_one_job(rchan_channel *jobs, rchan_channel *areas) {
    RCHAN_AUTO rchan_lease *lease = NULL;
    double a = 0, b = 0;
    TRY(rchan_lease_take(jobs, RCHAN_FOREVER, &lease));
    TRY(rchan_unpack(rchan_lease_value(lease), &a, &b));

    double middle = (a + b) / 2;
    double area = trapezoid(a, middle) + trapezoid(middle, b);
    if (fabs(area - trapezoid(a, b)) < tolerance * (b - a))
        return rchan_lease_reply(lease, areas, area);

    TRY(rchan_lease_put(lease, jobs, a, middle));
    TRY(rchan_lease_put(lease, jobs, middle, b));
    if (a == 0.5 && b == 1 && rchan_lease_attempt(lease) == 1)
        raise(SIGKILL);
    return rchan_lease_done(lease);
}

static rchan_status do_work(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *areas = NULL;
    rchan_status status = rchan_unpack(args, &jobs, &areas);
    while (status == RCHAN_OK)
        status = do_one_job(jobs, areas);
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}

int main(int argc, char **argv) {
    check(rchan_register("do_work", do_work, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(WORKERS, NULL));

    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *areas = NULL;
    check(rchan_channel_new(&jobs, rchan_myid(), RCHAN_UNBOUNDED, "float,float"));
    check(rchan_channel_new(&areas, rchan_myid(), RCHAN_UNBOUNDED, "float"));

    /* A lease can put into its own channel even when that is closed. So `jobs` ends when the last
     * job is finished and has made no more, and `areas` is closed then. */
    check(rchan_put(jobs, 0.0, 1.0));
    check(rchan_close(jobs, NULL));
    check(rchan_close_after(areas, jobs));

    int workers[WORKERS];
    rchan_workers(workers, WORKERS);
    for (int i = 0; i < WORKERS; i++)
        check(rchan_remote_do(workers[i], "do_work", jobs, areas));

    double sum = 0, area = 0;
    int intervals = 0;
    rchan_status status = RCHAN_OK;
    while ((status = rchan_take(areas, &area)) == RCHAN_OK) {
        sum += area;
        intervals++;
    }
    check(status == RCHAN_CLOSED ? RCHAN_OK : status);
    printf("the integral is %.4f, from %d intervals\n", sum, intervals);
    expect(fabs(sum - 2.0 / 3) < tolerance);
}
