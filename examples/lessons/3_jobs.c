/* Lesson 3: the workers share one channel of jobs and one channel of results. */
#include "../example.h"

enum { MASTER = 1, WORKERS = 2, JOBS = 4 };

static rchan_status do_one_job(rchan_channel *jobs, rchan_channel *results) {
    int n = 0;
    TRY(rchan_take(jobs, &n));
    return rchan_put(results, n * n);
}

/* Runs on each worker, until `jobs` is closed and empty. */
static rchan_status work(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    rchan_status status = rchan_unpack(args, &jobs, &results);
    while (status == RCHAN_OK)
        status = do_one_job(jobs, results);
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}

int main(int argc, char **argv) {
    check(rchan_register("work", work, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(WORKERS, NULL));

    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    check(rchan_channel_new(&jobs, MASTER, 1, "int"));
    check(rchan_channel_new(&results, MASTER, JOBS, "int"));
    check(rchan_set_label(jobs, "jobs"));
    check(rchan_set_label(results, "results"));
    for (int worker = 2; worker < 2 + WORKERS; worker++)
        check(rchan_remote_do(worker, "work", jobs, results));

    for (int n = 1; n <= JOBS; n++)
        check(rchan_put(jobs, n));
    check(rchan_close(jobs, NULL));

    int sum = 0;
    for (int i = 0; i < JOBS; i++) {
        int square = 0;
        check(rchan_take(results, &square));
        sum += square;
    }
    printf("the %d squares add up to %d\n", JOBS, sum);
}
