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
static bool is_runnable(DIR *threads, const char *thread) {
    char path[NAME_MAX + sizeof "/stat"];
    char line[64] = "";
    snprintf(path, sizeof path, "%s/stat", thread);
    int file = openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const char *state = read(file, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(file);
    return state && !strncmp(state, ") R", 3);
}

bool child_is_computing(pid_t pid) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return false;
    const struct dirent *thread = NULL;
    while ((thread = readdir(threads)) && !is_runnable(threads, thread->d_name))
        continue;
    bool found = thread;
    closedir(threads);
    return found;
}

int pidfd_for(pid_t pid) { return (int)syscall(SYS_pidfd_open, pid, 0); }
