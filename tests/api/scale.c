/* Many references, and many workers. */
#include "tests/support/cluster.h"

#include <sched.h>

#ifdef RCHAN_SANITIZED /* a sanitizer's memory would be counted, and it finds leaks by itself */
enum { REFERENCES = 20000, WORKERS = 16, MOST_GROWTH = 1 << 30 };
#else
enum { REFERENCES = 1000000, WORKERS = 64, MOST_GROWTH = 4 << 20 };
#endif

REMOTE(resident) { return rchan_pack(result, memory_of_self().resident); }

/* Makes futures that one worker owns, and passes each to the other worker. The master and that
 * other worker then drop it. */
static void churn(int references) {
    for (int i = 0; i < references; i++) {
        RCHAN_AUTO rchan_future *future = NULL;
        OK(rchan_remotecall(&future, 2 + i % 2, "myid"));
        OK(rchan_remote_do(3 - i % 2, "myid", future));
        if (i % 500 == 499)
            OK(rchan_everywhere("myid"));
    }
    ck_assert_uint_eq(owned_by(1) + owned_by(2) + owned_by(3), 0);
}

TEST(memory_and_descriptors_stay_flat_over_a_million_references) {
    int descriptors[3];
    int64_t resident[3];
    start(2);
    churn(REFERENCES / 20);
    for (int id = 1; id <= 3; id++) {
        descriptors[id - 1] = entries_in(id, "/proc/self/fd");
        OK(rchan_remotecall_fetch(&resident[id - 1], id, "resident"));
    }
    churn(REFERENCES);
    for (int id = 1; id <= 3; id++) {
        int64_t now = 0;
        OK(rchan_remotecall_fetch(&now, id, "resident"));
        ck_assert_int_le(now - resident[id - 1], MOST_GROWTH);
        ck_assert_int_eq(entries_in(id, "/proc/self/fd"), descriptors[id - 1]);
    }
}

REMOTE(square_jobs) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    rchan_status status = rchan_unpack(args, &jobs, &results);
    for (int n = 0; !status;) {
        RCHAN_AUTO rchan_lease *lease = NULL;
        if (!(status = rchan_lease_take(jobs, RCHAN_FOREVER, &lease)) &&
            !(status = rchan_unpack(rchan_lease_value(lease), &n)))
            status = rchan_lease_reply(lease, results, n, n * n, rchan_myid());
    }
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}

static void keep_two_cores(void) {
    cpu_set_t cores;
    ck_assert(!sched_getaffinity(0, sizeof cores, &cores));
    for (int core = 0; CPU_COUNT(&cores) > 2; core++)
        CPU_CLR(core, &cores);
    ck_assert(!sched_setaffinity(0, sizeof cores, &cores));
}

/* Takers are served in turn, so each gets a job if all are waiting at the start. */
TEST_EACH(sixty_four_workers_run_a_farm_on_two_cores, owner, 2, _i + 1) {
    enum { JOBS = 5000 };
    bool done[JOBS] = {false};
    bool worked[2 + WORKERS] = {false};
    keep_two_cores();
    start(WORKERS);
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, RCHAN_UNBOUNDED);
    RCHAN_AUTO rchan_channel *results = channel_on(owner, 16);
    for (int id = 2; id < 2 + WORKERS; id++)
        OK(rchan_remote_do(id, "square_jobs", jobs, results));
    for (int id = 2; id < 2 + WORKERS; id++)
        await_blocked(id, jobs);
    for (int n = 0; n < JOBS; n++)
        OK(rchan_put(jobs, n));
    OK(rchan_close(jobs, NULL));
    for (int i = 0, n = 0, square = 0, id = 0; i < JOBS; i++) {
        OK(rchan_take_within(results, PATIENCE_MS, &n, &square, &id));
        ck_assert(!done[n] && square == n * n);
        done[n] = worked[id] = true;
    }
    OK(rchan_join(jobs, PATIENCE_MS));
    ck_assert(!is_ready(results) && !memchr(worked + 2, false, WORKERS));
    ck_assert_uint_eq(rchan_workers(NULL, 0), WORKERS);
}
