/* Workers whose heartbeats are held up, though they are not stopped. */
#include "runtime/base/child_state.h"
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
    pthread_mutex_lock(&driver.link_mutex);
    for (double end = now_ms() + (computes ? 2500 : PATIENCE_MS); now_ms() < end;)
        if (!computes)
            sleep(PATIENCE_MS / 1000);
    pthread_mutex_unlock(&driver.link_mutex);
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

REMOTE(hold_the_link_until_reported) {
    sem_init(&was_reported, 0, 0);
    signal(SIGUSR1, on_signal);
    struct timespec end = {time(NULL) + PATIENCE_MS / 1000};
    pthread_mutex_lock(&driver.link_mutex);
    int timed_out = TEMP_FAILURE_RETRY(sem_timedwait(&was_reported, &end));
    pthread_mutex_unlock(&driver.link_mutex);
    return timed_out ? rchan_fail("the silence was never reported") : RCHAN_OK;
}

static void signal_after_report(const struct message *report) {
    cluster_callbacks.on_failure_report(report);
    kill(worker_pid, SIGUSR1);
}

TEST(one_that_is_idle_when_reported_and_is_then_heard_is_spared) {
    start_impatient(1);
    worker_pid = pid_of(2);
    pthread_mutex_lock(&driver.link_mutex);
    driver.callbacks.on_failure_report = signal_after_report;
    pthread_mutex_unlock(&driver.link_mutex);
    OK(rchan_remotecall_fetch(NULL, 2, "hold_the_link_until_reported"));
}

/* Reports wait behind the master's other output, so several can be out of date together. */
TEST(reports_from_before_its_last_heartbeat_are_ignored) {
    const struct message report = {MESSAGE_FAILURE_REPORT, .code = FAILURE_SILENCE, .failed = {2},
                                   .text = "was silent"};
    start_impatient(1);
    pid_t pid = pid_of(2);
    for (double end = now_ms() + PATIENCE_MS; child_is_computing(pid); usleep(1000))
        ck_assert_msg(now_ms() < end, "the worker never became idle");
    for (int i = 0; i < 3; i++)
        cluster_callbacks.on_failure_report(&report);
    OK(rchan_remotecall_fetch(NULL, 2, "myid"));
}
