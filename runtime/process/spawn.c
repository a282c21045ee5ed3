#include "runtime/process/spawn.h"

#include "runtime/base/error.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORKER_VARIABLE "RCHAN_WORKER"
#define OWN_EXECUTABLE "/proc/self/exe"

/* A lifeline, two pipes and an eventfd, and ZeroMQ's mailbox and two connections. */
enum { DESCRIPTORS_PER_WORKER = 7, DESCRIPTORS_SPARE = 32 };
enum { READ_END, WRITE_END };
enum { OUTPUT_PIPE, ERROR_PIPE, LIFELINE_PIPE, PIPE_COUNT };

static char **command_line;

rchan_status spawn_remember(int argc, char **argv) {
    char *fallback[] = {program_invocation_name};
    if (argc < 1 || !argv) {
        argc = 1;
        argv = fallback;
    }
    size_t size = (argc + 1) * sizeof *argv;
    for (int i = 0; i < argc && argv[i]; i++)
        size += strlen(argv[i]) + 1;
    free(command_line);
    if (!(command_line = calloc(1, size)))
        return fail_memory();
    char *text = (char *)(command_line + argc + 1);
    for (int i = 0; i < argc && argv[i]; i++) {
        command_line[i] = text;
        text = stpcpy(text, argv[i]) + 1;
    }
    return RCHAN_OK;
}

/* ZeroMQ aborts the process if it cannot accept a connection, so this must be known in advance. */
rchan_status spawn_reserve(int count) {
    rlim_t needed = (rlim_t)count * DESCRIPTORS_PER_WORKER + DESCRIPTORS_SPARE;
    DIR *open_now = opendir("/proc/self/fd");
    while (open_now && readdir(open_now))
        needed++;
    if (open_now)
        closedir(open_now);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) || needed <= limit.rlim_cur)
        return RCHAN_OK;
    limit.rlim_cur = needed;
    if (setrlimit(RLIMIT_NOFILE, &limit))
        return rchan_fail_with(
            RCHAN_LIMIT,
            "%d more workers need %ju descriptors, but the limit is %ju; raise ulimit -n", count,
            (uintmax_t)needed, (uintmax_t)limit.rlim_max);
    return RCHAN_OK;
}

/* By its own name, so that ps shows that, unless the file has been replaced since. */
static const char *own_executable(char path[static PATH_MAX]) {
    ssize_t length = readlink(OWN_EXECUTABLE, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    return access(path, X_OK) ? OWN_EXECUTABLE : path;
}

static char **environment_with(char *variable) {
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **variables = calloc(count + 2, sizeof *variables);
    for (size_t i = 0; variables && i <= count; i++)
        variables[i] = i < count ? environ[i] : variable;
    return variables;
}

/* Returns an errno. */
static int launch(pid_t *pid, int id, int pipes[PIPE_COUNT][2]) {
    int lifeline = pipes[LIFELINE_PIPE][READ_END];
    char variable[64];
    snprintf(variable, sizeof variable, WORKER_VARIABLE "=%d,%d", id, lifeline);
    char **variables = environment_with(variable);
    char path[PATH_MAX];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = ENOMEM;
    if (variables &&
        !posix_spawn_file_actions_adddup2(&actions, pipes[OUTPUT_PIPE][WRITE_END], STDOUT_FILENO) &&
        !posix_spawn_file_actions_adddup2(&actions, pipes[ERROR_PIPE][WRITE_END], STDERR_FILENO) &&
        !posix_spawn_file_actions_adddup2(&actions, lifeline,
                                          lifeline) && /* keeps it across exec */
        !posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0))
        error = posix_spawn(pid, own_executable(path), &actions, NULL, command_line, variables);
    posix_spawn_file_actions_destroy(&actions);
    free(variables);
    return error;
}

static void close_if_open(int descriptor) {
    if (descriptor >= 0)
        close(descriptor);
}

static void close_descriptors(const struct child *child) {
    close_if_open(child->lifeline);
    close_if_open(child->relay.ended);
    for (int i = 0; i < RELAY_STREAMS; i++)
        close_if_open(child->relay.pipes[i]);
}

rchan_status spawn_worker(struct child *child, const struct briefing *briefing) {
    int id = briefing->credentials.id;
    int pipes[PIPE_COUNT][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    int ended = eventfd(0, EFD_CLOEXEC);
    bool ready = ended >= 0;
    for (int i = 0; i < PIPE_COUNT; i++)
        ready = ready && !pipe2(pipes[i], O_CLOEXEC);
    ready = ready &&
            write(pipes[LIFELINE_PIPE][WRITE_END], briefing, sizeof *briefing) == sizeof *briefing;
    *child = (struct child){
        .lifeline = pipes[LIFELINE_PIPE][WRITE_END],
        .relay = {id, {pipes[OUTPUT_PIPE][READ_END], pipes[ERROR_PIPE][READ_END]}, ended, 0},
    };
    int error = ready ? relay_start(&child->relay) : errno;
    if (ready && !error && (error = launch(&child->pid, id, pipes)))
        relay_finish(&child->relay);
    close_if_open(pipes[OUTPUT_PIPE][WRITE_END]);
    close_if_open(pipes[ERROR_PIPE][WRITE_END]);
    close_if_open(pipes[LIFELINE_PIPE][READ_END]);
    if (!error)
        return RCHAN_OK;
    close_descriptors(child);
    return rchan_fail_with(error == EAGAIN || error == EMFILE ? RCHAN_LIMIT : RCHAN_IO,
                           "cannot start worker %d: %s", id, strerror(error));
}

void spawn_finish(struct child *child) {
    relay_finish(&child->relay);
    close_descriptors(child);
}

static int own_id, own_lifeline = -1;

/* Before main, so that no program that this one starts takes itself for a worker. */
__attribute__((constructor)) static void read_variable(void) {
    const char *variable = getenv(WORKER_VARIABLE);
    if (!variable)
        return;
    char *end = NULL;
    int id = (int)strtol(variable, &end, 10);
    if (id > MASTER && *end == ',') {
        own_id = id;
        own_lifeline = (int)strtol(end + 1, NULL, 10);
        fcntl(own_lifeline, F_SETFD, FD_CLOEXEC);
        setvbuf(stdout, NULL, _IOLBF, 0);
    }
    unsetenv(WORKER_VARIABLE);
}

int spawned_id(void) { return own_id; }

/* A signal from the pipe ends even a worker that is stopped or stuck. PR_SET_PDEATHSIG would fire
 * as soon as the thread that called rchan_addprocs ended. */
rchan_status spawned_read_briefing(struct briefing *out) {
    if (fcntl(own_lifeline, F_SETOWN, getpid()) || fcntl(own_lifeline, F_SETSIG, SIGKILL) ||
        fcntl(own_lifeline, F_SETFL, O_ASYNC | O_NONBLOCK) ||
        read(own_lifeline, out, sizeof *out) != sizeof *out ||
        out->credentials.version != PROTOCOL_VERSION)
        return rchan_fail_with(
            RCHAN_INVALID,
            WORKER_VARIABLE " is set, but no master of this build of rchan started this process");
    if (poll(&(struct pollfd){own_lifeline, POLLIN, 0}, 1, 0) > 0)
        return rchan_fail_with(RCHAN_DIED, "the master has ended");
    return RCHAN_OK;
}
