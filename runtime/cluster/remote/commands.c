/* The life of a launcher's command:
 *
 * 1. commands_start writes a shell script that runs this program as a node agent, and calls the
 *    launcher. The launcher calls rchan_launch_run for each command that it wants run.
 * 2. rchan_launch_run gives the command an id, and registers its workers under that id. It spawns
 *    the command with a copy of the cluster file on stdin, and that copy includes the id.
 * 3. Each node agent that the command starts shows the id to the join server, which assigns it some
 *    of those workers.
 * 4. When the command exits, any of its workers that have no node agent are declared gone. The
 *    others live on, because a node agent does not need its command once it has joined.
 * 5. The command's record is freed once its last output has been forwarded.
 *
 * The core's lock guards the list of commands, and each launch's `held_stderr`. Nothing here queues
 * a message but worker_register. Each command has a thread that waits for its exit. */
#include "runtime/cluster/remote/commands.h"

#include "common/buffer.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"

#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

/* How long a command has to exit by itself, and again after SIGTERM. After a failed launch, the
 * first of those waits is the shorter one. */
enum { EXIT_WAIT_MS = 4000, FAILED_EXIT_WAIT_MS = 1000 };

enum { MAX_WORDS = 256 };

/* Linux's limit on one word of a command, less what a launcher may put around the script. */
enum { MAX_SCRIPT_BYTES = 127 << 10 };

struct command {
    struct command *prev, *next;
    int id;
    int copies; /* how many node agents it starts */
    char name[48], where[256];
    struct launch *launch; /* NULL once the launch has finished */
    struct child child;
    pid_t pid; /* 0 before it is spawned, and once it is reaped; it leads a process group */
};

static struct command *commands;
static int last_command_id;

/* The script. */

/* If the node agent fails, the script prints this on stderr, with the status and the host. */
#define SCRIPT_FAILURE "rchan: the program exited with status "

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Writes the text as one shell word, followed by a space. The login shell may be csh or fish, which
 * treat ! and \ specially even within single quotes, so those are escaped outside the quotes. */
static void write_quoted(FILE *out, const char *text) {
    fputc('\'', out);
    for (; *text; text++)
        fprintf(out, strchr("'!\\", *text) ? "'\\%c'" : "%c", *text);
    fputs("' ", out);
}

/* Returns whether the script must set this "NAME=value". ssh does not pass on variables itself. */
static bool is_passed_on(const char *variable) {
    return variable[strspn(variable, NAME_CHARACTERS)] == '=' &&
           (!strncmp(variable, "LD_LIBRARY_PATH=", 16) ||
            (!strncmp(variable, "RCHAN_", 6) && strncmp(variable, "RCHAN_HOSTNAME=", 15) != 0));
}

/* If the other host lacks the working directory, sh says so and goes on. The script does not exec
 * the program, because sh must remain to print SCRIPT_FAILURE. */
static void write_script(FILE *out) {
    char path[PATH_MAX];
    if (getcwd(path, sizeof path)) {
        fputs("cd ", out);
        write_quoted(out, path);
        fputs("; ", out);
    }
    for (char **variable = environ; variable && *variable; variable++) {
        if (is_passed_on(*variable)) {
            fprintf(out, "%.*s=", (int)strcspn(*variable, "="), *variable);
            write_quoted(out, strchr(*variable, '=') + 1);
        }
    }
    fputs("RCHAN_JOIN=- ", out);
    write_quoted(out, command_line_program(path));
    for (char *const *argument = command_line_arguments(); *argument; argument++)
        write_quoted(out, *argument);
    fputs("|| echo \"" SCRIPT_FAILURE "$? on $(uname -n)\" >&2", out);
}

/* Gives the script, and the script quoted as one shell word. The caller releases both. */
static rchan_status make_script(const char **script, const char **quoted) {
    char *both = NULL;
    size_t size = 0;
    FILE *out = memory_stream_open(&both, &size);
    if (!out)
        return fail_memory();
    write_script(out);
    *script = fflush(out) ? NULL : text_new(both, size);
    size_t script_size = size;
    if (*script)
        write_quoted(out, *script);
    bool is_whole = !ferror(out);
    *quoted = !fclose(out) && is_whole && *script ? text_copy(both + script_size) : NULL;
    free(both);
    return *quoted ? RCHAN_OK : fail_memory();
}

/* Watching a command. */

/* With the core's lock held: has the join server declare gone those of the command's workers that
 * have no node agent yet. With `agent_has_exited`, it does the same for those that have one. */
static void fail_workers(const struct command *command, const char *cause, bool agent_has_exited) {
    for (struct worker *worker = workers_first(); worker; worker = worker->next) {
        struct remote *remote = &worker->remote;
        bool has_failed = remote->agent ? agent_has_exited : !remote->kill_requested;
        if (remote->command_id != command->id || !has_failed)
            continue;
        snprintf(remote->exit_reason, EXIT_REASON_CAPACITY, "%s (%.120s)",
                 remote->agent ? "lost its node agent" : "failed", cause);
        remote->agent = NULL;
        worker->replace_dead = false;
        worker_kill(worker);
    }
}

/* Appends a line to the launch's held stderr. Returns false if the launch has finished, or if the
 * line does not fit. */
static bool hold_line(const struct command *command, const char *line, size_t size) {
    if (!command->launch)
        return false;
    char *held = command->launch->held_stderr;
    size_t room = sizeof command->launch->held_stderr - strlen(held);
    if (size + strlen(command->where) + 8 >= room)
        return false;
    size -= size && line[size - 1] == '\r';
    snprintf(held + strlen(held), room, "\n  %s: %.*s", command->where, (int)size, line);
    return true;
}

/* The command's `intercept` callback. srun keeps running when one of its tasks fails, so
 * SCRIPT_FAILURE may be the only sign that a node agent has exited. The line does not say which one
 * it was, so workers that have a node agent are failed only if the command started just one. */
static bool on_stderr_line(void *context, const char *line, size_t size) {
    struct command *command = context;
    char text[EXIT_REASON_CAPACITY];
    snprintf(text, sizeof text, "%.*s", (int)size, line);
    struct core *core = driver_lock();
    bool is_held = hold_line(command, line, size);
    if (!strncmp(text, SCRIPT_FAILURE, strlen(SCRIPT_FAILURE)))
        fail_workers(command, text + strlen("rchan: "), command->copies == 1);
    core_unlock(core);
    return is_held;
}

static void free_command(struct command *command) {
    ASSERT_LOCKED(driver_core());
    DL_DELETE(commands, command);
    free(command);
    driver_signal_change();
}

/* The command's last output is read before its exit fails any worker, because a SCRIPT_FAILURE line
 * gives a better cause. */
static void *watch_command(void *argument) {
    struct command *command = argument;
    char exit_reason[EXIT_REASON_CAPACITY];
    char cause[sizeof command->name + EXIT_REASON_CAPACITY];
    child_await_exit(command->pid, exit_reason);
    snprintf(cause, sizeof cause, "%s %s", command->name, exit_reason);
    struct core *core = driver_lock();
    waitpid(command->pid, NULL, WNOHANG);
    command->pid = 0;
    core_unlock(core);
    child_finish(&command->child);
    core_lock(core);
    fail_workers(command, cause, false);
    free_command(command);
    core_unlock(core);
    return NULL;
}

/* Starting commands. */

/* Lists the command, even if this fails, and registers its workers. */
static rchan_status register_command(struct command *command, int workers) {
    struct launch *launch = command->launch;
    struct worker worker = worker_from_plan(launch->plan);
    worker.is_remote = true;
    memcpy(worker.host, command->where, sizeof worker.host);
    rchan_status status = RCHAN_OK;
    struct core *core = driver_lock();
    worker.remote.command_id = command->id = ++last_command_id;
    DL_APPEND(commands, command);
    for (int i = 0; !status && i < workers; i++) {
        status = worker_register(&launch->pending[launch->pending_count], &worker);
        launch->pending_count += !status;
    }
    core_send_and_unlock(core);
    return status;
}

/* Spawns the command, with the user's flags inserted among its words. */
static rchan_status spawn_command(struct command *command, pid_t *pid,
                                  const struct command_spec *spec) {
    struct cluster_file file = *command->launch->cluster_file;
    char input[CLUSTER_FILE_CAPACITY];
    char variable[sizeof CLUSTER_FILE_VARIABLE + CLUSTER_FILE_CAPACITY];
    file.command_id = command->id;
    file.workers = spec->workers_each;
    TRY(cluster_file_format(input, &file));
    snprintf(variable, sizeof variable, CLUSTER_FILE_VARIABLE "=%.*s", (int)strcspn(input, "\n"),
             input);
    char *variables[] = {(char *)spec->variable, NULL, NULL};
    if (spec->exports_cluster_file)
        variables[spec->variable ? 1 : 0] = variable;
    const char *given_flags = command->launch->plan->options.flags;
    char *flags = strdup(given_flags ? given_flags : "");
    if (!flags)
        return fail_memory();
    const char *const *words = spec->words;
    char *all[MAX_WORDS + 1] = {0};
    size_t count = 0;
    while (count < spec->flags_at)
        all[count++] = (char *)*words++;
    for (char *rest = flags; count < MAX_WORDS && rest;) {
        char *flag = strsep(&rest, " \t");
        if (*flag)
            all[count++] = flag;
    }
    while (count < MAX_WORDS && *words)
        all[count++] = (char *)*words++;
    rchan_status status =
        count == MAX_WORDS ? rchan_fail_with(RCHAN_LIMIT, "a launcher's command has too many words")
                           : child_spawn_command(&command->child, pid, all, input, variables);
    free(flags);
    return status;
}

rchan_status rchan_launch_run(const rchan_launch_request *request, const char *const *words,
                              const char *where, int copies, int workers_each) {
    if (!request || !words || !*words || !where)
        return fail_null(request && where ? "the command" : request ? "where" : "the request");
    return commands_run((struct launch *)request,
                        &(struct command_spec){.words = words,
                                               .flags_at = 1,
                                               .where = where,
                                               .copies = copies,
                                               .workers_each = workers_each});
}

rchan_status commands_run(struct launch *launch, const struct command_spec *spec) {
    int copies = spec->copies;
    int workers_each = spec->workers_each;
    int left = launch->request.workers - launch->pending_count;
    if (copies < 1 || workers_each < 1 || (int64_t)copies * workers_each > left)
        return rchan_fail_with(RCHAN_INVALID,
                               "the launcher starts %d times %d workers, but %d are left to start",
                               copies, workers_each, left);
    struct command *command = malloc(sizeof *command);
    if (!command)
        return fail_memory();
    *command = (struct command){.copies = copies,
                                .launch = launch,
                                .child = {.intercept = on_stderr_line, .context = command}};
    snprintf(command->name, sizeof command->name, "%s", *spec->words);
    snprintf(command->where, sizeof command->where, "%s", spec->where);
    pid_t pid = 0;
    rchan_status status = register_command(command, copies * workers_each);
    if (!status)
        status = spawn_command(command, &pid, spec);
    struct core *core = driver_lock();
    command->pid = pid;
    if (status)
        free_command(command);
    core_unlock(core);
    TRY(status);
    if (!child_watch(watch_command, command, -pid))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_LIMIT, "cannot start a thread to watch %s", *spec->words);
}

rchan_status commands_start(struct launch *launch) {
    rchan_launch_request *request = &launch->request;
    struct launch_plan *plan = launch->plan;
    RCHAN_AUTO const char *script = NULL;
    RCHAN_AUTO const char *quoted = NULL;
    /* This launch goes on round the hosts from where the earlier launches stopped. */
    struct core *core = driver_lock();
    for (const struct worker *worker = workers_first(); worker; worker = worker->next)
        launch->earlier_workers += worker->remote.command_id != 0;
    core_unlock(core);
    hosts_distribute(&plan->hosts, launch->earlier_workers, request->workers);
    TRY(make_script(&script, &quoted));
    if (strlen(quoted) > MAX_SCRIPT_BYTES)
        return rchan_fail_with(RCHAN_LIMIT,
                               "the program's arguments take %zu KiB when quoted, but a launcher "
                               "passes on 127 at most; give a folder or a list file instead",
                               strlen(quoted) >> 10);
    *request =
        (rchan_launch_request){request->workers, plan->hosts.at, plan->hosts.count, script, quoted};
    TRY(plan->launcher->start(request, plan->launcher->context));
    if (launch->pending_count < request->workers)
        return rchan_fail_with(RCHAN_INVALID, "the launcher %s started %d of %d workers",
                               plan->launcher->name, launch->pending_count, request->workers);
    return RCHAN_OK;
}

/* Ending commands. The static functions need the core's lock held. They act on the commands of one
 * launch, or on all commands if `launch` is NULL. */

/* Sends the signal, unless it is 0. Returns whether any of those commands is still listed. */
static bool signal_commands(const struct launch *launch, int signal_number) {
    ASSERT_LOCKED(driver_core());
    bool any = false;
    for (const struct command *command = commands; command; command = command->next) {
        bool is_chosen = !launch || command->launch == launch;
        if (is_chosen && command->pid && signal_number)
            kill(-command->pid, signal_number);
        any |= is_chosen;
    }
    return any;
}

static void await_commands(const struct launch *launch, int timeout_ms) {
    int64_t deadline = deadline_after(timeout_ms);
    while (signal_commands(launch, 0) && driver_await_change(deadline, false))
        continue;
}

static void end_commands(const struct launch *launch, int first_wait_ms) {
    await_commands(launch, first_wait_ms);
    signal_commands(launch, SIGTERM);
    await_commands(launch, EXIT_WAIT_MS);
    signal_commands(launch, SIGKILL);
    await_commands(launch, RCHAN_FOREVER);
}

rchan_status commands_finish_launch(struct launch *launch, rchan_status status) {
    if (!launch->cluster_file)
        return status;
    struct core *core = driver_lock();
    if (status)
        end_commands(launch, FAILED_EXIT_WAIT_MS);
    for (struct command *command = commands; command; command = command->next)
        if (command->launch == launch)
            command->launch = NULL;
    core_unlock(core);
    if (status)
        return rchan_fail_with(status, "%s%s", rchan_error(), launch->held_stderr);
    /* Each held line is "  HOST: TEXT". A worker's line is printed without the host, as usual. */
    for (char *rest = launch->held_stderr; rest;) {
        const char *line = strsep(&rest, "\n");
        bool is_from_worker = strstr(line, ": From worker ");
        if (*line)
            fprintf(stderr, "%s\n", is_from_worker ? strstr(line, "From worker ") : line + 2);
    }
    return RCHAN_OK;
}

void command_end_if_unused(int command_id) {
    for (const struct worker *worker = workers_first(); worker; worker = worker->next)
        if (worker->remote.command_id == command_id)
            return;
    for (const struct command *command = commands; command; command = command->next)
        if (command->id == command_id && command->pid)
            kill(-command->pid, SIGTERM);
}

void commands_end_all(void) {
    struct core *core = driver_lock();
    end_commands(NULL, EXIT_WAIT_MS);
    core_unlock(core);
}
