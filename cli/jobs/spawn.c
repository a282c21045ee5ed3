/* For each program, posix_spawn maps and unmaps a stack, and asks for the handler of every signal.
 * That takes a tenth of the time of a short job. So vfork is tried first. If anything fails there,
 * posix_spawn starts afresh, and it alone decides what is an error. */
#include "cli/jobs/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* ThreadSanitizer turns vfork into fork, whose child could not tell of a failure. */
#if defined(__SANITIZE_THREAD__)
#define HAS_VFORK false
#elif defined(__has_feature)
#define HAS_VFORK !__has_feature(thread_sanitizer)
#else
#define HAS_VFORK true
#endif

/* The child of vfork shares the parent's memory until it execs, so it must not allocate or lock. It
 * would also leave the marks of AddressSanitizer on the parent's stack. */
#define IN_CHILD __attribute__((noinline, no_sanitize("address")))

/* It returns only if it fails. */
IN_CHILD static void exec_in_path(const struct program *program, const char *folders) {
    const char *name = *program->words;
    size_t name_size = strlen(name) + 1;
    if (strchr(name, '/')) {
        execve(name, program->words, program->variables);
        return;
    }
    for (;;) {
        char path[PATH_MAX];
        size_t size = strcspn(folders, ":");
        if (!size || size + 1 + name_size > sizeof path)
            return;
        memcpy(path, folders, size);
        path[size] = '/';
        memcpy(path + size + 1, name, name_size);
        execve(path, program->words, program->variables);
        if (errno != ENOENT || !folders[size])
            return;
        folders += size + 1;
    }
}

/* It returns only if it fails. No handler of the parent's may act on a signal that is meant to end
 * the child, and the handlers of other signals do nothing. */
IN_CHILD static void become(const struct program *program, const char *folders,
                            const sigset_t *mask) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (signal(signals[i], SIG_DFL) == SIG_IGN)
            signal(signals[i], SIG_IGN);
    if (setsid() < 0 || dup2(program->output, STDOUT_FILENO) < 0 ||
        (program->errors >= 0 && dup2(program->errors, STDERR_FILENO) < 0))
        return;
    close(STDIN_FILENO);
    if (open("/dev/null", O_RDONLY) != STDIN_FILENO)
        return;
    sigprocmask(SIG_SETMASK, mask, NULL);
    exec_in_path(program, folders);
}

/* Returns the child's id, or -1. */
static pid_t vfork_and_exec(const struct program *program, const char *folders,
                            const sigset_t *mask) {
    volatile bool has_failed = false;
    /* NOLINTBEGIN(clang-analyzer-*fork): the child keeps to the rules above. */
    pid_t pid = vfork();
    if (!pid) {
        become(program, folders, mask);
        has_failed = true;
        _exit(EXIT_FAILURE);
    }
    /* NOLINTEND(clang-analyzer-*fork) */
    if (has_failed)
        waitpid(pid, NULL, 0);
    return has_failed ? -1 : pid;
}

/* A pipe has the number of a standard stream if that was closed, and needs more than dup2. */
static pid_t spawn_quickly(const struct program *program) {
    const char *folders = getenv("PATH");
    if (!HAS_VFORK || !folders || program->output <= STDERR_FILENO ||
        (program->errors >= 0 && program->errors <= STDERR_FILENO))
        return -1;
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t pid = vfork_and_exec(program, folders, &mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return pid;
}

int spawn_in_session(pid_t *pid, const struct program *program) {
    *pid = spawn_quickly(program);
    if (*pid > 0)
        return 0;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    bool has_actions =
        !posix_spawn_file_actions_adddup2(&actions, program->output, STDOUT_FILENO) &&
        (program->errors < 0 ||
         !posix_spawn_file_actions_adddup2(&actions, program->errors, STDERR_FILENO)) &&
        !posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int error = has_actions ? posix_spawnp(pid, *program->words, &actions, &attributes,
                                           program->words, program->variables)
                            : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}
