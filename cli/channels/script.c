#include "cli/channels/script.h"

#include "cli/channels/work_failure.h"
#include "common/clock.h"
#include "common/errors.h"
#include "common/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FINISH_MS = 2000, TERMINATE_MS = 3000, KILL_MS = 1000, POLL_MS = 10 };
enum { READ_END, WRITE_END };

/* It is in memory that serve shares with the watchdog, which reads it only after serve's end. */
static struct script {
    pid_t pid; /* 0 before the script has started, and once it has been reaped */
    char variable[PATH_MAX + 64];
} * script;

/* Both are 0 in the watchdog. */
static pid_t watchdog;
static pid_t adopter; /* serve's id, if each of its children but the watchdog is the script's */

/* Finding the processes. */

struct process {
    pid_t pid, parent, group;
    unsigned long long start_time; /* With it, an id that is used again is told apart. */
    bool ignores_hangup, is_signalled;
};

/* The script's processes. One that has been found stays listed even if its parent ends. */
struct processes {
    struct process *at;
    size_t count;
    pid_t script; /* also the id of a session, if the script has started one */
    bool spares_detached;
};

/* Returns false if the process has exited. The fields are those of proc(5). */
static bool read_process(struct process *out, pid_t pid) {
    char text[1024];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text, sizeof text - 1);
    if (file >= 0)
        close(file);
    text[size > 0 ? size : 0] = '\0';
    const char *after_name = strrchr(text, ')');
    char state = 0;
    unsigned long long ignored = 0;
    *out = (struct process){pid};
    if (!after_name ||
        sscanf(after_name,
               ") %c %d %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu"
               " %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu",
               &state, &out->parent, &out->group, &out->start_time, &ignored) != 5)
        return false;
    out->ignores_hangup = ignored >> (SIGHUP - 1) & 1;
    return state != 'Z' && state != 'X';
}

static bool has_script_variable(pid_t pid) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    FILE *file = fopen(path, "re");
    char *entry = NULL;
    size_t capacity = 0;
    bool is_found = false;
    while (file && !is_found && getdelim(&entry, &capacity, '\0', file) > 0)
        is_found = !strcmp(entry, script->variable);
    free(entry);
    if (file)
        fclose(file);
    return is_found;
}

static bool is_listed(const struct processes *list, pid_t pid) {
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i].pid == pid)
            return true;
    return false;
}

/* Returns whether the process's stdin is a pipe, other than serve's own stdin. */
static bool reads_pipe(pid_t pid) {
    char path[32];
    struct stat input;
    struct stat own;
    snprintf(path, sizeof path, "/proc/%d/fd/0", pid);
    return !stat(path, &input) && S_ISFIFO(input.st_mode) &&
           (fstat(STDIN_FILENO, &own) || own.st_ino != input.st_ino);
}

/* A process is detached if nohup started it, or if a shell with job control did. So is the reader
 * of a pipe, as in `rchan take done > >(xz >out.xz)`. The shell does not wait for that one, and
 * ending it would lose the script's output. */
static bool is_detached(const struct process *process, const struct process *self) {
    return process->group != self->group || (process->ignores_hangup && !self->ignores_hangup) ||
           reads_pipe(process->pid);
}

static void add_if_of_script(struct processes *list, pid_t pid, const struct process *self) {
    struct process process;
    pid_t session = getsid(pid);
    if ((session != getsid(0) && (!session || session != list->script)) || is_listed(list, pid) ||
        !read_process(&process, pid) || process.start_time < self->start_time ||
        (list->spares_detached && is_detached(&process, self)))
        return;
    bool is_adopted = adopter && process.parent == adopter && pid != watchdog;
    if (pid != script->pid && !is_adopted && !is_listed(list, process.parent) &&
        !has_script_variable(pid))
        return;
    struct process *larger = reallocarray(list->at, list->count + 1, sizeof process);
    if (larger) {
        list->at = larger;
        list->at[list->count++] = process;
    }
}

/* After `unshare --pid` without --mount-proc, the ids in /proc are not those that kill takes. */
static bool proc_has_own_ids(void) {
    char id[16] = "";
    return readlink("/proc/self", id, sizeof id - 1) > 0 && strtol(id, NULL, 10) == getpid();
}

/* Drops the processes that have exited, and adds new ones. */
static void update(struct processes *list) {
    struct process now;
    for (size_t i = list->count; i-- > 0;)
        if (!read_process(&now, list->at[i].pid) || now.start_time != list->at[i].start_time)
            list->at[i] = list->at[--list->count];
    struct process self;
    DIR *folder = proc_has_own_ids() && read_process(&self, getpid()) ? opendir("/proc") : NULL;
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            add_if_of_script(list, pid, &self);
    }
    if (folder)
        closedir(folder);
}

/* Ending them. */

/* Sends the signal, unless it is 0, once to each process, including those that start meanwhile.
 * Returns when none is left, or at the timeout. */
static void signal_and_wait(struct processes *list, int signal_number, int timeout_ms) {
    for (size_t i = 0; i < list->count; i++)
        list->at[i].is_signalled = false;
    for (int64_t deadline = deadline_after(timeout_ms);
         list->count && deadline_remaining_ms(deadline); update(list)) {
        for (struct process *it = list->at; signal_number && it < list->at + list->count; it++) {
            if (!it->is_signalled && !kill(it->pid, signal_number))
                kill(it->pid, SIGCONT); /* A stopped process would not act on SIGTERM. */
            it->is_signalled = true;
        }
        poll(NULL, 0, POLL_MS);
    }
}

static void end_processes(bool was_stopped) {
    struct processes list = {.script = script->pid, .spares_detached = !was_stopped};
    if (!script->variable[0])
        return;
    update(&list);
    script->pid = 0;
    if (!was_stopped)
        signal_and_wait(&list, 0, FINISH_MS);
    size_t count = list.count;
    signal_and_wait(&list, SIGTERM, TERMINATE_MS);
    signal_and_wait(&list, SIGKILL, KILL_MS);
    free(list.at);
    char log[PATH_MAX];
    if (work_failure_log_path(log, script_value()))
        unlink(log);
    unlink(script_value());
    if (count && !was_stopped)
        print_message("rchan: ended %zu process%s that the script left running; finish the script "
                      "with `wait`, or start them with nohup",
                      count, count == 1 ? "" : "es");
}

/* The pipe ends when serve does. The watchdog has a name of its own, so that `killall -9 rchan`
 * leaves it to do its work. */
static _Noreturn void run_watchdog(const int *serve_pipe) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "script-watchdog");
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        close(descriptor);
    close(serve_pipe[WRITE_END]);
    while (read(serve_pipe[READ_END], &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    end_processes(true);
    _exit(EXIT_SUCCESS);
}

/* The pipe must not take the number of a standard stream that is closed. */
static bool open_pipe(int *ends) {
    int low[2];
    if (pipe(low))
        return false;
    for (int i = 0; i < 2; i++)
        ends[i] = fcntl(low[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(low[READ_END]);
    close(low[WRITE_END]);
    return ends[READ_END] >= 0 && ends[WRITE_END] >= 0;
}

rchan_status script_watch(void) {
    int serve_pipe[2];
    /* After `rchan serve > >(tee log)`, for example, serve has a child that is not the script's. */
    bool has_children = !waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT);
    script = mmap(NULL, sizeof *script, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    watchdog = script != MAP_FAILED && open_pipe(serve_pipe) ? fork() : -1;
    if (watchdog < 0)
        return rchan_fail("cannot start a process to watch the script: %s", strerror(errno));
    if (!watchdog)
        run_watchdog(serve_pipe);
    close(serve_pipe[READ_END]);
    if (!has_children && !prctl(PR_SET_CHILD_SUBREAPER, 1))
        adopter = getpid();
    return RCHAN_OK;
}

char *script_variable(const char *cluster_file) {
    snprintf(script->variable, sizeof script->variable, SCRIPT_VARIABLE "=%s.%d-%" PRIx64,
             cluster_file, getpid(), clock_ns());
    return script->variable;
}

const char *script_value(void) { return script->variable + strlen(SCRIPT_VARIABLE "="); }

pid_t *script_pid(void) { return &script->pid; }

bool script_reap(int *wait_status) {
    for (pid_t pid = 0; script->pid && (pid = waitpid(-1, wait_status, WNOHANG));) {
        if (pid == script->pid || pid < 0)
            script->pid = 0;
        if (pid == watchdog)
            watchdog = 0;
    }
    return !script->pid;
}

void script_end(bool was_stopped) {
    end_processes(was_stopped);
    if (watchdog && !kill(watchdog, SIGKILL))
        waitpid(watchdog, NULL, 0);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}
