/* One run of a job's command, from start to finish:
 *
 *   1. The command is entered in the table of running.h, and started in a session of its own.
 *   2. The slot's thread reads its output, until the command has exited and its stdout has ended.
 *   3. At the timeout, or if the output cannot be kept, the thread ends all that the command
 *      started. If the process is stopping, runs_stop does that for all the commands at once.
 *   4. The command leaves the table, and is reaped.
 *
 * A command is started with `start_lock` held for reading, and runs_stop takes it for writing. So
 * each command is either in the table when runs_stop reads it, or is never started. The pipes are
 * close-on-exec, so no command gets another job's. */
#include "cli/jobs/run.h"

#include "cli/channels/items.h"
#include "cli/jobs/running.h"
#include "cli/signals.h"
#include "common/clock.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READ_END, WRITE_END };
enum { RETRY_MS = 100, STOP_CHECK_MS = 250, EXIT_CHECK_MS = 2, LARGE_OUTPUT_BYTES = 1 << 20 };
enum { EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNALLED = 128 };

/* A scheduler sends SIGTERM to the commands and to this process, one after another. So when a
 * command dies of that signal, the slot waits this long to see whether the process gets it too. */
enum { SAME_SIGNAL_MS = 250 };

static char **environment; /* as runs_prepare found it */
static size_t environment_count;
static pthread_rwlock_t start_lock = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool is_stopping, has_stopped;
static atomic_size_t held_output; /* the bytes of output that all the runs have in memory */

rchan_status runs_prepare(void) {
    signal(SIGCHLD, SIG_DFL); /* If it were ignored, waitpid could not give exit statuses. */
    while (environ[environment_count])
        environment_count++;
    environment = calloc(environment_count + 1, sizeof *environment);
    if (!environment)
        return fail_memory();
    memcpy(environment, environ, environment_count * sizeof *environment);
    return running_watch();
}

/* Stopping. */

static void stop_once(void) {
    is_stopping = true;
    pthread_rwlock_wrlock(&start_lock);
    pthread_rwlock_unlock(&start_lock);
    running_end(0, MAX_SLOTS, true);
    has_stopped = true;
}

void runs_stop(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, stop_once);
}

bool runs_are_stopping(void) { return is_stopping || caught_signal(); }

/* Starting. */

/* The descriptors that a run waits on. Each is -1 once it has ended, or if there is none. */
enum { OUTPUT, ERRORS, EXIT, WAIT_COUNT };

struct child {
    pid_t pid;
    struct pollfd waits[WAIT_COUNT];
};

static void close_wait(struct child *child, int which) {
    if (child->waits[which].fd >= 0)
        close(child->waits[which].fd);
    child->waits[which].fd = -1;
}

rchan_status fail_to_start(const char *program, int error) {
    const char *advice = "";
    if (error == ENOEXEC)
        advice = "; a script needs a first line such as #!/bin/sh";
    else if (error == ENOENT && strchr(program, '/') && !access(program, F_OK))
        advice = "; its #! line names an interpreter that is missing, or ends with a CR";
    else if (error == ENOENT && strchr(program, '='))
        advice = "; to set a variable, start the command with env";
    else if (error == ENOENT && !access(program, X_OK))
        advice = "; for the one in this folder, put ./ before it";
    return rchan_fail("cannot run %s: %s%s", program, strerror(error), advice);
}

/* Adds a "NAME=value" to the list, in the place of any variable of that name. */
static void set_variable(char **variables, char *variable) {
    size_t name_size = strcspn(variable, "=") + 1;
    while (*variables && strncmp(*variables, variable, name_size) != 0)
        variables++;
    *variables = variable;
}

/* The new session has no terminal, so a command that tries to read one fails, rather than being
 * stopped for ever as a background process would be. Returns 0 or an errno. */
static int spawn(pid_t *pid, char *const *words, char *const *variables, int output, int errors) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    bool has_actions =
        !posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) &&
        (errors < 0 || !posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO)) &&
        !posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int error =
        has_actions ? posix_spawnp(pid, *words, &actions, &attributes, words, variables) : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Returns 0 or an errno, which is ECANCELED if the process is stopping. */
static int add_and_spawn(pid_t *pid, char *const *words, const struct run_options *options,
                         int output, int errors) {
    char run_variable[RUN_VARIABLE_CAPACITY];
    char gpu_variable[256];
    char **variables = calloc(environment_count + 3, sizeof *variables);
    if (!variables)
        return ENOMEM;
    memcpy(variables, environment, environment_count * sizeof *variables);
    if (options->gpu) {
        snprintf(gpu_variable, sizeof gpu_variable, "CUDA_VISIBLE_DEVICES=%s", options->gpu);
        set_variable(variables, gpu_variable);
    }
    pthread_rwlock_rdlock(&start_lock);
    running_add(options->index, run_variable);
    set_variable(variables, run_variable);
    int error = runs_are_stopping() ? ECANCELED : spawn(pid, words, variables, output, errors);
    if (error)
        running_remove(options->index);
    else
        running_set_pid(options->index, *pid);
    pthread_rwlock_unlock(&start_lock);
    free(variables);
    return error;
}

/* Returns 0 or an errno. */
static int start_child(struct child *child, char *const *words, const struct run_options *options) {
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};
    bool has_pipes =
        !pipe2(output, O_CLOEXEC) && (!options->keeps_errors || !pipe2(errors, O_CLOEXEC));
    int error =
        has_pipes ? add_and_spawn(&child->pid, words, options, output[WRITE_END], errors[WRITE_END])
                  : errno;
    close(output[WRITE_END]);
    close(errors[WRITE_END]);
    child->waits[OUTPUT] = (struct pollfd){output[READ_END], POLLIN};
    child->waits[ERRORS] = (struct pollfd){errors[READ_END], POLLIN};
    child->waits[EXIT] =
        (struct pollfd){error ? -1 : (int)syscall(SYS_pidfd_open, child->pid, 0), POLLIN};
    if (error) {
        close_wait(child, OUTPUT);
        close_wait(child, ERRORS);
    }
    return error;
}

static bool is_transient(int error) {
    return error == EMFILE || error == ENFILE || error == EAGAIN || error == ENOMEM ||
           error == ETXTBSY;
}

/* Tries again for as long as a transient error keeps the command from starting. */
static int start_with_retries(struct child *child, char *const *words,
                              const struct run_options *options) {
    static atomic_int last_reported_error; /* shared, so that a warning is not repeated */
    int error = start_child(child, words, options);
    while (is_transient(error) && !runs_are_stopping()) {
        if (atomic_exchange(&last_reported_error, error) != error)
            print_message("rchan: cannot run %s just now: %s; trying until it can", *words,
                          strerror(error));
        poll(NULL, 0, RETRY_MS);
        error = start_child(child, words, options);
    }
    return error;
}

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
        close_wait(child, which);
    return RCHAN_OK;
}

/* Reads what the pipe holds now. It does not wait for the pipe's end, because a process that the
 * command left behind, such as ssh's connection master, may keep it open. */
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

/* Returns RCHAN_TIMEOUT at the deadline. The descriptor for the exit only ends a poll early, so it
 * does not matter if the kernel gave none. */
static rchan_status read_until_exit(struct run *run, struct child *child, int64_t deadline) {
    struct pollfd *waits = child->waits;
    while (!has_stopped && (waits[OUTPUT].fd >= 0 || !has_exited(child))) {
        int wait_ms = waits[OUTPUT].fd < 0 && waits[EXIT].fd < 0 ? EXIT_CHECK_MS : STOP_CHECK_MS;
        int left_ms = deadline_remaining_ms(deadline);
        if (!left_ms)
            return RCHAN_TIMEOUT;
        if (poll(waits, WAIT_COUNT, left_ms < 0 ? wait_ms : MIN(wait_ms, left_ms)) <= 0)
            continue;
        for (int which = OUTPUT; which <= ERRORS; which++) {
            if (waits[which].revents & POLLIN)
                TRY(read_once(run, child, which));
            else if (waits[which].revents)
                close_wait(child, which);
        }
        if (waits[EXIT].revents)
            close_wait(child, EXIT);
    }
    return read_rest(run, child, ERRORS);
}

/* Ending. */

static void note_exit(struct run_summary *summary, const struct child *child) {
    siginfo_t info = {.si_status = SIGKILL}; /* for a command that even SIGKILL has not yet ended */
    if (has_exited(child))
        waitid(P_PID, child->pid, &info, WEXITED | WNOWAIT);
    summary->exit_code = info.si_code == CLD_EXITED ? info.si_status : 0;
    summary->signal = info.si_code == CLD_EXITED ? 0 : info.si_status;
}

static void await_same_signal(const struct run_summary *summary) {
    if (summary->signal != SIGTERM && summary->exit_code != EXIT_SIGNALLED + SIGTERM)
        return;
    int64_t deadline = deadline_after(SAME_SIGNAL_MS);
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

static rchan_status await_child(struct run *run, struct child *child,
                                const struct run_options *options) {
    struct run_summary *summary = &run->summary;
    int64_t start = clock_ns();
    rchan_status status = read_until_exit(run, child, deadline_after(options->timeout_ms));
    summary->has_timed_out = status == RCHAN_TIMEOUT;
    if (status)
        running_end(options->index, 1, summary->has_timed_out);
    if (summary->has_timed_out) {
        status = read_rest(run, child, OUTPUT);
        status = status ? status : read_rest(run, child, ERRORS);
    }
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
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    run->summary.start = (double)now.tv_sec + (double)now.tv_nsec / SECOND_NS;
    int error = start_with_retries(&child, words, options);
    if (error)
        return refuse_start(run, *words, error, options);
    rchan_status status = await_child(run, &child, options);
    if (runs_are_stopping()) {
        runs_stop();
        status = RCHAN_CANCELLED;
    }
    for (int which = 0; which < WAIT_COUNT; which++)
        close_wait(&child, which);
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
