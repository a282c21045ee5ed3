/* Pipelined puts: what becomes of their items when the putter's process ends. */
#include "tests/support/pipelined.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

REMOTE(produce_and_exit) {
    TRY(remote_produce(args, result, context));
    exit(0);
}

OWNER_TEST(a_worker_flushes_before_it_exits) {
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, RCHAN_UNBOUNDED);
    capture_stderr();
    EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 3, "produce_and_exit", channel, 1000), "");
    take_range(channel, 0, 1000);
}

TEST(a_worker_that_is_removed_says_what_it_could_not_store) {
    int errors = capture_stderr();
    start(1);
    RCHAN_AUTO rchan_channel *channel = full_on(1);
    rchan_release(start_producer(2, channel, 10));
    OK(rchan_rmprocs((int[]){2}, 1, PATIENCE_MS));
    await_printed(errors, "process 2 left without storing all that it put");
}

TEST(a_shutdown_flushes_and_gives_the_failure) {
    start(1);
    RCHAN_AUTO rchan_channel *channel = ints_on(2, 10);
    OK(put_wrong_third(channel));
    EXPECT(RCHAN_TYPE, rchan_shutdown(), "2 pipelined items were stored");
    EXPECT(RCHAN_INVALID, rchan_put(channel, 0), "shut down");
    OK(rchan_shutdown());
}

TEST(what_a_shutdown_has_reported_is_not_printed_as_well) {
    int errors = capture_stderr();
    start(1);
    rchan_channel *channel = full_on(2);
    OK(put_range(channel, 0, 5));
    rchan_release(channel);
    EXPECT(RCHAN_TIMEOUT, rchan_shutdown(), "last 5 pipelined items");
    ck_assert_str_eq(text_of(errors), "");
}

static int exit_status_of(pid_t child) {
    int ending = 0;
    ck_assert(waitpid(child, &ending, 0) == child && WIFEXITED(ending));
    return WEXITSTATUS(ending);
}

/* A child that exits must not remove the test's folder, which an exit handler would. */
static void end_child(int status, void *unused) {
    (void)unused;
    _exit(status);
}

static pid_t fork_child(void) {
    pid_t child = fork();
    if (!child) {
        signal(SIGALRM, SIG_DFL);
        alarm(PATIENCE_MS / 1000);
        on_exit(end_child, NULL);
    }
    return child;
}

enum { EXITS, EXITS_WITH_A_FAILURE, SHUTS_DOWN, EXIT_WAYS, OWN_STATUS = 7, BROKEN = 99 };

TEST_EACH(the_master_gives_up_on_a_full_channel_and_does_not_report_success, way, EXIT_WAYS, _i) {
    int errors = capture_stderr();
    pid_t master = fork_child();
    if (!master) {
        static rchan_channel *channel;
        if (rchan_init(0, NULL) || rchan_channel_new(&channel, 1, 1, NULL) ||
            put_range(channel, 0, 5) || (way == SHUTS_DOWN && rchan_shutdown() != RCHAN_TIMEOUT))
            _exit(BROKEN);
        exit(way == EXITS_WITH_A_FAILURE ? OWN_STATUS : 0);
    }
    ck_assert_int_eq(exit_status_of(master), ((int[]){1, OWN_STATUS, 0})[way]);
    if (way == SHUTS_DOWN)
        ck_assert_str_eq(text_of(errors), "");
    else
        await_printed(errors, "process 1 left without storing all that it put: the wait timed out");
}

/* Starts rchan, and a guest that pipelines 100 items to a full channel and then exits. Returns once
 * the guest has made its last put. */
static pid_t start_with_guest(rchan_channel **channel, int exit_status) {
    char file[64];
    int ready[2];
    int has_put[2];
    snprintf(file, sizeof file, "%s/cluster.json", scratch_folder());
    ck_assert(!pipe2(ready, O_CLOEXEC) && !pipe2(has_put, O_CLOEXEC));
    pid_t guest = fork_child();
    if (!guest) {
        if (read(ready[0], &(char){0}, 1) != 1 || rchan_connect(file) ||
            rchan_lookup(channel, "ints") || put_range(*channel, 0, 100) ||
            write(has_put[1], "", 1) != 1)
            _exit(BROKEN);
        rchan_release(*channel);
        exit(exit_status);
    }
    setenv("RCHAN_CLUSTER", file, true);
    start(0);
    *channel = full_on(1);
    OK(rchan_publish("ints", *channel));
    ck_assert(write(ready[1], "", 1) == 1);
    ck_assert(TEMP_FAILURE_RETRY(poll(&(struct pollfd){has_put[0], POLLIN}, 1, PATIENCE_MS)) == 1);
    return guest;
}

TEST(a_guest_waits_for_room_before_it_leaves) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    pid_t guest = start_with_guest(&channel, 0);
    take_range(channel, FILLER, 100);
    ck_assert_int_eq(exit_status_of(guest), 0);
}

TEST(a_guest_whose_items_are_refused_exits_with_a_failure) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int errors = capture_stderr();
    pid_t guest = start_with_guest(&channel, 0);
    take_range(channel, FILLER, 2);
    OK(rchan_close(channel, NULL));
    ck_assert_int_eq(exit_status_of(guest), 1);
    await_printed(errors, "process 1000001 left without storing all that it put");
}

TEST(a_guest_that_fails_does_not_wait_for_ever) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int errors = capture_stderr();
    ck_assert_int_eq(exit_status_of(start_with_guest(&channel, OWN_STATUS)), OWN_STATUS);
    await_printed(errors, "last 100 pipelined items");
}

OWNER_TEST(a_forked_child_neither_sends_nor_waits_for_its_parents_items) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    OK(put_range(channel, 0, 100));
    pid_t child = fork_child();
    if (!child) {
        bool is_refused = rchan_put_pipelined(channel, 0) == RCHAN_INVALID &&
                          rchan_flush(channel, RCHAN_FOREVER) == RCHAN_INVALID &&
                          rchan_close(channel, NULL) == RCHAN_INVALID;
        rchan_release(channel);
        _exit(is_refused ? 0 : BROKEN);
    }
    ck_assert_int_eq(exit_status_of(child), 0);
    take_range(channel, FILLER, 100);
    OK(rchan_flush(channel, PATIENCE_MS));
    ck_assert(!is_ready(channel));
}
