#include "cli/jobs/processes.h"

#include "common/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_POLL_MS = 2, LAST_POLL_MS = 100 };
enum { READ_END, WRITE_END };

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
    int threads = 0;
    unsigned long long ignored = 0;
    *out = (struct process){pid};
    if (!after_name ||
        sscanf(after_name,
               ") %c %d %d %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %d %*s %llu"
               " %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu",
               &state, &out->parent, &out->group, &out->session, &threads, &out->start_time,
               &ignored) != 7)
        return false;
    out->ignores_hangup = ignored >> (SIGHUP - 1) & 1;
    /* A process whose first thread has exited is shown as a zombie while the others run. */
    return (state != 'Z' && state != 'X') || threads > 1;
}

bool processes_can_be_listed(void) {
    char id[16] = "";
    return readlink("/proc/self", id, sizeof id - 1) > 0 && strtol(id, NULL, 10) == getpid();
}

bool process_variable(char *out, size_t capacity, pid_t pid, const char *name) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    FILE *file = fopen(path, "re");
    char *entry = NULL;
    size_t entry_capacity = 0;
    size_t length = strlen(name);
    bool is_found = false;
    while (file && !is_found && getdelim(&entry, &entry_capacity, '\0', file) > 0)
        is_found = !strncmp(entry, name, length) && entry[length] == '=';
    if (is_found)
        snprintf(out, capacity, "%s", entry + length + 1);
    free(entry);
    if (file)
        fclose(file);
    return is_found;
}

bool process_set_contains(const struct process_set *set, pid_t pid) {
    for (size_t i = 0; i < set->count; i++)
        if (set->at[i].pid == pid)
            return true;
    return false;
}

static bool add_if_admitted(struct process_set *set, pid_t pid) {
    struct process process;
    if (pid <= 0 || process_set_contains(set, pid) || !read_process(&process, pid) ||
        process.start_time < set->self.start_time || !set->admits(set, &process))
        return false;
    struct process *larger = reallocarray(set->at, set->count + 1, sizeof process);
    if (larger) {
        set->at = larger;
        set->at[set->count++] = process;
    }
    return larger;
}

/* Returns whether it added any. */
static bool add_new_processes(struct process_set *set) {
    bool has_added = false;
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));)
        has_added |= add_if_admitted(set, (pid_t)strtol(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);
    return has_added;
}

void process_set_update(struct process_set *set) {
    struct process now;
    for (size_t i = set->count; i-- > 0;)
        if (!read_process(&now, set->at[i].pid) || now.start_time != set->at[i].start_time)
            set->at[i] = set->at[--set->count];
    /* Once the ids have wrapped, a child can be listed before its parent, so it looks twice. */
    if (processes_can_be_listed() && read_process(&set->self, getpid()) && add_new_processes(set))
        add_new_processes(set);
}

static void signal_new_processes(struct process_set *set, int signal_number) {
    for (struct process *it = set->at; it && it < set->at + set->count; it++) {
        if (!it->is_signalled && !kill(it->pid, signal_number))
            kill(it->pid, SIGCONT); /* A stopped process would not act on SIGTERM. */
        it->is_signalled = true;
    }
}

void process_set_signal(struct process_set *set, int signal_number) {
    for (size_t i = 0; i < set->count; i++)
        set->at[i].is_signalled = false;
    signal_new_processes(set, signal_number);
}

void process_set_wait(struct process_set *set, int signal_number, int timeout_ms) {
    int64_t deadline = deadline_after(timeout_ms);
    for (int pause_ms = FIRST_POLL_MS; set->count && deadline_remaining_ms(deadline);
         pause_ms = MIN(2 * pause_ms, LAST_POLL_MS)) {
        if (set->pause)
            set->pause(set->context, pause_ms);
        else
            poll(NULL, 0, pause_ms);
        process_set_update(set);
        if (signal_number)
            signal_new_processes(set, signal_number);
    }
}

/* The watchdog. */

/* It keeps no descriptor open but its end of the pipe, so that no reader waits for it. */
static void await_end_of_pipe(int read_end) {
    dup2(read_end, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    while (read(STDIN_FILENO, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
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

pid_t watchdog_start(const char *name, bool has_own_session, void (*after_death)(void)) {
    int ends[2];
    pid_t watchdog = open_pipe(ends) ? fork() : -1;
    if (watchdog > 0)
        close(ends[READ_END]);
    if (watchdog)
        return watchdog;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, name);
    if (has_own_session)
        setsid();
    await_end_of_pipe(ends[READ_END]);
    after_death();
    _exit(EXIT_SUCCESS);
}

void watchdog_stop(pid_t watchdog) {
    if (watchdog && !kill(watchdog, SIGKILL))
        waitpid(watchdog, NULL, 0);
}
