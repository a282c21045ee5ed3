#include "runtime/cluster/remote/commands.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/cluster/launchers/script.h"
#include "runtime/cluster/remote/doors.h"

#include <sys/wait.h>
#include <utlist.h>

/* For a command to pass on its last output and end by itself, and then to obey SIGTERM. */
enum { FAILED_PATIENCE_MS = 1000, PATIENCE_MS = 4000, MAX_WORDS = 256 };

/* Linux's limit on one word of a command, less what a launcher may put around it. */
enum { LONGEST_SCRIPT = 127 << 10 };

/* The core's lock guards these. One is listed until its last output has been passed on. */
static struct command {
    struct command *prev, *next;
    int ticket, copies;
    char name[48], where[256];
    struct mission *mission; /* until that is concluded */
    struct child child;
    pid_t pid; /* 0 before it is spawned, and once it is reaped */
} * commands;

static int last_ticket;

/* Gives up on the workers whose keepers have not come, or are known to have ended. */
static void give_up(const struct command *command, const char *fate, bool keepers_have_ended) {
    for (struct worker *worker = workers; worker; worker = worker->next) {
        struct remote *remote = &worker->remote;
        if (remote->ticket != command->ticket ||
            (remote->keeper ? !keepers_have_ended : remote->is_doomed))
            continue;
        snprintf(remote->fate, EXIT_REASON_CAPACITY, "%s (%.120s)",
                 remote->keeper ? "lost its keeper" : "failed", fate);
        remote->keeper = NULL;
        worker->replace_dead = false;
        worker_kill(worker);
    }
}

/* srun outlives a task that fails, so the script's own words are the only news of that. They do not
 * say which of several keepers it was. */
static bool intercept(void *context, const char *line, size_t size) {
    struct command *command = context;
    char text[EXIT_REASON_CAPACITY];
    snprintf(text, sizeof text, "%.*s", (int)size, line);
    core_lock(&process.core);
    char *held_stderr = command->mission ? command->mission->held_stderr : NULL;
    size_t room = held_stderr ? sizeof command->mission->held_stderr - strlen(held_stderr) : 0;
    bool is_kept = size + strlen(command->where) + 8 < room;
    if (is_kept)
        snprintf(held_stderr + strlen(held_stderr), room, "\n  %s: %.*s", command->where,
                 (int)(size - (size && line[size - 1] == '\r')), line);
    if (!strncmp(text, SCRIPT_FAILURE, strlen(SCRIPT_FAILURE)))
        give_up(command, text + strlen("rchan: "), command->copies == 1);
    core_unlock(&process.core);
    return is_kept;
}

static void delist(struct command *command) {
    DL_DELETE(commands, command);
    free(command);
    pthread_cond_broadcast(&process.changed);
}

static void *watch(void *argument) {
    struct command *command = argument;
    char fate[EXIT_REASON_CAPACITY];
    char news[sizeof command->name + EXIT_REASON_CAPACITY];
    child_await_exit(command->pid, fate);
    snprintf(news, sizeof news, "%s %s", command->name, fate);
    core_lock(&process.core);
    waitpid(command->pid, NULL, WNOHANG);
    command->pid = 0;
    core_unlock(&process.core);
    spawn_finish(&command->child);
    core_lock(&process.core);
    give_up(command, news, false);
    delist(command);
    core_unlock(&process.core);
    return NULL;
}

static rchan_status register_command(struct command *command, int count) {
    struct mission *mission = command->mission;
    struct worker draft = mission->draft;
    draft.is_remote = true;
    memcpy(draft.host, command->where, sizeof draft.host);
    rchan_status status = RCHAN_OK;
    core_lock(&process.core);
    draft.remote.ticket = command->ticket = ++last_ticket;
    DL_APPEND(commands, command);
    while (count-- && !(status = worker_enlist(&mission->recruits[mission->enlisted], &draft)))
        mission->enlisted++;
    core_unlock(&process.core);
    return status;
}

static rchan_status spawn(struct command *command, pid_t *pid, const char *const *words,
                          int workers_each) {
    const char *flags = command->mission->plan->options.flags;
    struct invitation invitation = *doors_invitation();
    char input[CLUSTER_FILE_CAPACITY];
    char *all[MAX_WORDS + 1] = {(char *)*words++};
    size_t count = 1;
    char *copy = strdup(flags ? flags : "");
    for (char *rest = copy, *word = NULL;
         count < MAX_WORDS && rest && (word = strsep(&rest, " \t"));)
        if (*word)
            all[count++] = word;
    while (count < MAX_WORDS && *words)
        all[count++] = (char *)*words++;
    invitation.ticket = command->ticket;
    invitation.workers = workers_each;
    rchan_status status = copy ? cluster_file_format(input, &invitation) : fail_memory();
    if (!status)
        status = count == MAX_WORDS
                     ? rchan_fail_with(RCHAN_LIMIT, "a launcher's command has too many words")
                     : spawn_command(&command->child, pid, all, input);
    free(copy);
    return status;
}

rchan_status rchan_launch_run(const rchan_launch_request *request, const char *const *words,
                              const char *where, int copies, int workers_each) {
    struct mission *mission = (struct mission *)request;
    if (!request || !words || !*words || !where)
        return fail_null(request && where ? "the command" : request ? "where" : "the request");
    if (copies < 1 || workers_each < 1 ||
        (int64_t)copies * workers_each > request->workers - mission->enlisted)
        return rchan_fail_with(RCHAN_INVALID,
                               "the launcher starts %d times %d workers, but %d are left to start",
                               copies, workers_each, request->workers - mission->enlisted);
    struct command *command = malloc(sizeof *command);
    if (!command)
        return fail_memory();
    *command = (struct command){.copies = copies,
                                .mission = mission,
                                .child.relay = {.intercept = intercept, .context = command}};
    snprintf(command->name, sizeof command->name, "%s", *words);
    snprintf(command->where, sizeof command->where, "%s", where);
    pid_t pid = 0;
    pthread_t thread;
    rchan_status status = register_command(command, copies * workers_each);
    if (!status)
        status = spawn(command, &pid, words, workers_each);
    core_lock(&process.core);
    command->pid = pid;
    if (status)
        delist(command);
    core_unlock(&process.core);
    if (status)
        return status;
    if (!thread_start(&thread, watch, command))
        return (rchan_status)pthread_detach(thread);
    kill(-pid, SIGKILL);
    watch(command);
    return rchan_fail_with(RCHAN_LIMIT, "cannot start a thread to watch %s", *words);
}

/* Later launches go on round the hosts from where the earlier ones stopped. */
rchan_status commands_start(struct mission *mission) {
    rchan_launch_request *request = &mission->request;
    struct launch_plan *plan = mission->plan;
    RCHAN_AUTO const char *script = NULL;
    RCHAN_AUTO const char *quoted = NULL;
    int launched = 0;
    core_lock(&process.core);
    for (const struct worker *worker = workers; worker; worker = worker->next)
        launched += worker->remote.ticket != 0;
    core_unlock(&process.core);
    hosts_distribute(&plan->hosts, launched, request->workers);
    rchan_status status =
        script_write(&script, &quoted, command_line_program((char[PATH_MAX]){0}), command_line_arguments());
    *request =
        (rchan_launch_request){request->workers, plan->hosts.at, plan->hosts.count, script, quoted};
    if (!status && strlen(quoted) > LONGEST_SCRIPT)
        return rchan_fail_with(RCHAN_LIMIT,
                               "the program's arguments take %zu KiB when quoted, but a launcher "
                               "passes on 127 at most; give a folder or a list file instead",
                               strlen(quoted) >> 10);
    if (!status && !(status = plan->launcher->start(request, plan->launcher->context)) &&
        mission->enlisted < request->workers)
        status = rchan_fail_with(RCHAN_INVALID, "the launcher %s started %d of %d workers",
                                 plan->launcher->name, mission->enlisted, request->workers);
    return status;
}

/* Those of a mission, or with NULL all. Gives whether there are any. */
static bool signal_all(const struct mission *mission, int signal_number) {
    bool any = false;
    for (const struct command *command = commands; command; command = command->next) {
        bool is_among = !mission || command->mission == mission;
        if (is_among && command->pid && signal_number)
            kill(-command->pid, signal_number);
        any |= is_among;
    }
    return any;
}

static void await_all(const struct mission *mission, int timeout_ms) {
    int64_t deadline = deadline_after(timeout_ms);
    while (signal_all(mission, 0) &&
           condition_wait(&process.changed, &process.core.mutex, deadline))
        continue;
}

static void end_all(const struct mission *mission, int patience_ms) {
    await_all(mission, patience_ms);
    signal_all(mission, SIGTERM);
    await_all(mission, PATIENCE_MS);
    signal_all(mission, SIGKILL);
    await_all(mission, RCHAN_FOREVER);
}

rchan_status commands_conclude(struct mission *mission, rchan_status status) {
    if (!mission->request.script)
        return status;
    core_lock(&process.core);
    if (status)
        end_all(mission, FAILED_PATIENCE_MS);
    for (struct command *command = commands; command; command = command->next)
        if (command->mission == mission)
            command->mission = NULL;
    core_unlock(&process.core);
    if (status)
        return rchan_fail_with(status, "%s%s", rchan_error(), mission->held_stderr);
    for (char *rest = mission->held_stderr, *line = NULL; (line = strsep(&rest, "\n"));)
        if (*line)
            fprintf(stderr, "%s\n",
                    strstr(line, ": From worker ") ? strstr(line, "From worker ") : line + 2);
    return RCHAN_OK;
}

void command_end_if_unused(int ticket) {
    for (const struct worker *worker = workers; worker; worker = worker->next)
        if (worker->remote.ticket == ticket)
            return;
    for (const struct command *command = commands; command; command = command->next)
        if (command->ticket == ticket && command->pid)
            kill(-command->pid, SIGTERM);
}

void commands_end_all(void) {
    core_lock(&process.core);
    end_all(NULL, PATIENCE_MS);
    core_unlock(&process.core);
}
