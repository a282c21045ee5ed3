/* The node agent, which starts and watches workers for the master on another host. Because it is
 * their parent, a death there is known at once and with its signal, a worker can be replaced, and
 * the launcher never sees one of its own tasks crash.
 *
 * The node agent is this same executable, started with RCHAN_JOIN. A constructor runs it, so it
 * never reaches main, and it has no core. Its life:
 *
 * 1. It reads the cluster file that RCHAN_JOIN names. A launcher's script sets that to "-", and the
 *    master then sends the file's contents on stdin or, through mpirun, in a variable.
 * 2. It opens a control connection (control.h) to the join server, and asks for workers.
 * 3. It makes its children match each desired state that arrives, and reports on them.
 * 4. It stops when the desired state is empty, or when the master is gone. After SIGTERM, SIGINT or
 *    SIGHUP it reports that it is leaving, and stops after a few seconds at the latest.
 * 5. It kills any children that remain, forwards their last output, and exits.
 *
 * The main thread does all of that. Each child also has a thread that waits for its exit, and
 * `mutex` guards what those threads write. */
#include "common/text.h"
#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/identity.h"
#include "runtime/base/small_file.h"
#include "runtime/base/thread.h"
#include "runtime/cluster/launchers/launchers.h"
#include "runtime/cluster/remote/control.h"

#include <argz.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

/* How long the workers have to exit after a signal to the node agent, and how long it may then take
 * to forward their last output. */
enum { LEAVE_MS = 3000, LAST_OUTPUT_SECONDS = 5 };

/* When the launcher has closed stdin, or no worker is left, a lost connection most likely means
 * that the master has ended. The node agent then waits only this long to reconnect. */
enum { SHORT_DISCONNECT_MS = 1000 };

static struct control control;

/* The children. */

struct agent_child {
    struct agent_child *prev, *next;
    struct child_status status;
    struct child child;
    pid_t pid;        /* 0 once it is reaped */
    bool is_finished; /* its last output has been forwarded */
    bool has_watcher;
    pthread_t watcher;
};

/* It guards each child's `pid`, `status.exit_reason` and `is_finished`, and `any_child_failed`. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct agent_child *children;
static bool any_child_failed;
static int highest_started_id;

/* The child is reaped under the mutex, so no signal is sent to a pid that has been reused. */
static void *watch_child(void *argument) {
    struct agent_child *child = argument;
    char exit_reason[EXIT_REASON_CAPACITY];
    bool succeeded = child_await_exit(child->pid, exit_reason);
    pthread_mutex_lock(&mutex);
    waitpid(child->pid, NULL, WNOHANG);
    child->pid = 0;
    any_child_failed |= !succeeded;
    stpcpy(child->status.exit_reason, exit_reason);
    pthread_mutex_unlock(&mutex);
    eventfd_write(control.wake_event, 1);
    child_finish(&child->child);
    pthread_mutex_lock(&mutex);
    child->is_finished = true;
    pthread_mutex_unlock(&mutex);
    return NULL;
}

/* A failure to spawn is reported as the child's exit. If there is no memory for its record, nothing
 * is done, and the next desired state asks for the worker again. */
static void start_child(const struct desired_worker *desired, const char *variables) {
    struct agent_child *child = calloc(1, sizeof *child);
    if (!child)
        return;
    highest_started_id = child->status.id = desired->config.process.credentials.id;
    DL_APPEND(children, child);
    if (child_spawn_worker(&child->child, &child->pid, desired->config, desired->pin, variables,
                           desired->turn)) {
        snprintf(child->status.exit_reason, EXIT_REASON_CAPACITY, "failed (%.140s)", rchan_error());
        child->is_finished = true;
        return;
    }
    child->has_watcher = !thread_start(&child->watcher, watch_child, child);
    if (!child->has_watcher) {
        kill(child->pid, SIGKILL);
        watch_child(child);
    }
}

/* Waits until the child has exited and its output has been forwarded, and frees its record. */
static void free_child(struct agent_child *child) {
    if (child->has_watcher)
        pthread_join(child->watcher, NULL);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(children, child);
    free(child);
}

static void kill_all_children(void) {
    pthread_mutex_lock(&mutex);
    for (const struct agent_child *child = children; child; child = child->next)
        if (child->pid)
            kill(child->pid, SIGKILL);
    pthread_mutex_unlock(&mutex);
}

static const struct desired_worker *find_desired(const struct desired_state *desired, int id) {
    for (int i = 0; i < desired->count; i++)
        if (desired->workers[i].config.process.credentials.id == id)
            return &desired->workers[i];
    return NULL;
}

/* Starts the workers that are new, and kills those that the master wants killed. A finished child
 * is kept, and its exit is reported again, until the master shows that it has heard by leaving the
 * child out of the desired state. */
static void apply_desired_state(const struct desired_state *desired) {
    for (int i = 0; i < desired->count; i++)
        if (desired->workers[i].config.process.credentials.id > highest_started_id)
            start_child(&desired->workers[i], desired_variables(desired));
    for (struct agent_child *child = children, *next = NULL; child; child = next) {
        const struct desired_worker *worker = find_desired(desired, child->status.id);
        next = child->next;
        pthread_mutex_lock(&mutex);
        if (worker && worker->kill_requested && child->pid)
            kill(child->pid, SIGKILL);
        bool is_finished = child->is_finished;
        pthread_mutex_unlock(&mutex);
        if (is_finished && !worker)
            free_child(child);
    }
}

/* The main loop. */

static struct {
    bool must_stop, stdin_is_closed;
    bool watches_stdin;  /* it leads to the master, and so closes when the master ends */
    int living_children; /* as of the last report */
    int leaving_ms;      /* the time since the signal to leave, counted in ticks */
} agent;

static volatile sig_atomic_t is_asked_to_leave;

/* SIGPIPE is caught only to be ignored. */
static void on_signal(int signal_number) {
    is_asked_to_leave |= signal_number != SIGPIPE;
    eventfd_write(control.wake_event, 1); /* NOLINT: it is a write, which is safe in a handler */
}

static rchan_status receive_desired_states(void) {
    while (!agent.must_stop) {
        bool has_arrived = false;
        TRY(control_receive(&control, &has_arrived));
        if (!has_arrived)
            return RCHAN_OK;
        apply_desired_state(control.desired);
        agent.must_stop = !control.desired->count;
    }
    const char *reject_reason = control.desired->reject_reason;
    return reject_reason[0] ? rchan_fail("%.159s", reject_reason) : RCHAN_OK;
}

static rchan_status tick(void) {
    rchan_status status = control_tick(&control, agent.stdin_is_closed ? SHORT_DISCONNECT_MS : 0);
    agent.leaving_ms += is_asked_to_leave ? CONTROL_TICK_MS : 0;
    if (agent.leaving_ms > LEAVE_MS && agent.living_children)
        kill_all_children();
    bool is_idle = control.report->has_joined && !agent.living_children;
    agent.must_stop |= agent.leaving_ms > LEAVE_MS + SHORT_DISCONNECT_MS ||
                       (is_idle && control.disconnected_ms >= SHORT_DISCONNECT_MS);
    return agent.must_stop ? RCHAN_OK : status;
}

static void send_report(void) {
    struct agent_report *report = control.report;
    report->is_leaving = is_asked_to_leave;
    report->count = agent.living_children = 0;
    pthread_mutex_lock(&mutex);
    for (struct agent_child *child = children; child && report->count < MAX_WORKERS;
         child = child->next) {
        child->status.is_stopped = child->pid && child_is_stopped(child->pid);
        child->status.is_computing = child->pid && child_is_computing(child->pid);
        report->children[report->count++] = child->status;
        agent.living_children += child->pid != 0;
    }
    pthread_mutex_unlock(&mutex);
    control_send_report(&control);
}

static rchan_status serve(void) {
    for (int64_t next_tick = 0; !agent.must_stop;) {
        int input = agent.watches_stdin && !agent.stdin_is_closed ? STDIN_FILENO : -1;
        if (control_wait(&control, input, deadline_remaining_ms(next_tick)))
            agent.stdin_is_closed = read(STDIN_FILENO, &(char){0}, 1) <= 0;
        TRY(receive_desired_states());
        if (!deadline_remaining_ms(next_tick)) {
            next_tick = deadline_after(CONTROL_TICK_MS);
            TRY(tick());
        }
        if (control.report_is_due && !agent.must_stop)
            send_report();
    }
    return RCHAN_OK;
}

/* Starting and exiting. */

/* The workers need this process's arguments, which are read from /proc because main never runs. */
static rchan_status save_command_line(void) {
    RCHAN_AUTO const char *text = NULL;
    size_t size = 0;
    TRY(small_file_read(&text, &size, "/proc/self/cmdline", "the command line"));
    char **words = calloc(size + 1, sizeof *words);
    if (!words)
        return fail_memory();
    argz_extract(text, size, words);
    rchan_status status = command_line_save((int)argz_count(text, size), words);
    free(words);
    return status;
}

/* Reads one line only, because the master keeps stdin open afterwards. */
static rchan_status read_cluster_file_from_stdin(struct cluster_file *out) {
    char text[CLUSTER_FILE_CAPACITY];
    size_t size = 0;
    while (size < sizeof text && !memchr(text, '\n', size)) {
        poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1);
        ssize_t got = read(STDIN_FILENO, text + size, sizeof text - size);
        if (got <= 0)
            break;
        size += got;
    }
    if (!size)
        return rchan_fail("the launcher passed on no stdin, which has the cluster's secret; leave "
                          "out any flag that redirects it, such as ssh's -n or srun's --input");
    TRY(cluster_file_parse(out, text, size, "what the launcher passed on stdin"));
    agent.watches_stdin = out->command_id;
    return RCHAN_OK;
}

/* The variable is removed, so that no worker inherits the secret. Stdin then says nothing about the
 * master. Instead the master's end sends SIGTERM to mpirun, which ends its ranks. */
static rchan_status read_cluster_file_from_launcher(struct cluster_file *out) {
    const char *text = getenv(CLUSTER_FILE_VARIABLE);
    if (!text)
        return read_cluster_file_from_stdin(out);
    TRY(cluster_file_parse(out, text, strlen(text), CLUSTER_FILE_VARIABLE));
    unsetenv(CLUSTER_FILE_VARIABLE);
    return RCHAN_OK;
}

static rchan_status join_and_serve(const char *path) {
    struct cluster_file *file = &control.cluster_file;
    TRY(save_command_line());
    TRY(strcmp(path, "-") ? cluster_file_read(file, path) : read_cluster_file_from_launcher(file));
    if (!file->command_id) {
        TRY(options_read_workers(&file->workers));
        if (file->workers < 0) /* RCHAN_WORKERS is unset, or is "auto" */
            file->workers = 1;
    }
    if (file->protocol != PROTOCOL_VERSION || file->build != build_key())
        return rchan_fail("%s, or its librchan, is a different build from that of the master on %s",
                          command_line_program((char[PATH_MAX]){0}), file->host);
    TRY(control_open(&control));
    unsetenv("RCHAN_JOIN");
    options_unset_variables();
    for (const int *caught = (int[]){SIGTERM, SIGINT, SIGHUP, SIGPIPE, 0}; *caught; caught++)
        signal_catch_if_default(*caught, on_signal);
    return serve();
}

/* Returns the process's exit status. */
static int run_node_agent(const char *path) {
    char host[256];
    descriptor_budget_open();
    rchan_status status = join_and_serve(path);
    kill_all_children();
    alarm(LAST_OUTPUT_SECONDS);
    host_name(host, sizeof host);
    if (status)
        print_message("rchan: on %s, %s", host, rchan_error());
    while (children)
        free_child(children);
    /* A launcher that sees a task fail might end its tasks on the other hosts. So a node agent that
     * a launcher started fails only if it never joined. */
    if (control.cluster_file.command_id)
        return status && !(control.report && control.report->has_joined);
    return status || (any_child_failed && !is_asked_to_leave);
}

__attribute__((constructor)) static void read_join_variable(void) {
    const char *path = secure_getenv("RCHAN_JOIN");
    if (path && *path)
        _exit(run_node_agent(path));
}
