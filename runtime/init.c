/* The beginning and the end of the master and of a guest, and the whole life of a worker's main
 * thread. */
#include "runtime/base/error.h"
#include "runtime/base/numbers.h"
#include "runtime/base/thread.h"
#include "runtime/base/identity.h"
#include "runtime/driver/activity.h"
#include "runtime/inspect/leak_report.h"
#include "runtime/cluster/launch.h"
#include "runtime/driver/polling.h"
#include "runtime/cluster/remote/guest.h"
#include "runtime/calls/replay.h"
#include "runtime/driver/member_list.h"
#include "runtime/cluster/child.h"

#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

/* A leaver gives calls that have only just arrived a moment to run. */
enum { LAST_CALLS_MS = 100, LAST_MESSAGES_MS = 2000 };

enum { DEFAULT_FAILURE_MS = 10000 };

static pthread_mutex_t init_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool stopped;

int rchan_myid(void) { return is_worker() ? is_worker() : guest_id() ? guest_id() : MASTER; }

/* A forked child inherits this handler, but not the threads that it needs. An exit from a signal
 * handler may have interrupted rchan, which then cannot go on; the lifelines end the workers. */
static void at_exit(void) {
    if (getpid() != process.card.info.pid || core_is_entered() || polling_is_entered())
        return;
    process.exiting_aside = gettid() != getpid();
    if (!is_worker())
        rchan_shutdown();
    else
        member_list_sync(LAST_MESSAGES_MS);
}

static void do_nothing(int signal_number) { (void)signal_number; }

/* Ctrl-C reaches the whole process group, and is the master's to act on. Unlike SIG_IGN, a handler
 * is not inherited by the programs that a worker starts. */
static void leave_interrupts_to_master(void) {
    struct sigaction before;
    if (!sigaction(SIGINT, NULL, &before) && before.sa_handler == SIG_DFL)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
                  NULL);
}

static rchan_status serve_until_asked_to_leave(void) {
    struct briefing briefing;
    rchan_status status = spawned_briefing(&briefing);
    if (!status && briefing.has_replay)
        replays_expect();
    if (status || (status = process_start(&briefing.role, &briefing.master)))
        return status;
    atexit(at_exit);
    core_lock(&process.core);
    while (!process.leaving && !process.core.halted)
        condition_wait(&process.changed, &process.core.mutex, DEADLINE_NEVER);
    status = process_report(process.core.halted, process.core.halt_reason);
    core_unlock(&process.core);
    if (status)
        pthread_join(process.service, NULL);
    return status;
}

/* With a call unfinished, exit handlers would free what it may be using, so they are skipped. */
static _Noreturn void run_as_worker(void) {
    leave_interrupts_to_master();
    if (serve_until_asked_to_leave()) {
        fprintf(stderr, "rchan: %s\n", rchan_error());
        _exit(EXIT_FAILURE);
    }
    threadpool_await_quiet(&process.calls, deadline_after(LAST_CALLS_MS));
    member_list_sync(LAST_MESSAGES_MS);
    if (!threadpool_await_quiet(&process.calls, deadline_after(0))) {
        fflush(NULL);
        _exit(EXIT_SUCCESS);
    }
    driver_stop();
    exit(EXIT_SUCCESS);
}

static rchan_status read_link_choice(bool *uses_zmq) {
    const char *text = getenv("RCHAN_LINK");
    *uses_zmq = text && !strcmp(text, "zmq");
    if (!text || !*text || *uses_zmq || !strcmp(text, "auto"))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID, "RCHAN_LINK wants auto or zmq, not '%s'", text);
}

static rchan_status start_master(int argc, char **argv) {
    struct role role = {{PROTOCOL_VERSION, MASTER}, 0, RCHAN_ANY_NODE, 1, DEFAULT_FAILURE_MS};
    if (getrandom(role.credentials.secret, SECRET_BYTES, 0) != SECRET_BYTES)
        return rchan_fail_with(RCHAN_IO, "cannot make the cluster's secret: %s", strerror(errno));
    role.machine = machine_key();
    rchan_status status = seconds_from_variable(&role.failure_timeout_ms, "RCHAN_FAILURE_TIMEOUT");
    if (!status && !(status = read_link_choice(&role.uses_zmq)) && !(status = launch_prepare()) &&
        !(status = leftovers_read_variable()) && !(status = command_line_save(argc, argv)) &&
        !(status = trace_choose_folder(&role.trace)) && !(status = process_start(&role, NULL)))
        atexit(at_exit);
    return status;
}

static rchan_status fail_started(const char *call) {
    return rchan_fail_with(RCHAN_INVALID,
                           "%s can be called only once in a process, and not beside %s; this one "
                           "is or was a %s",
                           call, strcmp(call, "rchan_init") ? "rchan_init" : "rchan_connect",
                           is_worker() ? "worker"
                           : guest_id() ? "guest"
                                        : "master");
}

rchan_status rchan_init(int argc, char **argv) {
    if (is_worker() && !process.started)
        run_as_worker();
    activity_register();
    pthread_mutex_lock(&init_mutex);
    rchan_status status = process.started ? fail_started("rchan_init") : start_master(argc, argv);
    pthread_mutex_unlock(&init_mutex);
    return status ? status : launch_first();
}

rchan_status rchan_connect(const char *cluster_file) {
    struct saved_error saved;
    const char *path = cluster_file ? cluster_file : getenv("RCHAN_CLUSTER");
    error_save(&saved);
    pthread_mutex_lock(&init_mutex);
    rchan_status status =
        process.started || is_worker() ? fail_started("rchan_connect")
        : path && *path                 ? guest_arrive(path)
                        : rchan_fail_with(RCHAN_NOT_FOUND, "RCHAN_CLUSTER names no cluster file");
    pthread_mutex_unlock(&init_mutex);
    if (!status)
        atexit(at_exit);
    else if (status == RCHAN_NOT_FOUND)
        rchan_fail("%s\nTo start a cluster, run `rchan serve -- SCRIPT`; or run `rchan serve "
                   "--cluster FILE`, and set RCHAN_CLUSTER=FILE.",
                   rchan_error());
    return error_restore(&saved, status);
}

rchan_status rchan_shutdown(void) {
    if (is_worker())
        return rchan_fail_with(RCHAN_INVALID,
                               "only the master may shut rchan down, and this is worker %d",
                               rchan_myid());
    pthread_mutex_lock(&init_mutex);
    if (guest_id()) {
        guest_leave();
    } else if (process.started && !stopped) {
        stopped = true;
        leak_report_print();
        launch_end_all();
        driver_stop();
    }
    pthread_mutex_unlock(&init_mutex);
    return RCHAN_OK;
}
