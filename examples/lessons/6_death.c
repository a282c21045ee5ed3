/* Lesson 6: a worker dies with a job in its hands, and no job is lost. */
#include "../example.h"

#include <signal.h>

enum { VICTIM = 2, SURVIVOR = 3, JOBS = 3, FATAL_JOB = 2, PATIENCE_MS = 10000 };

static rchan_status work(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    TRY(rchan_unpack(args, &jobs, &results));
    for (;;) {
        int job = 0;
        RCHAN_AUTO rchan_lease *lease = NULL;
        rchan_status status = rchan_lease_take(jobs, RCHAN_FOREVER, &lease);
        if (status)
            return status == RCHAN_CLOSED ? RCHAN_OK : status;
        TRY(rchan_unpack(rchan_lease_value(lease), &job));
        if (job == FATAL_JOB && rchan_myid() == VICTIM)
            raise(SIGKILL);
        TRY(rchan_lease_reply(lease, results, job, rchan_myid(), rchan_lease_attempt(lease)));
    }
}

int main(int argc, char **argv) {
    check(rchan_register("work", work, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(2, NULL));

    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    check(rchan_channel_new(&jobs, 1, JOBS, "int"));
    check(rchan_channel_new(&results, 1, JOBS, "int,int,int"));
    check(rchan_set_label(jobs, "jobs"));
    check(rchan_set_label(results, "results"));
    for (int job = 1; job <= JOBS; job++)
        check(rchan_put(jobs, job));
    check(rchan_close(jobs, NULL));

    printf("the call on worker %d gives %s\n", VICTIM,
           rchan_status_name(rchan_remotecall_wait(NULL, VICTIM, "work", jobs, results)));
    check(rchan_remotecall_wait(NULL, SURVIVOR, "work", jobs, results));

    for (int i = 0, job = 0, worker = 0, attempt = 0; i < JOBS; i++) {
        check(rchan_take(results, &job, &worker, &attempt));
        printf("job %d was done by worker %d, in run %d\n", job, worker, attempt);
    }
    check(rchan_gc_settle(PATIENCE_MS));
}
