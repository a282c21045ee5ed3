/* One run of the command of `rchan work`, from start to finish:
 *
 *   1. The item is printed as text, and put into the command's words.
 *   2. A child is started with two pipes: one for its stdout, and the watch pipe.
 *   3. The child starts a new session, arms the watch pipe, and executes the command.
 *   4. The parent reads the child's stdout to its end, and waits for the child to exit.
 *   5. The parent disarms the watch pipe and closes both pipes. The output becomes the result.
 *
 * The watch pipe ends the command if `rchan work` dies. The child keeps its read end, and asks the
 * kernel (O_ASYNC) to send SIGTERM to the child's process group when that end becomes readable.
 * Only `rchan work` keeps the write end, so its exit, even by SIGKILL, sends the signal. If the
 * exec fails, the child uses the same pipe to tell the parent the errno.
 *
 * Each job runs on a thread of its own, and there are no locks. The threads share only two atomic
 * variables. The pipes are close-on-exec, so no command gets another job's. */
#include "cli/channels/job.h"

#include "cli/channels/items.h"
#include "cli/channels/placeholder.h"
#include "common/try.h"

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

enum { READ_END, WRITE_END };
enum { RETRY_MS = 100, LARGE_OUTPUT_BYTES = 1 << 20 };

rchan_status job_fail_to_start(const char *program, int error) {
    const char *advice = "";
    if (error == ENOEXEC)
        advice = "; a script needs a first line such as #!/bin/sh";
    else if (error == ENOENT && strchr(program, '/') && !access(program, F_OK))
        advice = "; its #! line names an interpreter that is missing, or ends with a CR";
    return rchan_fail("cannot run %s: %s%s", program, strerror(error), advice);
}

/* Writes the command's words, each followed by a NUL, and returns how many there are. The item
 * replaces every {}, or becomes one more word if the command has no {}. */
static size_t write_words(FILE *out, const char *const *command, struct item_text item) {
    size_t count = 0;
    bool has_placeholder = false;
    for (; command[count]; count++) {
        const char *rest = command[count];
        for (const char *at = strstr(rest, PLACEHOLDER); at; at = strstr(rest, PLACEHOLDER)) {
            fwrite(rest, 1, at - rest, out);
            fwrite(item.bytes, 1, item.size, out);
            rest = at + strlen(PLACEHOLDER);
            has_placeholder = true;
        }
        fprintf(out, "%s%c", rest, '\0');
    }
    if (has_placeholder)
        return count;
    fwrite(item.bytes, 1, item.size, out);
    fputc('\0', out);
    return count + 1;
}

/* Makes the command's argv. The pointers and their text are one block, which the caller frees.
 * Returns NULL if there is no memory. */
static char **make_words(const char *const *command, struct item_text item) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = memory_stream_open(&text, &size);
    if (!out)
        return NULL;
    size_t count = write_words(out, command, item);
    char **words = close_stream(out) ? calloc(1, (count + 1) * sizeof *words + size) : NULL;
    if (words) {
        char *at = memcpy(words + count + 1, text, size);
        for (size_t i = 0; i < count; i++, at += strlen(at) + 1)
            words[i] = at;
    }
    free(text);
    return words;
}

/* Searches PATH and executes the program, as execvp does, and returns the errno if that fails.
 * execvp itself is avoided because it gives a file of unknown format to sh. A program built for
 * another machine would then fail every job with a syntax error, rather than stop `rchan work`. */
static int exec_on_path(char **words) {
    if (!**words || strchr(*words, '/')) {
        execv(*words, words);
        return errno;
    }
    const char *folders = getenv("PATH");
    int error = ENOENT;
    for (const char *folder = folders ? folders : _PATH_DEFPATH;; folder++) {
        char path[PATH_MAX];
        int length = (int)strcspn(folder, ":"); /* An empty entry means the current folder. */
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

/* Runs in the child, and returns false with errno set if a step fails. The new session has no
 * terminal, so a command that tries to read one fails, rather than being stopped for ever as a
 * background process would be. The child arms the watch pipe itself, before the exec, because the
 * parent may be killed as soon as the command is running. */
static bool prepare_child(int output, int watched) {
    close(STDIN_FILENO);
    return setsid() >= 0 && open("/dev/null", O_RDONLY) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
           !fcntl(watched, F_SETFD, 0) && !fcntl(watched, F_SETOWN, -getpid()) &&
           !fcntl(watched, F_SETSIG, SIGTERM) && !fcntl(watched, F_SETFL, O_ASYNC);
}

static _Noreturn void exec_command(char **words, int output, const int *watch_pipe) {
    int error = prepare_child(output, watch_pipe[READ_END]) ? exec_on_path(words) : errno;
    while (write(watch_pipe[WRITE_END], &error, sizeof error) < 0 && errno == EINTR)
        continue;
    _exit(EXIT_FAILURE);
}

/* Returns 0 or an errno. posix_spawn cannot arm the watch pipe. vfork is as fast, and is safe here
 * because `rchan work` has no signal handlers and the child neither locks nor allocates. */
static int start_child(pid_t *pid, char **words, int output, const int *watch_pipe) {
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (!child)
        exec_command(words, output, watch_pipe); /* NOLINT(clang-analyzer-unix.Vfork) */
    *pid = child;
    return child < 0 ? errno : 0;
}

/* Called once the child has exited. Returns the errno with which its exec failed, or 0. Setting the
 * flags also clears O_ASYNC, so closing the pipe will not signal what the command left running. */
static int disarm_watch_pipe(int watched) {
    int error = 0;
    fcntl(watched, F_SETFL, O_NONBLOCK);
    return read(watched, &error, sizeof error) > 0 ? error : 0;
}

static atomic_size_t held_output; /* the bytes of output that all the runs have in memory */

/* Returns RCHAN_LIMIT if another run would be refused too. A lack of memory is the job's own fault
 * only if its `size` bytes of output are many, and far more than those of the other runs. */
static rchan_status refuse_output(rchan_status status, size_t size) {
    bool is_at_fault = size >= LARGE_OUTPUT_BYTES && held_output - size < size / 8;
    bool is_final = status == RCHAN_LIMIT || (status == RCHAN_NO_MEMORY && is_at_fault);
    return rchan_fail_with(is_final ? RCHAN_LIMIT : RCHAN_FAILED,
                           "its output was refused, because %s", rchan_error());
}

/* Reads the command's stdout to its end, and closes it. If the output cannot be kept whole, this
 * kills and reaps the command, which might otherwise never end. */
static rchan_status read_output(struct buffer *out, int output, pid_t pid) {
    rchan_status status = RCHAN_OK;
    for (size_t got = 1; !status && got; held_output += got)
        status = item_read(out, output, &got);
    if (status) {
        status = refuse_output(status, out->size);
        kill(-pid, SIGKILL);
    }
    close(output);
    if (status)
        waitpid(pid, NULL, 0);
    return status;
}

static rchan_status await_exit(pid_t pid) {
    int wait_status = 0;
    while (waitpid(pid, &wait_status, 0) < 0)
        if (errno != EINTR)
            return rchan_fail("its command could not be waited for: %s", strerror(errno));
    if (WIFSIGNALED(wait_status))
        return rchan_fail("its command was killed by signal %d (%s)", WTERMSIG(wait_status),
                          strsignal(WTERMSIG(wait_status)));
    if (wait_status)
        return rchan_fail("its command exited with status %d", WEXITSTATUS(wait_status));
    return RCHAN_OK;
}

/* Runs the command once, and copies its stdout to `out`. Returns an errno if the command could not
 * be started. Otherwise it returns 0, and *status says how the command ended. */
static int run_once(struct buffer *out, char **words, rchan_status *status) {
    int output[2] = {-1, -1};
    int watch_pipe[2] = {-1, -1};
    pid_t pid = 0;
    bool has_pipes = !pipe2(output, O_CLOEXEC) && !pipe2(watch_pipe, O_CLOEXEC);
    int error = has_pipes ? start_child(&pid, words, output[WRITE_END], watch_pipe) : errno;
    close(output[WRITE_END]);
    if (!error) {
        *status = read_output(out, output[READ_END], pid);
        if (!*status)
            *status = await_exit(pid);
        error = disarm_watch_pipe(watch_pipe[READ_END]);
    } else {
        close(output[READ_END]);
    }
    close(watch_pipe[READ_END]);
    close(watch_pipe[WRITE_END]);
    return error;
}

static bool is_transient(int error) {
    return error == EMFILE || error == ENFILE || error == EAGAIN || error == ENOMEM ||
           error == ETXTBSY;
}

/* Runs the command, and tries again for as long as a transient error keeps it from starting. */
static rchan_status run_with_retries(struct buffer *out, char **words, bool item_is_program) {
    static atomic_int last_reported_error; /* shared, so that a warning is not repeated */
    rchan_status status = RCHAN_OK;
    int error = run_once(out, words, &status);
    while (is_transient(error)) {
        if (atomic_exchange(&last_reported_error, error) != error)
            print_message("rchan: cannot run %s just now: %s; trying until it can", *words,
                          strerror(error));
        poll(NULL, 0, RETRY_MS);
        error = run_once(out, words, &status);
    }
    if (!error)
        return status;
    job_fail_to_start(*words, error);
    bool is_caused_by_item = error == E2BIG || item_is_program;
    return is_caused_by_item ? RCHAN_FAILED : RCHAN_NOT_FOUND;
}

/* Returns the size of the text without its last LF or CRLF. */
static size_t size_without_line_end(const char *text, size_t size) {
    if (!size || text[size - 1] != '\n')
        return size;
    return size - (size > 1 && text[size - 2] == '\r' ? 2 : 1);
}

static rchan_status parse_output(rchan_value **result, const char *text, size_t size,
                                 bool as_json) {
    rchan_status status = item_parse(result, text, size_without_line_end(text, size), as_json);
    return status ? refuse_output(status, size) : RCHAN_OK;
}

static rchan_status run_on_text(rchan_value **result, const char *const *command,
                                struct item_text item, bool as_json) {
    if (memchr(item.bytes, '\0', item.size))
        return rchan_fail("it has a NUL, and so cannot be an argument");
    bool item_is_program = strstr(*command, PLACEHOLDER);
    char **words = make_words(command, item);
    if (!words)
        return rchan_fail_with(RCHAN_NO_MEMORY, "there is no memory for its text");
    struct buffer output = {0};
    rchan_status status = run_with_retries(&output, words, item_is_program);
    if (!status)
        status = parse_output(result, output.bytes, output.size, as_json);
    free(words);
    free(output.bytes);
    held_output -= output.size;
    return status;
}

rchan_status job_run(rchan_value **result, const char *const *command, const rchan_value *item,
                     bool as_json) {
    struct item_text text;
    TRY(item_print(&text, item, as_json));
    rchan_status status = run_on_text(result, command, text, as_json);
    free(text.json);
    return status;
}
