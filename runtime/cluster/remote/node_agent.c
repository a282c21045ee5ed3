/* A keeper stands in for the master on another host. It is this same executable, started with
 * RCHAN_JOIN, and it never reaches main. It asks the master for workers, is their parent, tells of
 * their ends, and kills them when it is told to or when the master is gone.
 *
 * So a death there is known at once, with its signal; a worker can be replaced; and the launcher
 * never sees a task crash. */
#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/small_file.h"
#include "runtime/base/thread.h"
#include "runtime/base/identity.h"
#include "runtime/cluster/launchers/options.h"
#include "runtime/cluster/remote/control.h"
#include "runtime/cluster/remote/wards.h"
#include "runtime/cluster/child.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

enum { LEAVE_MS = 3000, LAST_OUTPUT_SECONDS = 5 };

/* Once the launcher has closed stdin, or the workers are all gone, a cut is the master's end. */
enum { ORPHAN_MS = 1000 };

static struct line line;

static struct {
    bool is_dismissed, input_has_ended;
    int living;
    int leaving_ms; /* counted in ticks */
} keeper;

static volatile sig_atomic_t is_asked_to_leave;

static void note_signal(int signal_number) {
    is_asked_to_leave |= signal_number != SIGPIPE;
    eventfd_write(line.wake, 1); /* NOLINT: it is only a write */
}

/* Unlike SIG_IGN, a handler is not inherited by the workers. */
static void catch_signal(int signal_number) {
    struct sigaction before;
    if (!sigaction(signal_number, NULL, &before) && before.sa_handler == SIG_DFL)
        sigaction(signal_number,
                  &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART}, NULL);
}

static rchan_status read_from_launcher(struct invitation *out) {
    char text[CLUSTER_FILE_CAPACITY];
    size_t size = 0;
    for (ssize_t got = 1; got > 0 && size < sizeof text && !memchr(text, '\n', size);
         size += MAX(got, 0)) {
        poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1);
        got = read(STDIN_FILENO, text + size, sizeof text - size);
    }
    return cluster_file_parse(out, text, size, "what the launcher passed on stdin");
}

static rchan_status read_invitation(const char *path) {
    struct invitation *invitation = &line.invitation;
    rchan_status status =
        strcmp(path, "-") ? cluster_file_read(invitation, path) : read_from_launcher(invitation);
    if (!status && !invitation->ticket && !(status = options_read_workers(&invitation->workers)) &&
        invitation->workers < 0)
        invitation->workers = 1;
    if (!status && (invitation->protocol != PROTOCOL_VERSION || invitation->build != build_key()))
        return rchan_fail("%s, or its librchan, is a different build from that of the master on %s",
                          command_line_program((char[PATH_MAX]){0}), invitation->host);
    return status;
}

static rchan_status take_orders(void) {
    const struct orders *orders = line.orders;
    bool has_come = false;
    rchan_status status = RCHAN_OK;
    while (!keeper.is_dismissed && !(status = control_receive(&line, &has_come)) && has_come) {
        wards_obey(orders);
        keeper.is_dismissed = !orders->count;
    }
    return keeper.is_dismissed && orders->reject_reason[0] ? rchan_fail("%.159s", orders->reject_reason)
                                                       : status;
}

static rchan_status tick(void) {
    rchan_status status = line_tick(&line, keeper.input_has_ended ? ORPHAN_MS : 0);
    keeper.leaving_ms += is_asked_to_leave ? CONTROL_TICK_MS : 0;
    if (keeper.leaving_ms > LEAVE_MS && keeper.living)
        wards_kill();
    keeper.is_dismissed |= keeper.leaving_ms > LEAVE_MS + ORPHAN_MS ||
                           (line.report->has_joined && !keeper.living && line.cut_ms >= ORPHAN_MS);
    return keeper.is_dismissed ? RCHAN_OK : status;
}

static void send_report(void) {
    line.report->is_leaving = is_asked_to_leave;
    keeper.living = wards_describe(line.report);
    line_send_report(&line);
}

static rchan_status keep(void) {
    rchan_status status = RCHAN_OK;
    wards_open(line.wake);
    for (const int *caught = (int[]){SIGTERM, SIGINT, SIGHUP, SIGPIPE, 0}; *caught; caught++)
        catch_signal(*caught);
    for (int64_t next_tick = 0; !status && !keeper.is_dismissed;) {
        int input = line.invitation.ticket && !keeper.input_has_ended ? STDIN_FILENO : -1;
        if (line_wait(&line, input, deadline_remaining_ms(next_tick)))
            keeper.input_has_ended = read(STDIN_FILENO, &(char){0}, 1) <= 0;
        if (!(status = take_orders()) && !deadline_remaining_ms(next_tick)) {
            next_tick = deadline_after(CONTROL_TICK_MS);
            status = tick();
        }
        if (line.report_is_due && !status && !keeper.is_dismissed)
            send_report();
    }
    return status;
}

static rchan_status remember_command_line(void) {
    RCHAN_AUTO const char *text = NULL;
    size_t size = 0;
    rchan_status status = small_file_read(&text, &size, "/proc/self/cmdline", "the command line");
    char **words = status ? NULL : calloc(size + 1, sizeof *words);
    if (!words)
        return status ? status : fail_memory();
    int count = 0;
    for (const char *at = text; at < text + size; at += strlen(at) + 1)
        words[count++] = (char *)at;
    status = command_line_save(count, words);
    free(words);
    return status;
}

/* To a launcher, only a failure to join is one: it might end the other hosts' tasks. */
static int run_node_agent(const char *path) {
    char host[256];
    descriptor_budget_open();
    rchan_status status = remember_command_line();
    if (!status && !(status = read_invitation(path)) && !(status = line_open(&line))) {
        unsetenv("RCHAN_JOIN");
        options_unset_variables();
        status = keep();
    }
    wards_kill();
    alarm(LAST_OUTPUT_SECONDS);
    host_name(host, sizeof host);
    if (status)
        fprintf(stderr, "rchan: on %s, %s\n", host, rchan_error());
    bool workers_succeeded = wards_finish();
    if (line.invitation.ticket)
        return status && !(line.report && line.report->has_joined);
    return status || !(workers_succeeded || is_asked_to_leave);
}

__attribute__((constructor)) static void read_variable(void) {
    const char *path = secure_getenv("RCHAN_JOIN");
    if (path && *path)
        _exit(run_node_agent(path));
}
