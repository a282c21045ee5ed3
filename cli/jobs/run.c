/* One run of a job's command, from start to finish:
 *
 *   1. The command is entered in the table of running.h, and started (child.h).
 *   2. The slot's thread reads its output, until the command has exited and its stdout has ended.
 *   3. At the timeout, or if the output cannot be kept, the thread ends all that the command
 *      started. If the process is stopping, runs_stop does that for all the commands at once.
 *   4. The command leaves the table, and is reaped. */
#include "cli/jobs/run.h"

#include "cli/channels/items.h"
#include "cli/jobs/child.h"
#include "cli/jobs/running.h"
#include "cli/signals.h"
#include "common/clock.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LAST_ERRORS_MS = 1000 }; /* how long stderr is read after the command has finished */
enum { STOP_CHECK_MS = 250, EXIT_CHECK_MS = 2, LARGE_OUTPUT_BYTES = 1 << 20 };

static atomic_bool is_stopping, has_stopped;
static atomic_size_t held_output; /* the bytes of output that all the runs have in memory */

rchan_status runs_prepare(void) {
    TRY(children_prepare());
    block_sigcont(true);
    return running_watch();
}

/* Stopping. */

static void stop_once(void) {
    is_stopping = true;
    children_await_starts();
    running_end_all();
    has_stopped = true;
}

void runs_stop(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, stop_once);
}

bool runs_are_stopping(void) { return is_stopping || caught_signal(); }

/* Reading the output. */

/* Returns RCHAN_LIMIT if another run would be refused too. A lack of memory is the job's own fault
 * only if its output is large, and far larger than that of the other runs. */
rchan_status run_refuse_output(const struct run *run, rchan_status status) {
    size_t size = run->output.size + run->errors.size;
    bool is_at_fault = size >= LARGE_OUTPUT_BYTES && held_output - size < size / 8;
    bool is_final = status == RCHAN_LIMIT || (status == RCHAN_NO_MEMORY && is_at_fault);
    return rchan_fail_with(is_final ? RCHAN_LIMIT : RCHAN_FAILED,
                           "its output was refused, because %s", rchan_error());
}

static struct buffer *buffer_of(struct run *run, int which) {
    return which == OUTPUT ? &run->output : &run->errors;
}

static rchan_status read_once(struct run *run, struct child *child, int which) {
    size_t got = 0;
    rchan_status status = item_read(buffer_of(run, which), child->waits[which].fd, &got);
    held_output += got;
    run->is_refused = status;
    if (status)
        return run_refuse_output(run, status);
    if (!got)
        child_close_wait(child, which);
    return RCHAN_OK;
}

/* Reads what the pipe holds now, and does not wait for its end. */
static rchan_status read_rest(struct run *run, struct child *child, int which) {
    int held = 0;
    if (child->waits[which].fd < 0 || ioctl(child->waits[which].fd, FIONREAD, &held))
        return RCHAN_OK;
    size_t end = buffer_of(run, which)->size + held;
    while (child->waits[which].fd >= 0 && buffer_of(run, which)->size < end)
        TRY(read_once(run, child, which));
    return RCHAN_OK;
}

/* It leaves the child to be reaped later. */
static bool has_exited(const struct child *child) {
    siginfo_t info = {0};
    return waitid(P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

/* Waits until there is output or the command exits, and reads once from each pipe that is ready. */
static rchan_status read_ready(struct run *run, struct child *child, int timeout_ms) {
    struct pollfd *waits = child->waits;
    if (poll(waits, WAIT_COUNT, timeout_ms) <= 0)
        return RCHAN_OK;
    if (waits[EXIT].revents)
        child_close_wait(child, EXIT);
    for (int which = OUTPUT; which <= ERRORS; which++) {
        if (waits[which].revents & POLLIN)
            TRY(read_once(run, child, which));
        else if (waits[which].revents)
            child_close_wait(child, which);
    }
    return RCHAN_OK;
}

/* Whether the command has exited and its stdout has no writer, even if that is not yet all read. */
static bool has_finished(const struct child *child) {
    struct pollfd output = {child->waits[OUTPUT].fd, 0};
    return (output.fd < 0 || poll(&output, 1, 0) > 0) && has_exited(child);
}

/* Returns RCHAN_TIMEOUT at the deadline, unless the command has finished, as it may have while this
 * process was stopped. The descriptor for the exit only ends a poll early, so it does not matter if
 * the kernel gave none. */
static rchan_status read_until_exit(struct run *run, struct child *child, int64_t deadline) {
    const struct pollfd *waits = child->waits;
    while (!has_stopped && (waits[OUTPUT].fd >= 0 || !has_exited(child))) {
        int wait_ms = waits[OUTPUT].fd < 0 && waits[EXIT].fd < 0 ? EXIT_CHECK_MS : STOP_CHECK_MS;
        int left_ms = deadline_remaining_ms(deadline);
        if (!left_ms && !has_finished(child))
            return RCHAN_TIMEOUT;
        TRY(read_ready(run, child, left_ms < 0 ? wait_ms : MIN(wait_ms, left_ms)));
    }
    return RCHAN_OK;
}

/* A helper such as 2> >(tee log >&2) ends a moment after the command. But a process that the
 * command has left behind, such as ssh's connection master, may keep stderr open for hours. */
static rchan_status read_last_errors(struct run *run, struct child *child) {
    int64_t deadline = deadline_after(LAST_ERRORS_MS);
    while (child->waits[ERRORS].fd >= 0 && !has_stopped && deadline_remaining_ms(deadline))
        TRY(read_ready(run, child, deadline_remaining_ms(deadline)));
    TRY(read_rest(run, child, ERRORS));
    if (child->waits[ERRORS].fd >= 0 && !runs_are_stopping())
        discard_rest(child->waits[ERRORS].fd);
    return RCHAN_OK;
}

/* Ending. */

static void note_exit(struct run_summary *summary, const struct child *child) {
    siginfo_t info = {.si_status = SIGKILL}; /* for a command that even SIGKILL has not yet ended */
    if (has_exited(child))
        waitid(P_PID, child->pid, &info, WEXITED | WNOWAIT);
    summary->exit_code = info.si_code == CLD_EXITED ? info.si_status : 0;
    summary->signal = info.si_code == CLD_EXITED ? 0 : info.si_status;
}

/* A scheduler's SIGTERM may reach the command before it reaches this process. It may even reach
 * only a child of the command, such as the `train` of `train; echo done`, which then exits with 0.
 */
static void await_same_signal(const struct run_summary *summary) {
    bool was_signalled =
        summary->signal == SIGTERM || summary->exit_code == EXIT_SIGNALLED + SIGTERM;
    int64_t deadline = was_signalled ? deadline_after(SAME_SIGNAL_MS) : sigcont_deadline();
    while (!runs_are_stopping() && deadline_remaining_ms(deadline))
        poll(NULL, 0, EXIT_CHECK_MS);
}

static rchan_status status_of(const struct run_summary *summary, int timeout_ms) {
    if (summary->has_timed_out)
        return rchan_fail("it timed out after %g s", timeout_ms / 1e3);
    if (summary->signal)
        return rchan_fail("its command was killed by signal %d (%s)", summary->signal,
                          strsignal(summary->signal));
    if (summary->exit_code)
        return rchan_fail("its command exited with status %d", summary->exit_code);
    return RCHAN_OK;
}

struct timed_out_run {
    struct run *run;
    struct child *child;
    rchan_status status;
};

/* A command that cleans up after SIGTERM may write more than its pipes hold. */
static void read_while_ending(void *context, int timeout_ms) {
    struct timed_out_run *it = context;
    int64_t deadline = deadline_after(timeout_ms);
    while (!it->status && deadline_remaining_ms(deadline))
        it->status = read_ready(it->run, it->child, deadline_remaining_ms(deadline));
    poll(NULL, 0, deadline_remaining_ms(deadline));
}

/* It fails only if the output cannot be kept. */
static rchan_status end_timed_out(struct run *run, struct child *child, size_t index) {
    struct timed_out_run timed_out = {run, child};
    run->summary.has_timed_out = true;
    running_end(index, &(struct pause){read_while_ending, &timed_out});
    TRY(timed_out.status);
    TRY(read_rest(run, child, OUTPUT));
    return read_rest(run, child, ERRORS);
}

static rchan_status await_child(struct run *run, struct child *child,
                                const struct run_options *options) {
    struct run_summary *summary = &run->summary;
    int64_t start = clock_ns();
    rchan_status status = read_until_exit(run, child, deadline_after(options->timeout_ms));
    if (!status)
        status = read_last_errors(run, child);
    if (status == RCHAN_TIMEOUT)
        status = end_timed_out(run, child, options->index);
    else if (status)
        running_end(options->index, NULL);
    summary->seconds = (double)(clock_ns() - start) / SECOND_NS;
    summary->output_bytes = run->output.size;
    note_exit(summary, child);
    if (!status && !summary->has_timed_out)
        await_same_signal(summary);
    return status ? status : status_of(summary, options->timeout_ms);
}

static rchan_status refuse_start(struct run *run, const char *program, int error,
                                 const struct run_options *options) {
    if (runs_are_stopping())
        return RCHAN_CANCELLED;
    run->summary.exit_code = error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
    fail_to_start(program, error);
    return error == E2BIG || options->program_is_input ? RCHAN_FAILED : RCHAN_NOT_FOUND;
}

/* A run that ends while the process is stopping is never a success, because a command may answer
 * SIGTERM by exiting with 0 and half of its output. */
rchan_status run_execute(struct run *run, char *const *words, const struct run_options *options) {
    struct child child;
    run->summary.start = time_of_day();
    int error = child_start(&child, words, options);
    if (error)
        return refuse_start(run, *words, error, options);
    rchan_status status = await_child(run, &child, options);
    if (runs_are_stopping()) {
        runs_stop();
        status = RCHAN_CANCELLED;
    }
    for (int which = 0; which < WAIT_COUNT; which++)
        child_close_wait(&child, which);
    running_remove(options->index);
    waitpid(child.pid, NULL, WNOHANG);
    return status;
}

void run_free(struct run *run) {
    held_output -= run->output.size + run->errors.size;
    free(run->output.bytes);
    free(run->errors.bytes);
    run->output = run->errors = (struct buffer){0};
}
