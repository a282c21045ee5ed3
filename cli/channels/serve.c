/* `rchan serve`: a master that does nothing but hold named channels.
 *
 *   1. It blocks SIGCHLD, SIGINT, SIGTERM and SIGHUP before rchan_init starts any thread. Every
 *      thread inherits that mask, so only the main thread receives them, through sigtimedwait.
 *   2. It opens the journal, if there is one. It then becomes a master with no workers, and writes
 *      the cluster file. So no guest comes before the journal, and a second master on one journal
 *      leaves the cluster file of the first alone.
 *   3. With a script, it starts the script, forwards signals to it, and exits with its status.
 *      Meanwhile it ends the waits that a failed work has left: see deserted.h.
 *      With no script, it prints how to set RCHAN_CLUSTER, and waits for a signal.
 *   4. The library shuts the cluster down, closes the journal and removes the cluster file.
 *   5. It ends what the script left running. If serve is killed, a watchdog does so: see script.h.
 *
 * The library's own threads serve the channels, as they do in any master. The code here runs on the
 * main thread, and has no locks.
 *
 * The script gets RCHAN_SERVING, set to the same path as RCHAN_CLUSTER. If the script starts
 * another master, such as `rchan load`, that tells it not to write this cluster's file. */
#include "cli/channels/deserted.h"
#include "cli/channels/resuming.h"
#include "cli/channels/script.h"
#include "cli/jobs/run.h"
#include "cli/launch.h"
#include "common/try.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { JOURNAL, RETRY_FAILED, CLUSTER, LISTEN, PORTS, ENCRYPT };
enum { STACK_BYTES = 1 << 20, LARGE_ITEM_BYTES = 2 << 20, HALT_CHECK_NS = 250000000 };

static bool is_set(const char *text) { return text && *text; }

/* Reserves a name for the cluster file by making an empty file. The master replaces an empty file,
 * and removes the cluster file when it ends. */
static rchan_status make_temporary(char path[static PATH_MAX]) {
    const char *folder = is_set(getenv("TMPDIR")) ? getenv("TMPDIR") : "/tmp";
    snprintf(path, PATH_MAX, "%s/rchan-XXXXXX.json", folder);
    int file = mkstemps(path, (int)strlen(".json"));
    if (file < 0 || close(file))
        return rchan_fail("cannot make a cluster file in %s: %s; name one with --cluster", folder,
                          strerror(errno));
    return RCHAN_OK;
}

/* Makes this process a master, and gives the absolute path of its cluster file. The file is the one
 * that RCHAN_CLUSTER names, or else a temporary one. In the script of another `rchan serve`, that
 * variable names the outer cluster's file, so a temporary one is used there too. */
static rchan_status start_master(char path[static PATH_MAX]) {
    char name[PATH_MAX];
    bool is_temporary = !is_set(getenv("RCHAN_CLUSTER")) || is_in_served_script();
    if (is_temporary) {
        TRY(make_temporary(name));
        setenv("RCHAN_CLUSTER", name, true);
    } else {
        snprintf(name, sizeof name, "%s", getenv("RCHAN_CLUSTER"));
    }
    unsetenv("RCHAN_WORKERS");
    unsetenv("RCHAN_SERVING");
    unsetenv(SCRIPT_VARIABLE);
    rchan_status status = rchan_init(0, NULL);
    if (!status && !realpath(name, path))
        status = rchan_fail("cannot find the cluster file %s after writing it: %s", name,
                            strerror(errno));
    if (status && is_temporary)
        unlink(name);
    return status;
}

/* The watchdog comes first, because it is forked, and the journal has a thread and a lock. */
static rchan_status start(char path[static PATH_MAX], const struct arguments *arguments) {
    const char *journal = arguments->values[JOURNAL];
    rchan_journal_options options = {.retry_failed = arguments->values[RETRY_FAILED]};
    if (arguments->word_count)
        TRY(script_watch());
    if (journal)
        TRY(rchan_journal_open(journal, &options));
    TRY(start_master(path));
    return journal ? resuming_begin() : RCHAN_OK;
}

/* Ends the cluster. Returns `code`, or a failure in place of 0 if the journal had stopped. */
static int shut_down(int code) {
    rchan_status status = rchan_shutdown();
    int own_code = status ? exit_status(status) : EXIT_SUCCESS;
    return code ? code : own_code;
}

/* Returns 0 or an errno. The script's variables are added to a copy of the environment, because
 * setenv is not safe while the library's threads may be reading it. */
static int start_script(pid_t *pid, const char *const *words, const char *path,
                        const sigset_t *mask) {
    char variables[2][PATH_MAX + 16];
    snprintf(variables[0], sizeof variables[0], "RCHAN_CLUSTER=%s", path);
    snprintf(variables[1], sizeof variables[1], "RCHAN_SERVING=%s", path);
    size_t count = 0;
    while (environ[count])
        count++;
    char **all = calloc(count + 4, sizeof *all);
    if (!all)
        return ENOMEM;
    memcpy(all, environ, count * sizeof *all);
    all[count] = variables[0];
    all[count + 1] = variables[1];
    all[count + 2] = script_variable(path);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, mask);
    int error = posix_spawnp(pid, *words, NULL, &attributes, (char *const *)words, all);
    posix_spawnattr_destroy(&attributes);
    free(all);
    return error;
}

/* Waits a moment at most for a signal, and gives a `si_signo` of 0 if none came. Fails with the
 * reason if the library has halted, because the channels are then gone for good. */
static rchan_status await_signal(siginfo_t *out, const sigset_t *awaited) {
    if (sigtimedwait(awaited, out, &(struct timespec){.tv_nsec = HALT_CHECK_NS}) < 0)
        out->si_signo = 0;
    resuming_close_if_due();
    return rchan_rmprocs(NULL, 0, 0); /* It removes no worker, and allocates nothing. */
}

/* Waits for the script to exit, and returns its exit status as a shell would. Signals that are sent
 * to this process are forwarded to the script, except those from the terminal (SI_KERNEL), which
 * the script has already received as a member of the same process group. A terminal that hangs
 * up signals only the leader of its session, so a leader forwards that too. */
static int await_script(pid_t pid, const sigset_t *awaited, bool *was_stopped) {
    int wait_status = 0;
    while (!script_reap(&wait_status)) {
        siginfo_t info;
        close_deserted_channels(script_value());
        if (await_signal(&info, awaited)) {
            *was_stopped = true;
            return exit_status(RCHAN_FAILED);
        }
        if (info.si_signo && info.si_signo != SIGCHLD &&
            (info.si_code != SI_KERNEL || (info.si_signo == SIGHUP && getsid(0) == getpid()))) {
            kill(pid, info.si_signo);
            kill(pid, SIGCONT);
            *was_stopped = true;
        }
    }
    return WIFSIGNALED(wait_status) ? EXIT_SIGNALLED + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

static int run_script(const char *const *words, const char *path, const sigset_t *awaited,
                      const sigset_t *original_mask) {
    bool was_stopped = false;
    int error = start_script(script_pid(), words, path, original_mask);
    int code = error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
    if (error)
        exit_status(fail_to_start(*words, error));
    else
        code = await_script(*script_pid(), awaited, &was_stopped);
    if (!code)
        resuming_report_left();
    code = shut_down(code);
    script_end(was_stopped);
    return code;
}

/* Prints the line that sets RCHAN_CLUSTER in any POSIX shell. Even a pipe may lead to a terminal,
 * so a path with control characters is written with printf's escapes. The shell drops newlines from
 * the end of printf's output, so a dot follows the path, and is then removed. */
static void print_export(const char *path) {
    if (!path[printable_length(path)]) {
        printf("export RCHAN_CLUSTER='");
        for (; *path; path++)
            printf(*path == '\'' ? "'\\''" : "%c", *path);
        printf("'\n");
        return;
    }
    printf("export RCHAN_CLUSTER=\"$(printf '");
    for (; *path; path++)
        printf(isalnum((uint8_t)*path) || strchr("/.-_", *path) ? "%c" : "\\%03o", (uint8_t)*path);
    printf(".')\"; RCHAN_CLUSTER=${RCHAN_CLUSTER%%.}\n");
}

static rchan_status await_stop_signal(const sigset_t *awaited) {
    siginfo_t info = {0};
    while (!info.si_signo || info.si_signo == SIGCHLD)
        TRY(await_signal(&info, awaited));
    return RCHAN_OK;
}

/* A stop signal that this process was started to ignore, as under nohup, stays ignored. SIGCHLD
 * must not be ignored, or the kernel would discard the script's exit status. */
static void block_signals(sigset_t *awaited, sigset_t *original_mask) {
    static const int signals[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(awaited);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction action;
        if (!sigaction(signals[i], NULL, &action) && action.sa_handler != SIG_IGN)
            sigaddset(awaited, signals[i]);
    }
    sigprocmask(SIG_BLOCK, awaited, original_mask);
}

/* By default the C library reserves 8 MiB of address space for each thread's stack, and 64 MiB for
 * its heap. Under `ulimit -v`, a few threads would use up the memory that the items need. A large
 * item gets a mapping of its own, so that one which is refused does not leave the heap larger. */
static void limit_address_space(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, LARGE_ITEM_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGE_ITEM_BYTES);
}

static int run(const struct arguments *arguments) {
    char path[PATH_MAX];
    sigset_t awaited;
    sigset_t original_mask;
    if (arguments->values[JOURNAL] && !*arguments->values[JOURNAL])
        flag_error(arguments, JOURNAL, "the name of a file");
    if (arguments->values[RETRY_FAILED] && !arguments->values[JOURNAL])
        usage_error(arguments->command, "--retry-failed needs --journal");
    export_network_flags(arguments, CLUSTER);
    block_signals(&awaited, &original_mask);
    limit_address_space();
    if (start(path, arguments))
        return shut_down(exit_status(RCHAN_FAILED));
    if (arguments->word_count)
        return run_script(arguments->words, path, &awaited, &original_mask);
    print_export(path);
    if (exit_status(RCHAN_OK))
        return EXIT_FAILURE;
    return shut_down(exit_status(await_stop_signal(&awaited)));
}

const struct command serve_command = {
    "serve",
    "[-- SCRIPT [ARG...]]",
    "Hold named channels while a script runs, or until a signal arrives",
    run,
    {
        {"journal", "FILE", "keep the channels in this file, and resume what it has"},
        {"retry-failed", NULL, "try again the jobs that the journal has as given up"},
        NETWORK_FLAGS("the cluster file to write (default: RCHAN_CLUSTER, or a new one)"),
    },
    .takes_command = true,
    .details =
        "A channel is made when it is first used. It has no capacity limit, and lives in this\n"
        "process's memory. The script can use the channels, and so can any process on this host\n"
        "whose RCHAN_CLUSTER names the cluster file. With --listen, so can other hosts.\n"
        "serve exits with the script's status. With no script, it prints the line that sets\n"
        "RCHAN_CLUSTER.\n"
        "With --journal, the items also outlive this process, and running the same command again\n"
        "resumes it: finished jobs do not run again, and `rchan put` adds only new items. Append\n"
        "the output of `rchan take` to its file, with >>.",
    .example = "rchan serve -- sh -c 'ls *.png | rchan put jobs; rchan close jobs\n"
               "    rchan work jobs done -j 4 -- ./shrink {} & rchan take done'",
};
