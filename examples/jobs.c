/* The jobs-and-results program of Julia's manual: four workers take twelve jobs from one channel,
 * and put their results in another. */
#include "example.h"

enum { WORKERS = 4, CAPACITY = 32, JOBS = 12 };

static rchan_status do_one_job(rchan_channel *jobs, rchan_channel *results) {
    int job = 0;
    TRY(rchan_take(jobs, &job));
    double seconds = drand48(); /* A sleep of this length stands for the real work. */
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
    return rchan_put(results, job, seconds, rchan_myid());
}

static rchan_status do_work(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    rchan_status status = rchan_unpack(args, &jobs, &results);
    srand48(rchan_myid());
    while (status == RCHAN_OK)
        status = do_one_job(jobs, results);
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}

int main(int argc, char **argv) {
    check(rchan_register("do_work", do_work, NULL));
    check(rchan_init(argc, argv));
    if (rchan_procs(NULL, 0) == 1) /* Under `rchan run`, the workers have already started. */
        check(rchan_addprocs(WORKERS, NULL));

    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    check(rchan_channel_new(&jobs, rchan_myid(), CAPACITY, "int"));
    check(rchan_channel_new(&results, rchan_myid(), CAPACITY, "int,float,int"));

    for (int job = 1; job <= JOBS; job++)
        check(rchan_put(jobs, job));
    check(rchan_close(jobs, NULL));

    int workers[JOBS];
    size_t count = rchan_workers(workers, JOBS);
    for (size_t i = 0; i < count && i < JOBS; i++)
        check(rchan_remote_do(workers[i], "do_work", jobs, results));

    for (int i = 0; i < JOBS; i++) {
        int job = 0;
        int where = 0;
        double seconds = 0;
        check(rchan_take(results, &job, &seconds, &where));
        printf("%d finished in %.2f seconds on worker %d\n", job, seconds, where);
    }
}
