/* A guest: a program that connects to a running cluster by itself. It squares the numbers in the
 * channel named "jobs", and can share that work with guests written in the shell or in Python:
 *
 *   rchan serve -- sh -c 'seq 9 | rchan put jobs --json --close; queue_worker & rchan take done' */
#include "example.h"

static rchan_status square_one(rchan_channel *jobs, rchan_channel *done) {
    RCHAN_AUTO rchan_lease *lease = NULL;
    int64_t n = 0;
    TRY(rchan_lease_take(jobs, RCHAN_FOREVER, &lease));
    TRY(rchan_unpack(rchan_lease_value(lease), &n));
    return rchan_lease_reply(lease, done, n, n * n, "C");
}

int main(void) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *done = NULL;
    check(rchan_connect(NULL));
    check(rchan_channel_named(&jobs, "jobs"));
    check(rchan_channel_named(&done, "done"));
    check(rchan_close_after(done, jobs)); /* `done` closes when the last job is finished. */
    rchan_status status = RCHAN_OK;
    while (!status)
        status = square_one(jobs, done);
    check(status == RCHAN_CLOSED ? RCHAN_OK : status);
}
