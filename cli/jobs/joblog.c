#include "cli/jobs/joblog.h"

#include "cli/command.h"
#include "common/writes.h"

#include <inttypes.h>
#include <sys/stat.h>

#define HEADER "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n"
#define UNQUOTED "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.+/,:=@%"

static int log_file = -1;
static const char *log_path;

static rchan_status fail_to_write(void) {
    return rchan_fail_with(RCHAN_IO, "cannot write the job log %s: %s", log_path, strerror(errno));
}

static rchan_status append(const char *text) {
    for (ssize_t written = 0; *text; text += written)
        if ((written = write(log_file, text, strlen(text))) < 0)
            return fail_to_write();
    return RCHAN_OK;
}

rchan_status joblog_open(const char *path, bool resumes) {
    bool appends = resumes || *path == '+';
    struct stat info;
    log_path = path + (*path == '+');
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (appends ? 0 : O_TRUNC);
    log_file = strcmp(path, "-") ? open(log_path, flags, 0666) : STDOUT_FILENO;
    if (log_file < 0 || fstat(log_file, &info))
        return fail_to_write();
    TRY(append(info.st_size ? "" : HEADER));
    return writes_have_arrived(log_file) ? RCHAN_OK : fail_to_write();
}

/* A control character is written as $'\ooo', which bash and POSIX 2024 read. */
static void write_quoted(FILE *out, const char *word) {
    if (*word && !word[strspn(word, UNQUOTED)]) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    while (*word) {
        for (const char *end = word + printable_length(word); word < end; word++)
            fprintf(out, *word == '\'' ? "'\\''" : "%c", *word);
        if (*word)
            fprintf(out, "'$'\\%03o''", (uint8_t)*word++);
    }
    fputc('\'', out);
}

char *quote_words(char *const *words) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = memory_stream_open(&text, &size);
    for (size_t i = 0; out && words[i]; i++) {
        fputs(i ? " " : "", out);
        write_quoted(out, words[i]);
    }
    if (out && close_stream(out))
        return text;
    free(text);
    return NULL;
}

/* As in GNU parallel, this host is ":", and a try that timed out has the exit value -1. */
rchan_status joblog_add(int64_t number, const char *host, const struct run_summary *run,
                        const char *command) {
    char *row = NULL;
    if (log_file < 0)
        return RCHAN_OK;
    if (!command || asprintf(&row, "%" PRId64 "\t%s\t%.3f\t%10.3f\t0\t%zu\t%d\t%d\t%s\n", number,
                             host ? host : ":", run->start, run->seconds, run->output_bytes,
                             run->has_timed_out ? -1 : run->exit_code, run->signal, command) < 0)
        return fail_memory();
    rchan_status status = append(row);
    free(row);
    return status;
}
