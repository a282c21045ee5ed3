/* What is taken for a death, and what is not. The failure timeout is one second. */
#include "tests/support/cluster.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LONG_SILENCE_MS = 2500 };

static void expect_no_news(rchan_channel *notices, int timeout_ms) {
    EXPECT(RCHAN_TIMEOUT, rchan_wait(notices, timeout_ms), "");
}

TEST_EACH(a_stopped_worker_is_declared_dead_and_has_no_more_effect, owner, 2, _i + 1) {
    start_impatient(3);
    RCHAN_AUTO rchan_channel *full = channel_on(owner, 0);
    RCHAN_AUTO rchan_future *put = blocked_put(3, full, 7);
    pid_t pid = pid_of(3);
    double stopped = now_ms();
    ck_assert(!kill(pid, SIGSTOP));
    EXPECT(RCHAN_DIED, rchan_wait(put, PATIENCE_MS), "silent for 1 s (RCHAN_FAILURE_TIMEOUT)");
    ck_assert_double_ge(now_ms() - stopped, 500);
    ck_assert_int_eq(kill(pid, SIGCONT), -1);
    expect_holders(full, "1");
    ck_assert(!is_ready(full) && rchan_workers(NULL, 0) == 2);
}

TEST(a_stopped_owner_ends_the_timeouts_that_wait_for_it) {
    start_impatient(1);
    RCHAN_AUTO rchan_channel *channel = channel_on(2, 1);
    stop_worker(2);
    EXPECT(RCHAN_DIED, rchan_take_within(channel, 1), "was silent");
}

TEST(busy_workers_and_a_busy_master_are_not_dead) {
    RCHAN_AUTO rchan_channel *notices = NULL;
    start_impatient(3);
    OK(rchan_notices(&notices));
    RCHAN_AUTO rchan_channel *channel = channel_on(2, 1);
    for (int id = 2; id <= 4; id++)
        OK(rchan_remote_do(id, "spin"));
    for (double end = now_ms() + LONG_SILENCE_MS; now_ms() < end;)
        continue;
    OK(rchan_put(channel, 5));
    ck_assert_int_eq(take_int(channel), 5);
    expect_no_news(notices, 0);
}

/* An array of 1 MiB or more is lent within a host, so none of its bytes would cross the link. */
enum { UNLENT_BYTES = (1 << 20) - 1, MOST_ARRAYS = 2048 };

/* Puts one list, which has the same array many times. The receiver gets a copy of each. */
REMOTE(pour) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    RCHAN_AUTO rchan_array *array = NULL;
    RCHAN_AUTO rchan_value *list = NULL;
    rchan_item items[MOST_ARRAYS];
    int count = 0;
    TRY(rchan_unpack(args, &channel, &count));
    TRY(rchan_array_new(&array, "uint8", 1, &(int64_t){UNLENT_BYTES}));
    for (int i = 0; i < count; i++)
        items[i] = RCHAN_ITEM(array);
    TRY(rchan_list_new(&list, items, count));
    return rchan_put(channel, list);
}

TEST(large_transfers_at_full_speed_are_not_a_death) {
    start_impatient(1);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, 1);
    for (double end = now_ms() + LONG_SILENCE_MS; now_ms() < end;) {
        RCHAN_AUTO rchan_value *list = NULL;
        OK(rchan_remotecall_fetch(NULL, 2, "pour", channel, 256));
        OK(rchan_take(channel, &list));
    }
}

static double cpu_ms_of(pid_t pid) {
    clockid_t clock = 0;
    struct timespec time = {0};
    ck_assert_msg(!clock_getcpuclockid(pid, &clock) && !clock_gettime(clock, &time),
                  "the worker has been killed");
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* Acts as a slow network: stops the worker for 100 ms after each millisecond that it computes.
 * Returns true if the channel is still empty after twice the failure timeout. */
static bool slow_down(pid_t pid, rchan_channel *channel) {
    for (double end = now_ms() + 2000; now_ms() < end && !is_ready(channel);) {
        for (double enough = cpu_ms_of(pid) + 1; cpu_ms_of(pid) < enough && !is_ready(channel);)
            usleep(200);
        kill(pid, SIGSTOP);
        usleep(100000);
        kill(pid, SIGCONT);
    }
    return !is_ready(channel);
}

/* One message takes longer than the failure timeout, so its chunks must count as heartbeats. */
TEST(large_transfers_are_not_a_death) {
    RCHAN_AUTO rchan_channel *notices = NULL;
    start_impatient(1);
    OK(rchan_notices(&notices));
    RCHAN_AUTO rchan_channel *channel = channel_on(1, 1);
    bool was_long = false;
    for (int count = 128; !was_long; count *= 2) {
        RCHAN_AUTO rchan_value *list = NULL;
        ck_assert_msg(count <= MOST_ARRAYS, "no transfer outlasted the failure timeout");
        OK(rchan_remote_do(2, "pour", channel, count));
        was_long = slow_down(pid_of(2), channel);
        OK(rchan_take_within(channel, PATIENCE_MS, &list));
    }
    expect_no_news(notices, 0);
}

REMOTE(ignore) { return RCHAN_OK; }

REMOTE(pester) {
    for (double end = now_ms() + LONG_SILENCE_MS; now_ms() < end;)
        TRY(rchan_remote_do(2, "ignore"));
    return RCHAN_OK;
}

TEST(a_worker_that_is_flooded_by_many_is_not_dead) {
    start_impatient(6);
    OK(rchan_everywhere("pester"));
}

/* The master wakes first, and finds that all that time has passed with no heartbeat. */
TEST(a_job_that_is_stopped_and_continued_loses_nobody) {
    RCHAN_AUTO rchan_channel *notices = NULL;
    start_impatient(2);
    OK(rchan_notices(&notices));
    pid_t job[] = {getpid(), pid_of(2), pid_of(3)};
    pid_t shell = fork();
    if (!shell) {
        for (int i = 0; i < 3; i++)
            kill(job[i], SIGSTOP);
        for (int i = 0; i < 3; i++) {
            usleep(1000 * (i ? 50 : LONG_SILENCE_MS));
            kill(job[i], SIGCONT);
        }
        _exit(0);
    }
    ck_assert_int_eq(waitpid(shell, NULL, 0), shell);
    expect_no_news(notices, 1200);
}

TEST(with_a_timeout_of_0_a_stopped_worker_is_waited_for) {
    RCHAN_AUTO rchan_channel *notices = NULL;
    setenv("RCHAN_FAILURE_TIMEOUT", "0", 1);
    start(1);
    OK(rchan_notices(&notices));
    ck_assert(!kill(pid_of(2), SIGSTOP));
    expect_no_news(notices, 1200);
    ck_assert(!kill(pid_of(2), SIGCONT));
    OK(rchan_remotecall_fetch(NULL, 2, "myid"));
}

static void linger(void) { usleep(1000 * LONG_SILENCE_MS); }

__attribute__((constructor)) static void start_badly(void) {
    const char *how = getenv("TEST_START");
    if (how && !strcmp(how, "stopped"))
        raise(SIGSTOP);
    if (how && !strcmp(how, "slow")) {
        linger();
        atexit(linger);
    }
}

TEST(a_worker_may_start_and_leave_slowly_but_not_stop_there) {
    start_impatient(0);
    setenv("TEST_START", "stopped", 1);
    EXPECT(RCHAN_DIED, rchan_addprocs(1, NULL), "was silent");
    setenv("TEST_START", "slow", 1);
    OK(rchan_addprocs(1, NULL));
    double asked = now_ms();
    OK(rchan_rmprocs((int[]){3}, 1, PATIENCE_MS));
    ck_assert_double_ge(now_ms() - asked, LONG_SILENCE_MS);
}

TEST(a_bad_timeout_is_named) {
    static const char *const bad[] = {"-1",   "ten",        "10s", "1,5", ".",
                                      "0.01", "9999999999", "-0",  "1e1"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        setenv("RCHAN_FAILURE_TIMEOUT", bad[i], 1);
        EXPECT(RCHAN_INVALID, rchan_init(0, NULL), "RCHAN_FAILURE_TIMEOUT wants seconds");
    }
    setenv("RCHAN_FAILURE_TIMEOUT", ".5", 1);
    start(1);
    ck_assert(!kill(pid_of(2), SIGSTOP));
    EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 2, "spin"), "silent for 0.5 s");
}
