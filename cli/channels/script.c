#include "cli/channels/script.h"

#include "cli/channels/work_failure.h"
#include "cli/jobs/processes.h"
#include "cli/launch.h"
#include "common/clock.h"
#include "common/errors.h"
#include "common/text.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FINISH_MS = 2000 };

/* It is in memory that serve shares with the watchdog, which reads it only after serve's end. */
static struct script {
    pid_t pid; /* 0 before the script has started, and once it has been reaped */
    char variable[PATH_MAX + 64];
} * script;

/* Both are 0 in the watchdog. */
static pid_t watchdog;
static pid_t adopter; /* serve's id, if each of its children but the watchdog is the script's */

struct search {
    pid_t script; /* also the id of a session, if the script has started one */
    bool spares_detached;
};

static bool has_script_variable(pid_t pid) {
    char value[sizeof script->variable];
    return process_variable(value, sizeof value, pid, SCRIPT_VARIABLE) &&
           !strcmp(value, script_value());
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

static bool is_of_script(const struct process_set *set, const struct process *process) {
    const struct search *search = set->context;
    pid_t session = process->session;
    if ((session != set->self.session && (!session || session != search->script)) ||
        (search->spares_detached && is_detached(process, &set->self)))
        return false;
    bool is_adopted = adopter && process->parent == adopter && process->pid != watchdog;
    return process->pid == script->pid || is_adopted ||
           process_set_contains(set, process->parent) || has_script_variable(process->pid);
}

static void end_processes(bool was_stopped) {
    struct search search = {.script = script->pid, .spares_detached = !was_stopped};
    struct process_set set = {is_of_script, &search};
    if (!script->variable[0])
        return;
    process_set_update(&set);
    script->pid = 0;
    if (!was_stopped)
        process_set_wait(&set, 0, FINISH_MS);
    size_t count = set.count;
    process_set_signal(&set, SIGTERM);
    process_set_wait(&set, SIGTERM, TERMINATE_MS);
    process_set_signal(&set, SIGKILL);
    process_set_wait(&set, SIGKILL, KILL_MS);
    free(set.at);
    char log[PATH_MAX];
    if (work_failure_log_path(log, script_value()))
        unlink(log);
    unlink(script_value());
    if (count && !was_stopped)
        print_message("rchan: ended %zu process%s that the script left running; finish the script "
                      "with `wait`, or start them with nohup",
                      count, count == 1 ? "" : "es");
}

static void after_death_of_serve(void) { end_processes(true); }

rchan_status script_watch(void) {
    /* After `rchan serve > >(tee log)`, for example, serve has a child that is not the script's. */
    bool has_children = !waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT);
    script = mmap(NULL, sizeof *script, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    watchdog =
        script == MAP_FAILED ? -1 : watchdog_start("script-watchdog", false, after_death_of_serve);
    if (watchdog < 0)
        return rchan_fail("cannot start a process to watch the script: %s", strerror(errno));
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

rchan_status script_check_master(void) {
    const char *value = getenv(SCRIPT_VARIABLE);
    const char *id = value && is_in_served_script() ? strrchr(value, '.') : NULL;
    rchan_process_info master;
    if (!id || rchan_process_describe(1, &master) || master.pid == strtol(id + 1, NULL, 10))
        return RCHAN_OK;
    return rchan_fail("the `rchan serve` of this script has ended, and its cluster file is now "
                      "another master's; to use that one, unset " SCRIPT_VARIABLE);
}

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
    watchdog_stop(watchdog);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}
