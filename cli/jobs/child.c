/* A command is started with `start_lock` held for reading, so slots do not wait for each other. The
 * pipes are close-on-exec, so no command gets another job's. */
#include "cli/jobs/child.h"

#include "cli/jobs/running.h"
#include "common/errors.h"
#include "common/text.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READ_END, WRITE_END };
enum { RETRY_MS = 100 };

static char **environment; /* as children_prepare found it */
static size_t environment_count;
static sigset_t signal_mask; /* as children_prepare found it */
static pthread_rwlock_t start_lock = PTHREAD_RWLOCK_INITIALIZER;

rchan_status children_prepare(void) {
    signal(SIGCHLD, SIG_DFL); /* If it were ignored, waitpid could not give exit statuses. */
    pthread_sigmask(SIG_SETMASK, NULL, &signal_mask);
    while (environ[environment_count])
        environment_count++;
    environment = calloc(environment_count + 1, sizeof *environment);
    if (!environment)
        return fail_memory();
    memcpy(environment, environ, environment_count * sizeof *environment);
    return RCHAN_OK;
}

void children_await_starts(void) {
    pthread_rwlock_wrlock(&start_lock);
    pthread_rwlock_unlock(&start_lock);
}

void child_close_wait(struct child *child, int which) {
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
    else if (error == ENOENT && strchr(program, ' '))
        advice = "; to run a command line, give it to sh -c";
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
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &signal_mask);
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
        child_close_wait(child, OUTPUT);
        child_close_wait(child, ERRORS);
    }
    return error;
}

static bool is_transient(int error) {
    return error == EMFILE || error == ENFILE || error == EAGAIN || error == ENOMEM ||
           error == ETXTBSY;
}

int child_start(struct child *child, char *const *words, const struct run_options *options) {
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

void discard_rest(int read_end) {
    char *words[] = {"/bin/sh", "-c", "cat <&1 >/dev/null 2>&1 &", NULL};
    pid_t pid = 0;
    if (!spawn(&pid, words, (char *[]){NULL}, read_end, read_end))
        while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
            continue;
}
