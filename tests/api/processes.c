/* Workers coming and going. tests/cli/test_programs.py watches a cluster from outside. */
#include "tests/support/cluster.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static void expect_workers(const int *wanted, size_t count) {
    int ids[8];
    ck_assert_uint_eq(rchan_workers(ids, 8), count);
    ck_assert(!memcmp(ids, wanted, count * sizeof *ids));
}

REMOTE(worker_count) { return rchan_pack(result, rchan_workers(NULL, 0)); }
REMOTE(add_worker) { return rchan_addprocs(1, NULL); }
REMOTE(remove_worker) { return rchan_rmprocs((int[]){3}, 1, 0); }
REMOTE(exit_with_3) { _exit(3); }

TEST(with_no_workers_everything_runs_on_1) {
    int id = 0;
    start(0);
    expect_workers((int[]){1}, 1);
    OK(rchan_remotecall_fetch(&id, 1, "myid"));
    ck_assert_int_eq(id, 1);
    EXPECT(RCHAN_INVALID, rchan_init(0, NULL), "only once");
}

TEST(ids_are_never_reused_but_ranks_are) {
    rchan_process_info worker;
    int count = 0;
    start(2);
    OK(rchan_rmprocs((int[]){2}, 1, PATIENCE_MS));
    OK(rchan_addprocs(2, NULL));
    expect_workers((int[]){3, 4, 5}, 3);
    OK(rchan_remotecall_fetch(&count, 3, "worker_count"));
    ck_assert_int_eq(count, 3);
    OK(rchan_process_describe(4, &worker));
    ck_assert_int_eq(worker.rank, 0);
    EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 2, "myid"), "was removed");
    EXPECT(RCHAN_NOT_FOUND, rchan_rmprocs((int[]){3, 9}, 2, 0), "no worker 9");
    EXPECT(RCHAN_INVALID, rchan_rmprocs((int[]){1}, 1, 0), "master");
    expect_workers((int[]){3, 4, 5}, 3);
}

TEST(a_worker_may_not_add_or_remove_workers) {
    start(2);
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 2, "add_worker"), "only the master may add");
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 2, "remove_worker"),
           "only the master may remove");
    expect_workers((int[]){2, 3}, 2);
}

OWNER_TEST(removal_fails_calls_but_what_was_put_arrives) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, RCHAN_UNBOUNDED);
    RCHAN_AUTO rchan_future *busy = NULL;
    OK(rchan_remote_do(3, "put", channel, 7));
    OK(rchan_remotecall(&busy, 3, "spin"));
    OK(rchan_rmprocs((int[]){3}, 1, PATIENCE_MS));
    EXPECT(RCHAN_DIED, rchan_wait(busy, 0), "was removed");
    ck_assert_int_eq(take_int(channel), 7);
}

TEST(a_worker_that_does_not_leave_is_killed) {
    rchan_process_info worker;
    start(1);
    OK(rchan_process_describe(2, &worker));
    ck_assert_int_eq(kill(worker.pid, SIGSTOP), 0);
    EXPECT(RCHAN_TIMEOUT, rchan_rmprocs((int[]){2}, 1, 50), "was killed");
    ck_assert_int_eq(kill(worker.pid, 0), -1);
}

static void expect_notice(rchan_channel *notices, const char *event, int id, const char *words) {
    RCHAN_AUTO const char *its_event = NULL;
    RCHAN_AUTO const char *sentence = NULL;
    int its_id = 0;
    OK(rchan_take_within(notices, PATIENCE_MS, &its_event, &its_id, &sentence));
    ck_assert_str_eq(its_event, event);
    ck_assert(its_id == id && strstr(sentence, words));
}

TEST(notices_tell_of_joins_leaves_and_deaths) {
    RCHAN_AUTO rchan_channel *notices = NULL;
    start(1);
    OK(rchan_notices(&notices));
    OK(rchan_addprocs(1, NULL));
    OK(rchan_rmprocs((int[]){2}, 1, PATIENCE_MS));
    EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 3, "exit_with_3"), "exited with status 3");
    expect_notice(notices, "joined", 3, "joined");
    expect_notice(notices, "left", 2, "removed");
    expect_notice(notices, "died", 3, "status 3");
    expect_workers((int[]){1}, 1);
}

static void pass_on(rchan_event event, int id, const char *sentence, void *log) {
    static const char *const names[] = {"joined", "left", "died"};
    OK(rchan_put(log, names[event], id, sentence));
}

TEST(a_watch_sees_a_dead_worker_replaced) {
    rchan_watch *watch = NULL;
    rchan_process_info successor;
    start(1);
    RCHAN_AUTO rchan_channel *log = channel_on(1, RCHAN_UNBOUNDED);
    OK(rchan_addprocs(1, &(rchan_launch){.replace_dead = true}));
    OK(rchan_watch_new(&watch, pass_on, log));
    EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 3, "exit_with_3"), "status 3");
    expect_notice(log, "died", 3, "status 3");
    expect_notice(log, "joined", 4, "joined");
    OK(rchan_process_describe(4, &successor));
    ck_assert_int_eq(successor.rank, 1);

    ck_assert_int_eq(kill(successor.pid, SIGTERM), 0); /* a successor must not block signals */
    expect_notice(log, "died", 4, "signal 15");
    expect_notice(log, "joined", 5, "joined");
    OK(rchan_rmprocs((int[]){5}, 1, PATIENCE_MS));
    expect_notice(log, "left", 5, "removed");
    rchan_release(watch);
    kill_worker(2);
    ck_assert(!is_ready(log));
    expect_workers((int[]){1}, 1);
}

TEST(a_replacement_that_cannot_start_is_given_up) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    start(0);
    OK(rchan_addprocs(1, &(rchan_launch){.replace_dead = true}));
    OK(rchan_pool_new(&pool, NULL));
    setenv("TEST_WORKERS_FAIL", "1", 1);
    EXPECT(RCHAN_DIED, rchan_pool_remotecall_fetch(NULL, pool, "exit_with_3"), "status 3");
    EXPECT(RCHAN_DIED, rchan_pool_take(pool, PATIENCE_MS, &(int){0}), "status 7");
}

TEST(workers_that_fail_to_start_are_an_error) {
    start(1);
    setenv("TEST_WORKERS_FAIL", "1", 1);
    EXPECT(RCHAN_DIED, rchan_addprocs(2, NULL), "exited with status 7 while it was starting");
    EXPECT(RCHAN_LIMIT, rchan_addprocs(1000, NULL), "limit of 1000");
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128}), 0);
    EXPECT(RCHAN_LIMIT, rchan_addprocs(100, NULL), "ulimit -n");
    expect_workers((int[]){2}, 1);
}

static void add_one(int index, void *context) {
    (void)index, (void)context;
    OK(rchan_addprocs(1, NULL));
}

TEST(workers_outlive_the_thread_that_added_them) {
    start(0);
    in_threads(3, add_one, NULL);
    for (int id = 2, answer = 0; id <= 4; id++) {
        OK(rchan_remotecall_fetch(&answer, id, "myid"));
        ck_assert_int_eq(answer, id);
    }
}

OWNER_TEST(handles_can_be_released_after_shutdown) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    RCHAN_AUTO rchan_lease *lease = NULL;
    OK(rchan_put(channel, channel));
    OK(rchan_lease_take(channel, 0, &lease));
    RCHAN_AUTO rchan_future *waiting = blocked_take(3, channel);
    OK(rchan_shutdown());
    OK(rchan_shutdown());
    EXPECT(RCHAN_INVALID, rchan_put(channel, 1), "shut down");
    EXPECT(RCHAN_INVALID, rchan_wait(waiting, 0), "shut down");
    EXPECT(RCHAN_INVALID, rchan_addprocs(1, NULL), "shut down");
}
