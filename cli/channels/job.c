#include "cli/channels/job.h"

#include "cli/channels/items.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLACEHOLDER "{}"

enum { READ_END, WRITE_END };
enum { RETRY_MS = 100 };

/* A word with blanks, quotes or operators may be a script, in which an item would become code. */
const char *job_unsafe_word(const char *const *command) {
    while (*command && !(strstr(*command, PLACEHOLDER) && strpbrk(*command, " \t\n;|&<>()$`'\"")))
        command++;
    return *command;
}

rchan_status job_fail_to_start(const char *program, int error) {
    const char *advice = "";
    if (error == ENOEXEC)
        advice = "; a script needs a first line such as #!/bin/sh";
    else if (error == ENOENT && strchr(program, '/') && !access(program, F_OK))
        advice = "; its #! line names an interpreter that is missing, or ends with a CR";
    return rchan_fail("cannot run %s: %s%s", program, strerror(error), advice);
}

/* Each word ends with a NUL. Gives how many there are. */
static size_t write_words(FILE *out, const char *const *command, struct item_text item) {
    size_t count = 0;
    bool has_placeholder = false;
    for (; command[count]; count++) {
        const char *rest = command[count];
        for (const char *place = NULL; (place = strstr(rest, PLACEHOLDER));
             rest = place + strlen(PLACEHOLDER)) {
            fprintf(out, "%.*s%.*s", (int)(place - rest), rest, (int)item.size, item.bytes);
            has_placeholder = true;
        }
        fprintf(out, "%s%c", rest, '\0');
    }
    if (!has_placeholder)
        fprintf(out, "%.*s%c", (int)item.size, item.bytes, '\0');
    return count + !has_placeholder;
}

/* One block to free, or NULL. */
static char **make_words(const char *const *command, struct item_text item) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    size_t count = out ? write_words(out, command, item) : 0;
    char **words =
        out && !(ferror(out) + fclose(out)) ? calloc(1, (count + 1) * sizeof *words + size) : NULL;
    char *at = words ? memcpy(words + count + 1, text, size) : NULL;
    for (size_t i = 0; words && i < count; i++, at += strlen(at) + 1)
        words[i] = at;
    free(text);
    return words;
}

/* Does what execvp does, and returns the errno if it fails. But execvp gives a file of unknown
 * format to sh, so a program built for another machine would fail every job with a syntax error. */
static int exec_on_path(char **words) {
    if (!**words || strchr(*words, '/')) {
        execv(*words, words);
        return errno;
    }
    const char *folders = getenv("PATH");
    int error = ENOENT;
    for (const char *folder = folders ? folders : _PATH_DEFPATH;; folder++) {
        char path[PATH_MAX];
        int length = (int)strcspn(folder, ":"); /* An empty one is the current folder. */
        if (snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", *words) >=
            PATH_MAX)
            return ENAMETOOLONG;
        execv(path, words);
        if (errno == EACCES)
            error = EACCES;
        else if (errno != ENOENT && errno != ENOTDIR && errno != ESTALE && errno != ENODEV &&
                 errno != ETIMEDOUT)
            return errno;
        folder += length;
        if (!*folder)
            return error;
    }
}

/* Runs in the child. The lifeline is a pipe that signals the child's process group when our end
 * closes. The child sets that up itself, because we may be killed as soon as the command runs. If
 * the command cannot be started, the child writes the errno into the lifeline. The command has no
 * terminal, as reading one from the background would stop it for ever. */
static _Noreturn void exec_command(char **words, int output, const int *lifeline) {
    int watched = lifeline[READ_END];
    close(STDIN_FILENO);
    bool is_ready = setsid() >= 0 && open("/dev/null", O_RDONLY) >= 0 &&
                    dup2(output, STDOUT_FILENO) >= 0 && !fcntl(watched, F_SETFD, 0) &&
                    !fcntl(watched, F_SETOWN, -getpid()) && !fcntl(watched, F_SETSIG, SIGTERM) &&
                    !fcntl(watched, F_SETFL, O_ASYNC);
    int error = is_ready ? exec_on_path(words) : errno;
    while (write(lifeline[WRITE_END], &error, sizeof error) < 0 && errno == EINTR)
        continue;
    _exit(EXIT_FAILURE);
}

/* Returns an errno. posix_spawn cannot set the lifeline's owner. vfork is as fast, and is safe here
 * because `rchan work` has no signal handlers and the child neither locks nor allocates. */
static int start(pid_t *pid, char **words, int output, const int *lifeline) {
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (!child)
        exec_command(words, output, lifeline); /* NOLINT(clang-analyzer-unix.Vfork) */
    *pid = child;
    return child < 0 ? errno : 0;
}

/* Once the child has ended, this disarms the lifeline and gives the errno in it, or 0. */
static int disarm_watch_pipe(int lifeline) {
    int error = 0;
    fcntl(lifeline, F_SETFL, O_NONBLOCK);
    return read(lifeline, &error, sizeof error) > 0 ? error : 0;
}

static rchan_status collect(FILE *out, int output, pid_t pid) {
    char block[16384];
    for (ssize_t got = 0; (got = read(output, block, sizeof block)) > 0 || (got && errno == EINTR);)
        fwrite(block, 1, got > 0 ? got : 0, out);
    int end = 0;
    while (waitpid(pid, &end, 0) < 0)
        if (errno != EINTR)
            return rchan_fail("its command could not be waited for: %s", strerror(errno));
    if (WIFSIGNALED(end))
        return rchan_fail("its command was killed by signal %d (%s)", WTERMSIG(end),
                          strsignal(WTERMSIG(end)));
    return end ? rchan_fail("its command exited with status %d", WEXITSTATUS(end)) : RCHAN_OK;
}

/* Returns the errno with which it could not be started, or else sets *status. */
static int run_once(FILE *out, char **words, rchan_status *status) {
    int output[2] = {-1, -1};
    int lifeline[2] = {-1, -1};
    pid_t pid = 0;
    int error = pipe2(output, O_CLOEXEC) || pipe2(lifeline, O_CLOEXEC)
                    ? errno
                    : start(&pid, words, output[WRITE_END], lifeline);
    close(output[WRITE_END]);
    if (!error) {
        *status = collect(out, output[READ_END], pid);
        error = disarm_watch_pipe(lifeline[READ_END]);
    }
    close(output[READ_END]);
    close(lifeline[READ_END]);
    close(lifeline[WRITE_END]);
    return error;
}

static bool is_passing(int error) {
    return error == EMFILE || error == ENFILE || error == EAGAIN || error == ENOMEM ||
           error == ETXTBSY;
}

static rchan_status run_with_retries(FILE *out, char **words, bool item_is_program) {
    static atomic_int last_told;
    rchan_status status = RCHAN_OK;
    int error = 0;
    while (is_passing(error = run_once(out, words, &status))) {
        if (atomic_exchange(&last_told, error) != error)
            fprintf(stderr, "rchan: cannot run %s just now: %s; trying until it can\n", *words,
                    strerror(error));
        poll(NULL, 0, RETRY_MS);
    }
    if (!error)
        return status;
    job_fail_to_start(*words, error);
    return error == E2BIG || item_is_program ? RCHAN_FAILED : RCHAN_NOT_FOUND;
}

static size_t less_line_end(const char *text, size_t size) {
    if (!size || text[size - 1] != '\n')
        return size;
    return size - (size > 1 && text[size - 2] == '\r' ? 2 : 1);
}

static rchan_status run_on_text(rchan_value **result, const char *const *command,
                                struct item_text item, bool as_json) {
    if (memchr(item.bytes, '\0', item.size))
        return rchan_fail("it has a NUL, and so cannot be an argument");
    char *text = NULL;
    size_t size = 0;
    bool item_is_program = strstr(*command, PLACEHOLDER);
    char **words = make_words(command, item);
    FILE *out = words ? open_memstream(&text, &size) : NULL;
    rchan_status status = out ? run_with_retries(out, words, item_is_program) : RCHAN_OK;
    if (!out || ferror(out) + fclose(out))
        status = rchan_fail_with(RCHAN_NO_MEMORY, "there is no memory for its output");
    if (!status && (status = item_parse(result, text, less_line_end(text, size), as_json)))
        rchan_fail("its output was refused, as %s", rchan_error());
    free(words);
    free(text);
    return status;
}

rchan_status job_run(rchan_value **result, const char *const *command, const rchan_value *item,
                     bool as_json) {
    struct item_text text;
    rchan_status status = item_print(&text, item, as_json);
    if (!status)
        status = run_on_text(result, command, text, as_json);
    free(text.json);
    return status;
}
