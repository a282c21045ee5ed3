/* Workers whose heartbeats are held up, though they are not stopped. */
#include "runtime/cluster/cluster.h"
#include "runtime/driver/state.h"
#include "tests/support/cluster.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

REMOTE(hold_the_link) {
    bool computes = false;
    TRY(rchan_unpack(args, &computes));
    mutex_lock(&driver.link_mutex);
    for (double end = now_ms() + (computes ? 2500 : PATIENCE_MS); now_ms() < end;)
        if (!computes)
            sleep(PATIENCE_MS / 1000);
    mutex_unlock(&driver.link_mutex);
    return RCHAN_OK;
}

TEST(one_that_is_computing_is_spared_and_one_that_is_stuck_is_not) {
    start_impatient(1);
    OK(rchan_remotecall_fetch(NULL, 2, "hold_the_link", true));
    EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 2, "hold_the_link", false), "was silent");
}

static sem_t was_reported;
static pid_t worker_pid;

static void on_signal(int signal_number) {
    (void)signal_number;
    sem_post(&was_reported);
}

REMOTE(catch_the_signal) {
    sem_init(&was_reported, 0, 0);
    signal(SIGUSR1, on_signal);
    return RCHAN_OK;
}

REMOTE(hold_the_link_until_reported) {
    struct timespec end = {time(NULL) + PATIENCE_MS / 1000};
    mutex_lock(&driver.link_mutex);
    int timed_out = TEMP_FAILURE_RETRY(sem_timedwait(&was_reported, &end));
    mutex_unlock(&driver.link_mutex);
    return timed_out ? rchan_fail("the silence was never reported") : RCHAN_OK;
}

static void signal_after_report(const struct message *report) {
    cluster_callbacks.on_failure_report(report);
    kill(worker_pid, SIGUSR1);
}

TEST(one_that_is_idle_when_reported_and_is_then_heard_is_spared) {
    start_impatient(1);
    worker_pid = pid_of(2);
    OK(rchan_remotecall_fetch(NULL, 2, "catch_the_signal"));
    mutex_lock(&driver.link_mutex);
    driver.callbacks.on_failure_report = signal_after_report;
    mutex_unlock(&driver.link_mutex);
    OK(rchan_remotecall_fetch(NULL, 2, "hold_the_link_until_reported"));
}

/* A report can wait behind the master's other output. The worker is stopped here, because a report
 * that was up to date would then have it killed at once. */
TEST(a_report_from_before_its_last_heartbeat_is_ignored) {
    start(1);
    pid_t pid = pid_of(2);
    stop_worker(2);
    cluster_callbacks.on_failure_report(&(struct message){
        MESSAGE_FAILURE_REPORT, .code = FAILURE_SILENCE, .failed = {2}, .text = "was silent"});
    kill(pid, SIGCONT);
    OK(rchan_remotecall_fetch(NULL, 2, "myid"));
}

static int (*link_tick)(struct link *link, int64_t now_ms, int *unreachable);
static atomic_bool is_sending;

/* Only the service thread calls a link's `tick`, and it holds the link's lock when it does. */
static int tick_after_sending(struct link *link, int64_t time_ms, int *unreachable) {
    mutex_unlock(&driver.link_mutex);
    while (is_sending)
        usleep(100000);
    mutex_lock(&driver.link_mutex);
    return link_tick(link, time_ms, unreachable);
}

/* It sleeps between its messages, so that it is not spared for computing. */
REMOTE(send_with_the_service_thread_held) {
    rchan_status status = RCHAN_OK;
    TRY(rchan_remotecall_fetch(NULL, 3, "myid"));
    is_sending = true;
    mutex_lock(&driver.link_mutex);
    link_tick = driver.links.local->tick;
    driver.links.local->tick = tick_after_sending;
    mutex_unlock(&driver.link_mutex);
    for (double end = now_ms() + 2500; !status && now_ms() < end; usleep(30000))
        status = rchan_remote_do(3, "myid");
    is_sending = false;
    return status;
}

TEST(one_that_is_sending_needs_no_service_thread_for_its_heartbeats) {
    start_impatient(2);
    OK(rchan_remotecall_fetch(NULL, 2, "send_with_the_service_thread_held"));
}
