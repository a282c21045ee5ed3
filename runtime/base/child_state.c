#include "runtime/base/child_state.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

bool child_await_exit(pid_t pid, char reason[static EXIT_REASON_CAPACITY]) {
    siginfo_t end = {0};
    while (waitid(P_PID, pid, &end, WEXITED | WNOWAIT) && errno == EINTR)
        continue;
    if (end.si_code == CLD_EXITED)
        snprintf(reason, EXIT_REASON_CAPACITY, "exited with status %d", end.si_status);
    else if (end.si_code)
        snprintf(reason, EXIT_REASON_CAPACITY, "was killed by signal %d (%s)", end.si_status,
                 strsignal(end.si_status));
    else
        snprintf(reason, EXIT_REASON_CAPACITY, "ended");
    return end.si_code == CLD_EXITED && !end.si_status;
}

bool child_is_stopped(pid_t pid) {
    siginfo_t state = {0};
    return !waitid(P_PID, pid, &state, WSTOPPED | WNOHANG | WNOWAIT) && state.si_pid;
}

/* The state follows the thread's name, which may itself have brackets. */
static bool is_in_state(DIR *threads, const char *thread, char wanted) {
    char path[NAME_MAX + sizeof "/stat"];
    char line[64] = "";
    snprintf(path, sizeof path, "%s/stat", thread);
    int file = openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const char *state = read(file, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(file);
    return state && state[1] && state[2] == wanted;
}

/* Returns `otherwise` if there is no descriptor with which to look. */
static bool any_thread_is(pid_t pid, char state, bool otherwise) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return otherwise && errno == EMFILE;
    const struct dirent *thread = NULL;
    while ((thread = readdir(threads)) && !is_in_state(threads, thread->d_name, state))
        continue;
    bool found = thread;
    closedir(threads);
    return found;
}

bool child_is_computing(pid_t pid) { return any_thread_is(pid, 'R', true); }

bool process_is_stopped(pid_t pid) { return any_thread_is(pid, 'T', false); }

int pidfd_for(pid_t pid) { return (int)syscall(SYS_pidfd_open, pid, 0); }
