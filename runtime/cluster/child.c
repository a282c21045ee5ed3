#include "runtime/cluster/child.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/placement/placement.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define OWN_EXECUTABLE "/proc/self/exe"

/* A lifeline, two pipes and an eventfd, and for ZeroMQ, which needs more than the rings do, a
 * mailbox and two connections. */
enum { DESCRIPTORS_PER_WORKER = 7, DESCRIPTORS_SPARE = 16 };
enum { READ_END, WRITE_END };
enum { OUTPUT_PIPE, ERROR_PIPE, LIFELINE_PIPE, PIPE_COUNT };

static char **command_line;

/* A forked child must close its copies of the lifelines, or the workers would outlive the master.
 * It can take no lock, so they are kept here, with 0 for a free place. */
static atomic_int lifelines[2 * MAX_WORKERS];

static void replace_lifeline(int old, int new) {
    for (int i = 0; i < 2 * MAX_WORKERS; i++)
        if (atomic_compare_exchange_strong(&lifelines[i], &(int){old}, new))
            return;
}

static void close_lifelines(void) {
    for (int i = 0; i < 2 * MAX_WORKERS; i++)
        if (lifelines[i])
            close(atomic_exchange(&lifelines[i], 0));
}

__attribute__((constructor)) static void guard_lifelines(void) {
    pthread_atfork(NULL, NULL, close_lifelines);
}

rchan_status command_line_save(int argc, char **argv) {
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

/* A link with no descriptor left would halt the master, so this must be known in advance. */
rchan_status spawn_reserve(int count, int keepers) {
    size_t needed = (size_t)count * DESCRIPTORS_PER_WORKER + keepers + DESCRIPTORS_SPARE;
    DIR *open_now = opendir("/proc/self/fd");
    while (open_now && readdir(open_now))
        needed++;
    if (open_now)
        closedir(open_now);
    if (needed <= descriptor_limit())
        return RCHAN_OK;
    return rchan_fail_with(
        RCHAN_LIMIT, "%d more workers need %zu descriptors, but the limit is %zu; raise ulimit -n",
        count, needed, descriptor_limit());
}

/* By its own name, so that ps shows that, unless the file has been replaced since. */
static const char *running_program(char path[static PATH_MAX]) {
    ssize_t length = readlink(OWN_EXECUTABLE, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    return access(path, X_OK) ? OWN_EXECUTABLE : path;
}

/* The kernel marks the name of a file that has been replaced. */
const char *command_line_program(char path[static PATH_MAX]) {
    char *mark = running_program(path) == path ? NULL : strrchr(path, ' ');
    if (mark && !strcmp(mark, " (deleted)"))
        *mark = '\0';
    return path;
}

char *const *command_line_arguments(void) { return command_line + (command_line[0] != NULL); }

static char **environment_with(char *variable) {
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **variables = calloc(count + 2, sizeof *variables);
    for (size_t i = 0; variables && i <= count; i++)
        variables[i] = i < count ? environ[i] : variable;
    return variables;
}

struct generator {
    const char *path;
    char *const *words;
    int worker; /* or 0 */
    const void *input;
    size_t input_size;
};

static bool arrange_input(posix_spawn_file_actions_t *actions, const struct generator *generator,
                          int lifeline) {
    if (!generator->worker)
        return !fcntl(lifeline, F_SETSIG, SIGTERM) && !fcntl(lifeline, F_SETFL, O_ASYNC) &&
               !posix_spawn_file_actions_adddup2(actions, lifeline, STDIN_FILENO);
    /* Onto itself, which keeps it open across exec. */
    return !posix_spawn_file_actions_adddup2(actions, lifeline, lifeline) &&
           !posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
}

/* Returns an errno. */
static int launch(pid_t *pid, const struct generator *generator, int pipes[PIPE_COUNT][2]) {
    int lifeline = pipes[LIFELINE_PIPE][READ_END];
    char variable[64];
    snprintf(variable, sizeof variable, WORKER_VARIABLE "=%d,%d", generator->worker, lifeline);
    char **variables = environment_with(generator->worker ? variable : NULL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_t attributes; /* this thread may be one of ours, which block every signal */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | (generator->worker ? 0 : POSIX_SPAWN_SETSID));
    posix_spawnattr_setsigmask(&attributes, &process.calls.signals);
    int error = ENOMEM;
    if (variables &&
        !posix_spawn_file_actions_adddup2(&actions, pipes[OUTPUT_PIPE][WRITE_END], STDOUT_FILENO) &&
        !posix_spawn_file_actions_adddup2(&actions, pipes[ERROR_PIPE][WRITE_END], STDERR_FILENO) &&
        arrange_input(&actions, generator, lifeline))
        error = posix_spawnp(pid, generator->path, &actions, &attributes, generator->words, variables);
    if (!error && !generator->worker)
        fcntl(lifeline, F_SETOWN, -*pid);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(variables);
    return error;
}

/* A child inherits its CPUs, so every thread that it ever has is in place from the start. */
static int launch_on(const struct cpus *cpus, pid_t *pid, const struct generator *generator,
                     int pipes[PIPE_COUNT][2]) {
    struct cpus before;
    int error = cpus ? cpus_enter(cpus, &before) : 0;
    if (error)
        return error;
    error = launch(pid, generator, pipes);
    if (cpus)
        cpus_enter(&before, NULL);
    return error;
}

static void close_descriptors(const struct child *child) {
    descriptor_close(child->lifeline);
    descriptor_close(child->relay.ended);
    for (int i = 0; i < RELAY_STREAMS; i++)
        descriptor_close(child->relay.pipes[i]);
}

/* Returns an errno. */
static int start_child(struct child *child, pid_t *pid, const struct generator *generator,
                       const struct cpus *cpus) {
    int pipes[PIPE_COUNT][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    int ended = eventfd(0, EFD_CLOEXEC);
    bool ready = ended >= 0;
    for (int i = 0; i < PIPE_COUNT; i++)
        ready = ready && !pipe2(pipes[i], O_CLOEXEC);
    ready = ready && write(pipes[LIFELINE_PIPE][WRITE_END], generator->input, generator->input_size) > 0;
    child->lifeline = pipes[LIFELINE_PIPE][WRITE_END];
    child->relay = (struct relay){generator->worker,
                                  {pipes[OUTPUT_PIPE][READ_END], pipes[ERROR_PIPE][READ_END]},
                                  ended,
                                  .intercept = child->relay.intercept,
                                  .context = child->relay.context};
    int error = ready ? relay_start(&child->relay) : errno;
    if (ready && !error && (error = launch_on(cpus, pid, generator, pipes)))
        relay_finish(&child->relay);
    descriptor_close(pipes[OUTPUT_PIPE][WRITE_END]);
    descriptor_close(pipes[ERROR_PIPE][WRITE_END]);
    descriptor_close(pipes[LIFELINE_PIPE][READ_END]);
    if (error)
        close_descriptors(child);
    else
        replace_lifeline(0, child->lifeline);
    return error;
}

static rchan_status status_of(int error) {
    return error == EAGAIN || error == EMFILE ? RCHAN_LIMIT : RCHAN_IO;
}

rchan_status child_spawn_worker(struct child *child, pid_t *pid, struct briefing briefing,
                          rchan_pin pin) {
    struct role *role = &briefing.role;
    struct cpus cpus;
    char path[PATH_MAX];
    rchan_status status =
        pin ? placement_of_worker(&cpus, &role->node, pin, role->rank, role->threads) : RCHAN_OK;
    if (status)
        return status;
    struct generator generator = {running_program(path), command_line, role->credentials.id, &briefing,
                            sizeof briefing};
    int error = start_child(child, pid, &generator, pin ? &cpus : NULL);
    return error ? rchan_fail_with(status_of(error), "cannot start worker %d: %s", generator.worker,
                                   strerror(error))
                 : RCHAN_OK;
}

rchan_status spawn_command(struct child *child, pid_t *pid, char *const *words, const char *input) {
    int error =
        start_child(child, pid, &(struct generator){*words, words, 0, input, strlen(input)}, NULL);
    return error ? rchan_fail_with(status_of(error), "cannot run %s: %s", *words, strerror(error))
                 : RCHAN_OK;
}

void spawn_finish(struct child *child) {
    relay_finish(&child->relay);
    replace_lifeline(child->lifeline, 0);
    close_descriptors(child);
}
