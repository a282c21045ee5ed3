/* Lesson 6: a worker dies in the middle of a job, and the job is not lost. */
#include "../example.h"

#include <signal.h>

enum { MASTER = 1, VICTIM = 2, SURVIVOR = 3, JOBS = 3, FATAL_JOB = 2, TIMEOUT_MS = 10000 };

static rchan_status do_one_job(rchan_channel *jobs, rchan_channel *results) {
    int job = 0;
    RCHAN_AUTO rchan_lease *lease = NULL;
    TRY(rchan_lease_take(jobs, RCHAN_FOREVER, &lease));
    TRY(rchan_unpack(rchan_lease_value(lease), &job));
    if (job == FATAL_JOB && rchan_myid() == VICTIM)
        raise(SIGKILL);
    return rchan_lease_reply(lease, results, job, rchan_myid(), rchan_lease_attempt(lease));
}

static rchan_status work(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    rchan_status status = rchan_unpack(args, &jobs, &results);
    while (status == RCHAN_OK)
        status = do_one_job(jobs, results);
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}

static rchan_status ignore(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)result, (void)context;
    return RCHAN_OK;
}

int main(int argc, char **argv) {
    check(rchan_register("work", work, NULL));
    check(rchan_register("ignore", ignore, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(2, NULL));

    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    check(rchan_channel_new(&jobs, MASTER, JOBS, "int"));
    check(rchan_channel_new(&results, MASTER, JOBS, "int,int,int"));
    check(rchan_set_label(jobs, "jobs"));
    check(rchan_set_label(results, "results"));
    for (int job = 1; job <= JOBS; job++)
        check(rchan_put(jobs, job));
    check(rchan_close(jobs, NULL));

    /* A reference makes the survivor send an ADD, which the barrier will have to confirm. */
    check(rchan_remotecall_fetch(NULL, SURVIVOR, "ignore", jobs));

    /* The workers run one after the other, so that the victim is sure to get the fatal job. */
    rchan_status status = rchan_remotecall_wait(NULL, VICTIM, "work", jobs, results);
    printf("the call on worker %d gives %s\n", VICTIM, rchan_status_name(status));
    check(rchan_remotecall_wait(NULL, SURVIVOR, "work", jobs, results));

    for (int i = 0; i < JOBS; i++) {
        int job = 0, worker = 0, attempt = 0;
        check(rchan_take(results, &job, &worker, &attempt));
        printf("job %d was done by worker %d, at attempt %d\n", job, worker, attempt);
        fflush(stdout);
    }
    check(rchan_gc_settle(TIMEOUT_MS)); /* This lets the barrier finish, so the trace shows it. */
}
