/* A child process's life, from both sides:
 *
 * 1. The parent makes a "parent pipe" to the child, and writes the child's input into it. That is a
 *    worker's config, or a command's copy of the cluster file. Both hold the cluster's secret,
 *    which must not appear in argv, or in a worker's environment.
 * 2. The parent starts a thread that forwards the child's output, and then calls posix_spawn.
 * 3. A worker finds its id and the parent pipe in RCHAN_WORKER, and reads its config before main
 *    runs. A command has the parent pipe as its stdin.
 * 4. The parent keeps the pipe open. If the parent ends, for whatever reason, the pipe closes and
 *    the kernel signals the child: SIGKILL for a worker, and SIGTERM for a command.
 * 5. The caller waits for the child's exit, reaps it, and calls child_finish.
 *
 * This file takes no locks. Each child has its own forwarding thread, so a slow reader of the
 * output stalls no thread that does other work. */
#include "runtime/cluster/child.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/placement/placement.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define OWN_EXECUTABLE "/proc/self/exe"
#define WORKER_VARIABLE "RCHAN_WORKER" /* its value is "ID,DESCRIPTOR" */

/* This process's command line. */

static char **command_line; /* the pointers and their strings are one allocation */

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
    command_line = calloc(1, size);
    if (!command_line)
        return fail_memory();
    char *text = (char *)(command_line + argc + 1);
    for (int i = 0; i < argc && argv[i]; i++) {
        command_line[i] = text;
        text = stpcpy(text, argv[i]) + 1;
    }
    return RCHAN_OK;
}

/* Returns a path that runs this very build. It prefers the program's own path, which ps then shows,
 * and falls back on OWN_EXECUTABLE if the file has been deleted or replaced. */
static const char *running_program(char path[static PATH_MAX]) {
    ssize_t length = readlink(OWN_EXECUTABLE, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    return access(path, X_OK) ? OWN_EXECUTABLE : path;
}

/* The kernel appends " (deleted)" to the path of an executable that has been replaced. */
const char *command_line_program(char path[static PATH_MAX]) {
    char *suffix = running_program(path) == path ? NULL : strrchr(path, ' ');
    if (suffix && !strcmp(suffix, " (deleted)"))
        *suffix = '\0';
    return path;
}

char *const *command_line_arguments(void) { return command_line + (command_line[0] != NULL); }

/* Forwarding a child's output, in whole lines. */

/* A line that is longer than LINE_CAPACITY is broken in two. If there is no memory for a buffer of
 * that size, lines are broken at SMALL_CAPACITY. */
enum { LINE_CAPACITY = 1 << 20, SMALL_CAPACITY = 2048, PREFIX_CAPACITY = 32 };

/* A process that the child started may go on writing to the pipes, so after the child's exit they
 * are read only this many more times. */
enum { READS_AFTER_EXIT = 32 };

struct stream {
    const struct child *child;
    FILE *out;
    char *buffer; /* `capacity` bytes for input, and then room for one line with its prefix */
    size_t capacity;
    size_t size; /* how much input has not been printed */
    char small_buffer[2 * SMALL_CAPACITY + PREFIX_CAPACITY];
};

/* Prints a line in one write, because stdout and stderr may be the same file. A command's lines get
 * no prefix, since its node agent has added one already, and nor do a private worker's. */
static void print_line(const struct stream *stream, const char *line, size_t size) {
    const struct child *child = stream->child;
    if (stream->out == stderr && child->intercept && child->intercept(child->context, line, size))
        return;
    char *start = stream->buffer + stream->capacity;
    char *end = start;
    if (child->worker_id && !is_private(child->worker_id))
        end += snprintf(start, PREFIX_CAPACITY, "From worker %d: ", child->worker_id);
    end = mempcpy(end, line, size);
    *end++ = '\n';
    bool failed =
        fflush(stream->out) || !fwrite(start, end - start, 1, stream->out) || fflush(stream->out);
    /* This thread blocks all signals. Give the program the one that its own write would cause. */
    if (failed && errno == EPIPE)
        kill(getpid(), SIGPIPE);
}

/* Prints the whole lines in the buffer. With `is_last`, it also prints an unfinished line. */
static void print_lines(struct stream *stream, bool is_last) {
    char *line = stream->buffer;
    char *end = line + stream->size;
    while (line < end) {
        char *newline = memchr(line, '\n', end - line);
        if (!newline && !is_last && (size_t)(end - line) < stream->capacity)
            break;
        print_line(stream, line, (newline ? newline : end) - line);
        line = newline ? newline + 1 : end;
    }
    stream->size = end - line;
    memmove(stream->buffer, line, stream->size);
}

/* Reads from the pipe once, and returns false at the end of the stream. */
static bool forward_some(struct stream *stream, int pipe) {
    if (!stream->buffer) {
        char *large = malloc((size_t)2 * LINE_CAPACITY + PREFIX_CAPACITY);
        stream->buffer = large ? large : stream->small_buffer;
        stream->capacity = large ? LINE_CAPACITY : SMALL_CAPACITY;
    }
    ssize_t size = read(pipe, stream->buffer + stream->size, stream->capacity - stream->size);
    if (size <= 0)
        return false;
    stream->size += size;
    print_lines(stream, false);
    return true;
}

static void *forward_output(void *argument) {
    const struct child *child = argument;
    struct stream streams[OUTPUT_STREAMS] = {{child, stdout}, {child, stderr}};
    struct pollfd watched[] = {{child->output_pipes[0], POLLIN},
                               {child->output_pipes[1], POLLIN},
                               {child->exit_event, POLLIN}};
    for (int reads_left = READS_AFTER_EXIT; reads_left > 0;) {
        int ready = poll(watched, OUTPUT_STREAMS + 1, -1);
        for (int i = 0; ready > 0 && i < OUTPUT_STREAMS; i++)
            if (watched[i].revents && !forward_some(&streams[i], watched[i].fd))
                watched[i].fd = -1;
        /* If only the exit event is ready, then both pipes are empty. */
        if (ready > 0 && watched[OUTPUT_STREAMS].revents)
            reads_left = ready == 1 ? 0 : reads_left - 1;
    }
    for (int i = 0; i < OUTPUT_STREAMS; i++) {
        if (streams[i].size)
            print_lines(&streams[i], true);
        if (streams[i].capacity == LINE_CAPACITY)
            free(streams[i].buffer);
    }
    return NULL;
}

/* The parent pipes. If the program forks, the copy must close their write ends, or it would keep
 * the workers alive after the master's end. A fork handler cannot safely take a lock, so they are
 * listed in this array of atomics, where 0 is a free slot. */

static atomic_int parent_pipes[2 * MAX_WORKERS];

static void replace_parent_pipe(int from, int to) {
    for (int i = 0; i < 2 * MAX_WORKERS; i++)
        if (atomic_compare_exchange_strong(&parent_pipes[i], &(int){from}, to))
            return;
}

static void close_parent_pipes(void) {
    for (int i = 0; i < 2 * MAX_WORKERS; i++)
        if (parent_pipes[i])
            close(atomic_exchange(&parent_pipes[i], 0));
}

__attribute__((constructor)) static void register_fork_handler(void) {
    pthread_atfork(NULL, NULL, close_parent_pipes);
}

/* Spawning. The static functions that return an int return 0 or an errno. */

/* A worker costs its parent three pipes and an eventfd. The ZeroMQ link, which needs more than the
 * rings do, adds a mailbox and two connections. */
enum { DESCRIPTORS_PER_WORKER = 7, DESCRIPTORS_SPARE = 16 };

enum { READ_END, WRITE_END };

struct spawn {
    const char *path;
    char *const *words;
    int worker_id; /* 0 for a launcher's command */
    const void *input;
    size_t input_size;
    char *const *variables;       /* to set in a command's environment */
    const char *worker_variables; /* a packed list, from which a worker's turn chooses */
    int turn;
    int stdout_pipe[2], stderr_pipe[2], parent_pipe[2];
};

rchan_status child_check_descriptors(int workers, int extra) {
    size_t needed = (size_t)workers * DESCRIPTORS_PER_WORKER + extra + DESCRIPTORS_SPARE;
    DIR *open_now = opendir("/proc/self/fd");
    if (!open_now && errno == EMFILE)
        needed += descriptor_limit();
    while (open_now && readdir(open_now))
        needed++;
    if (open_now)
        closedir(open_now);
    if (needed <= descriptor_limit())
        return RCHAN_OK;
    return rchan_fail_with(
        RCHAN_LIMIT, "%d more workers need %zu descriptors, but the limit is %zu; raise ulimit -n",
        workers, needed, descriptor_limit());
}

/* Returns a copy of `environ` in which each "NAME=value" of `added`, which ends with NULL, takes
 * the place of any variable of that name. Free only the array. */
static char **environment_with(char *const *added) {
    size_t count = 0;
    size_t added_count = 0;
    while (environ && environ[count])
        count++;
    while (added[added_count])
        added_count++;
    char **variables = calloc(count + added_count + 1, sizeof *variables);
    if (variables && count)
        memcpy(variables, environ, count * sizeof *variables);
    for (; variables && *added; added++) {
        char **place = variables;
        while (*place && strncmp(*place, *added, strcspn(*added, "=") + 1) != 0)
            place++;
        *place = *added;
    }
    return variables;
}

/* Arranges for the child to get its ends of the three pipes. Returns false on failure. */
static bool pass_pipes(posix_spawn_file_actions_t *actions, const struct spawn *spawn) {
    int input = spawn->parent_pipe[READ_END];
    if (posix_spawn_file_actions_adddup2(actions, spawn->stdout_pipe[WRITE_END], STDOUT_FILENO) ||
        posix_spawn_file_actions_adddup2(actions, spawn->stderr_pipe[WRITE_END], STDERR_FILENO))
        return false;
    /* A command knows nothing of the parent pipe, so its signal is set up from here. */
    if (!spawn->worker_id)
        return !fcntl(input, F_SETSIG, SIGTERM) && !fcntl(input, F_SETFL, O_ASYNC) &&
               !posix_spawn_file_actions_adddup2(actions, input, STDIN_FILENO);
    /* Duplicating a descriptor onto itself keeps it open across exec. */
    return !posix_spawn_file_actions_adddup2(actions, input, input) &&
           !posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
}

static int spawn_process(pid_t *pid, const struct spawn *spawn) {
    int input = spawn->parent_pipe[READ_END];
    char variable[64];
    snprintf(variable, sizeof variable, WORKER_VARIABLE "=%d,%d", spawn->worker_id, input);
    char **own = variables_for_turn(spawn->worker_variables, spawn->turn, variable);
    char **variables = own ? environment_with(spawn->worker_id ? own : spawn->variables) : NULL;
    free(own);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | (spawn->worker_id ? 0 : POSIX_SPAWN_SETSID));
    /* The child gets the program's signal mask, since this thread may block every signal. */
    posix_spawnattr_setsigmask(&attributes, &driver_pool(CALL_POOL)->signals);
    int error = ENOMEM;
    if (variables && pass_pipes(&actions, spawn))
        error = posix_spawnp(pid, spawn->path, &actions, &attributes, spawn->words, variables);
    if (!error && !spawn->worker_id)
        fcntl(input, F_SETOWN, -*pid); /* the signal goes to the command's whole process group */
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(variables);
    return error;
}

/* Spawns the child on these CPUs. A child inherits the CPUs of the thread that spawns it, so this
 * thread binds itself for a moment. That puts every thread of the child in place from its start. */
static int spawn_process_on(const struct cpus *cpus, pid_t *pid, const struct spawn *spawn) {
    struct cpus before;
    int error = cpus_bind_thread(cpus, &before);
    if (error)
        return error;
    error = spawn_process(pid, spawn);
    cpus_bind_thread(&before, NULL);
    return error;
}

/* Opens the child's descriptors, and writes its input. Any that it could not open are -1. */
static int open_descriptors(struct child *child, struct spawn *spawn) {
    int *pipes[] = {spawn->stdout_pipe, spawn->stderr_pipe, spawn->parent_pipe};
    child->exit_event = eventfd(0, EFD_CLOEXEC);
    bool is_open = child->exit_event >= 0;
    for (size_t i = 0; i < sizeof pipes / sizeof *pipes; i++) {
        pipes[i][READ_END] = pipes[i][WRITE_END] = -1;
        is_open = is_open && !pipe2(pipes[i], O_CLOEXEC);
    }
    child->output_pipes[0] = spawn->stdout_pipe[READ_END];
    child->output_pipes[1] = spawn->stderr_pipe[READ_END];
    child->parent_pipe = spawn->parent_pipe[WRITE_END];
    return is_open && write(child->parent_pipe, spawn->input, spawn->input_size) > 0 ? 0 : errno;
}

static void close_descriptors(const struct child *child) {
    descriptor_close(child->parent_pipe);
    descriptor_close(child->exit_event);
    for (int i = 0; i < OUTPUT_STREAMS; i++)
        descriptor_close(child->output_pipes[i]);
}

static int start_child(struct child *child, pid_t *pid, struct spawn *spawn,
                       const struct cpus *cpus) {
    child->worker_id = spawn->worker_id;
    int error = open_descriptors(child, spawn);
    if (!error)
        error = thread_start(&child->forwarding_thread, forward_output, child);
    bool is_forwarding = !error;
    if (!error)
        error = cpus ? spawn_process_on(cpus, pid, spawn) : spawn_process(pid, spawn);
    descriptor_close(spawn->stdout_pipe[WRITE_END]);
    descriptor_close(spawn->stderr_pipe[WRITE_END]);
    descriptor_close(spawn->parent_pipe[READ_END]);
    if (!error)
        replace_parent_pipe(0, child->parent_pipe);
    else if (is_forwarding)
        child_finish(child);
    else
        close_descriptors(child);
    return error;
}

/* Fails because of an errno. The format takes `subject`, and then the text of the errno. */
#define fail_spawn(error, format, subject)                                                   \
    rchan_fail_with((error) == EAGAIN || (error) == EMFILE ? RCHAN_LIMIT : RCHAN_IO, format, \
                    subject, strerror(error))

rchan_status child_spawn_worker(struct child *child, pid_t *pid, struct worker_config config,
                                rchan_pin pin, const char *variables, int turn) {
    struct process_config *process = &config.process;
    int id = process->credentials.id;
    struct cpus cpus;
    char path[PATH_MAX];
    if (pin)
        TRY(placement_of_worker(&cpus, &process->node, pin, process->rank, process->threads));
    struct spawn spawn = {running_program(path),         command_line, id, &config, sizeof config,
                          .worker_variables = variables, .turn = turn};
    int error = start_child(child, pid, &spawn, pin ? &cpus : NULL);
    return error ? fail_spawn(error, "cannot start worker %d: %s", id) : RCHAN_OK;
}

rchan_status child_spawn_command(struct child *child, pid_t *pid, char *const *words,
                                 const char *input, char *const *variables) {
    struct spawn spawn = {*words, words, 0, input, strlen(input), variables};
    int error = start_child(child, pid, &spawn, NULL);
    return error ? fail_spawn(error, "cannot run %s: %s", *words) : RCHAN_OK;
}

int child_watch(void *(*watch)(void *argument), void *argument, pid_t to_kill) {
    int error = thread_start(NULL, watch, argument);
    if (!error)
        return 0;
    kill(to_kill, SIGKILL);
    watch(argument);
    return error;
}

void child_finish(struct child *child) {
    eventfd_write(child->exit_event, 1);
    pthread_join(child->forwarding_thread, NULL);
    replace_parent_pipe(child->parent_pipe, 0);
    close_descriptors(child);
}

/* The worker's side. */

static struct worker_config own_config; /* its protocol version is 0 if it could not be read */

/* Has the kernel send SIGKILL when the pipe closes, which ends even a worker that is stopped or
 * stuck. PR_SET_PDEATHSIG would not do, because it fires when the spawning thread ends. */
static bool die_with_parent(int pipe) {
    return !fcntl(pipe, F_SETFD, FD_CLOEXEC) && !fcntl(pipe, F_SETOWN, getpid()) &&
           !fcntl(pipe, F_SETSIG, SIGKILL) && !fcntl(pipe, F_SETFL, O_ASYNC | O_NONBLOCK);
}

static void read_own_config(int pipe) {
    if (!die_with_parent(pipe) || read(pipe, &own_config, sizeof own_config) != sizeof own_config)
        own_config.process.credentials.version = 0;
    else if (poll(&(struct pollfd){pipe, POLLIN}, 1, 0) > 0)
        _exit(EXIT_FAILURE); /* the pipe closed before the signal was set up */
}

/* This runs before main for two reasons. The program may be slow to reach rchan_init, and it may
 * start other programs, which must not inherit the variable and take themselves for workers. */
__attribute__((constructor)) static void read_worker_variable(void) {
    const char *variable = getenv(WORKER_VARIABLE);
    if (!variable)
        return;
    char *end = NULL;
    int id = (int)strtol(variable, &end, 10);
    if (id > MASTER && *end == ',') {
        driver_set_id(id);
        read_own_config((int)strtol(end + 1, NULL, 10));
        setvbuf(stdout, NULL, _IOLBF, 0);
    }
    unsetenv(WORKER_VARIABLE);
}

rchan_status spawned_config(struct worker_config *out) {
    if (own_config.process.credentials.version != PROTOCOL_VERSION)
        return rchan_fail_with(
            RCHAN_INVALID,
            WORKER_VARIABLE " is set, but no master of this build of rchan started this process");
    *out = own_config;
    return RCHAN_OK;
}
