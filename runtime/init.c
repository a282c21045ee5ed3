/* rchan_init, rchan_connect and rchan_shutdown: the start and the end of each kind of process.
 *
 * - The master calls rchan_init, which starts the driver and any workers that the variables ask
 *   for. rchan_shutdown, which also runs at exit, removes the workers and stops the driver.
 * - A worker is the same program, and also calls rchan_init, but that call never returns. The main
 *   thread starts the driver, sleeps until the master asks the worker to leave, and exits. After
 *   rchan_use_main_thread it runs calls instead, and another thread sleeps and exits.
 * - A guest calls rchan_connect, and leaves at rchan_shutdown or at exit.
 *
 * One mutex keeps these calls apart. It is taken before any other lock. */
#include "common/text.h"
#include "runtime/base/error.h"
#include "runtime/base/identity.h"
#include "runtime/base/thread.h"
#include "runtime/calls/calls.h"
#include "runtime/cluster/child.h"
#include "runtime/cluster/cluster.h"
#include "runtime/cluster/launchers/launchers.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/fork.h"
#include "runtime/driver/member_list.h"
#include "runtime/inspect/inspect.h"

#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

/* How long a worker that is leaving waits for calls that have only just arrived, and then for its
 * last messages to be read. */
enum { LAST_CALLS_MS = 100, LAST_MESSAGES_MS = 2000 };

enum { DEFAULT_FAILURE_MS = 10000 };

static pthread_mutex_t init_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool has_shut_down;

static rchan_status shut_down(bool has_failed);

static void print_lost_puts(rchan_status flushed) {
    if (flushed)
        print_message("rchan: process %d left without storing all that it put: %s", rchan_myid(),
                      rchan_error());
}

static void send_last_messages(void) {
    print_lost_puts(flush_before_leaving(false));
    member_list_sync(LAST_MESSAGES_MS);
}

/* If the handler cannot use rchan, the workers still end, because their pipes from the master
 * close. A program that has lost pipelined items must not report success. glibc lets a handler call
 * exit to change the status, and still runs the handlers that are left. */
static void at_exit(int exit_status, void *unused) {
    (void)unused;
    if (!driver_begin_exit())
        return;
    if (is_worker(rchan_myid())) {
        send_last_messages();
        return;
    }
    rchan_status flushed = shut_down(exit_status);
    print_lost_puts(flushed);
    if (flushed && !exit_status)
        exit(EXIT_FAILURE);
}

/* A worker. */

/* What rchan_use_main_thread was given. */
static struct {
    bool runs_calls;
    void (*on_idle)(void *context);
    void *context;
} main_thread;

void rchan_use_main_thread(void (*on_idle)(void *context), void *context) {
    main_thread.runs_calls = true;
    main_thread.on_idle = on_idle;
    main_thread.context = context;
}

static void exit_if_failed(rchan_status status) {
    if (!status)
        return;
    print_message("rchan: %s", rchan_error());
    _exit(EXIT_FAILURE);
}

static rchan_status start_worker(void) {
    struct worker_config config;
    TRY(spawned_config(&config));
    if (config.has_replay)
        replay_expect();
    config.process.uses_main_thread = main_thread.runs_calls;
    TRY(driver_start(&config.process, &config.master, cluster_callbacks));
    on_exit(at_exit, NULL);
    return RCHAN_OK;
}

static _Noreturn void *exit_when_asked(void *unused) {
    (void)unused;
    exit_if_failed(driver_await_leave());
    threadpool_await_quiet(driver_pool(CALL_POOL), deadline_after(LAST_CALLS_MS));
    send_last_messages();
    /* Exit handlers could free what an unfinished call is using, so then they are skipped. */
    if (!threadpool_await_quiet(driver_pool(CALL_POOL), deadline_after(0))) {
        fflush(NULL);
        _exit(EXIT_SUCCESS);
    }
    driver_stop();
    exit(EXIT_SUCCESS);
}

static _Noreturn void run_as_worker(void) {
    /* Ctrl-C reaches the whole process group, but only the master should act on it. */
    signal_ignore_if_default(SIGINT);
    exit_if_failed(start_worker());
    if (!driver_config()->uses_main_thread)
        exit_when_asked(NULL);
    exit_if_failed(thread_start_or_fail(NULL, exit_when_asked, NULL));
    threadpool_serve(driver_pool(CALL_POOL), main_thread.on_idle, main_thread.context);
}

/* The master, and guests. */

static rchan_status start_master(int argc, char **argv) {
    struct process_config config = {.credentials = {PROTOCOL_VERSION, MASTER},
                                    .node = RCHAN_ANY_NODE,
                                    .threads = 1,
                                    .failure_timeout_ms = DEFAULT_FAILURE_MS,
                                    .machine = machine_key()};
    if (getrandom(config.credentials.secret, SECRET_BYTES, 0) != SECRET_BYTES)
        return rchan_fail_with(RCHAN_IO, "cannot make the cluster's secret: %s", strerror(errno));
    TRY(seconds_from_variable(&config.failure_timeout_ms, "RCHAN_FAILURE_TIMEOUT"));
    int link = 0;
    TRY(choice_from_variable(&link, "RCHAN_LINK", "auto or zmq",
                             (const char *[]){"auto", "zmq", NULL}));
    config.uses_zmq = link;
    TRY(cluster_read_variables());
    TRY(leak_report_read_variable());
    TRY(command_line_save(argc, argv));
    TRY(trace_choose_folder(&config.trace));
    TRY(driver_start(&config, NULL, cluster_callbacks));
    on_exit(at_exit, NULL);
    return RCHAN_OK;
}

static rchan_status start_guest(const char *cluster_file) {
    if (!cluster_file || !*cluster_file)
        return rchan_fail_with(RCHAN_NOT_FOUND, "RCHAN_CLUSTER names no cluster file");
    TRY(guest_join(cluster_file));
    on_exit(at_exit, NULL);
    return RCHAN_OK;
}

static rchan_status fail_started(const char *call, const char *other_call) {
    const char *role = is_guest(rchan_myid()) ? "guest" : "master";
    return rchan_fail_with(RCHAN_INVALID,
                           "%s can be called only once in a process, and not beside %s; this one "
                           "is or was a %s",
                           call, other_call, is_worker(rchan_myid()) ? "worker" : role);
}

rchan_status rchan_init(int argc, char **argv) {
    TRY(fork_check());
    if (is_worker(rchan_myid()) && !driver_has_started())
        run_as_worker();
    activity_register();
    pthread_mutex_lock(&init_mutex);
    rchan_status status = driver_has_started() ? fail_started("rchan_init", "rchan_connect")
                                               : start_master(argc, argv);
    pthread_mutex_unlock(&init_mutex);
    return status ? status : cluster_add_first_workers();
}

rchan_status rchan_connect(const char *cluster_file) {
    TRY(fork_check());
    struct saved_error saved;
    error_save(&saved);
    pthread_mutex_lock(&init_mutex);
    rchan_status status = driver_has_started() || is_worker(rchan_myid())
                              ? fail_started("rchan_connect", "rchan_init")
                              : start_guest(cluster_file ? cluster_file : getenv("RCHAN_CLUSTER"));
    pthread_mutex_unlock(&init_mutex);
    if (status == RCHAN_NOT_FOUND)
        rchan_fail("%s\n  To start a cluster, run `rchan serve -- SCRIPT`; or run `rchan serve "
                   "--cluster FILE`, and set RCHAN_CLUSTER=FILE.",
                   rchan_error());
    return error_restore(&saved, status);
}

/* It shuts down even if the flush fails, and then returns that failure or the journal's. Only a
 * guest waits long for room in a channel, because the master's shutdown ends every taker. */
static rchan_status shut_down(bool has_failed) {
    struct saved_error error;
    rchan_status status = flush_before_leaving(is_guest(rchan_myid()) && !has_failed);
    error_save(&error);
    error_set_value(NULL);
    pthread_mutex_lock(&init_mutex);
    rchan_status finished = kinds_finish();
    if (finished) {
        status = finished;
        error_save(&error);
    }
    if (is_guest(rchan_myid())) {
        guest_leave();
    } else if (driver_has_started() && !has_shut_down) {
        has_shut_down = true;
        leak_report_print();
        cluster_remove_all();
        driver_stop();
    }
    pthread_mutex_unlock(&init_mutex);
    return error_set(status, error.message);
}

rchan_status rchan_shutdown(void) {
    TRY(fork_check());
    if (is_worker(rchan_myid()))
        return rchan_fail_with(RCHAN_INVALID,
                               "only the master may shut rchan down, and this is worker %d",
                               rchan_myid());
    return shut_down(false);
}
