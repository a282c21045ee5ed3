/* `rchan trace`: merges the files of a recorded run, and writes them in the format that the
 * output's suffix names. */
#include "cli/command.h"
#include "cli/json_memory.h"
#include "cli/trace/writers.h"
#include "common/try.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { OUT, EVENTS };

static const struct format {
    const char *suffix;
    rchan_status (*write)(FILE *out, struct run *run);
    size_t default_events;
} formats[] = {{".html", write_page, 500000},
               {".json", write_chrome, SIZE_MAX},
               {".jsonl", write_lines, SIZE_MAX}};

static const struct format *choose_format(const struct arguments *arguments) {
    if (!arguments->values[OUT])
        usage_error(arguments->command, "-o FILE.html is missing");
    const char *suffix = strrchr(arguments->values[OUT], '.');
    for (size_t i = 0; suffix && i < sizeof formats / sizeof *formats; i++)
        if (!strcasecmp(suffix, formats[i].suffix))
            return &formats[i];
    flag_error(arguments, OUT, "a name that ends in .html, .json or .jsonl");
}

/* Refuses an output path that would overwrite one of the run's own files. */
static rchan_status check_not_an_input(const struct run *run, const char *path) {
    char input_path[PATH_MAX];
    char output_path[PATH_MAX];
    for (size_t i = 0; i < run->stream_count && realpath(path, output_path); i++)
        if (realpath(run->streams[i].path, input_path) && !strcmp(output_path, input_path))
            return rchan_fail("%s is a part of the trace; choose another name", path);
    return RCHAN_OK;
}

/* Writes a temporary file beside `path` and renames it, so a failure leaves `path` as it was. */
static rchan_status write_file(const char *path, const struct format *format, struct run *run) {
    char temporary[PATH_MAX + 24];
    snprintf(temporary, sizeof temporary, "%s.%d.part", path, getpid());
    FILE *out = fopen(temporary, "wxe");
    json_memory_begin();
    rchan_status status = json_memory_end(out ? format->write(out, run) : RCHAN_OK);
    if (!out || !close_stream(out) || (!status && rename(temporary, path)))
        status = rchan_fail_with(RCHAN_IO, "cannot write %s: %s", path, strerror(errno));
    if (out && status)
        unlink(temporary);
    return status;
}

static rchan_status trace(const struct arguments *arguments) {
    const struct format *format = choose_format(arguments);
    const char *path = arguments->values[OUT];
    size_t wanted = arguments->values[EVENTS] ? flag_number(arguments, EVENTS, 1, INT64_MAX)
                                              : format->default_events;
    __attribute__((cleanup(run_close))) struct run run;
    signal(SIGXFSZ, SIG_IGN); /* so that the write fails, and the temporary file is removed */
    json_memory_begin();
    TRY(json_memory_end(run_open(&run, arguments->words[0])));
    run.events_left = wanted;
    TRY(check_not_an_input(&run, path));
    TRY(write_file(path, format, &run));
    if (run.older_runs)
        print_message("rchan: %s is the newest of %zu runs", run.folder, run.older_runs + 1);
    if (run_has_more(&run))
        fprintf(stderr, "rchan: the later events are left out; --events can ask for more\n");
    print_sanitized(stdout, path);
    printf(": %zu events of %zu process%s\n", wanted - run.events_left, run.stream_count,
           run.stream_count == 1 ? "" : "es");
    return RCHAN_OK;
}

static int run_trace(const struct arguments *arguments) { return exit_status(trace(arguments)); }

const struct command trace_command = {
    "trace",
    "DIR",
    "Turn a recorded run into a web page that steps through it",
    run_trace,
    {
        {"out", "FILE", ".html for the page, .json for Perfetto, .jsonl for scripts", 'o'},
        {"events", "N", "only the first N events (default 500000 for a page, or else all)"},
    },
    .details =
        "A program that is started with RCHAN_TRACE=DIR records each run in a new folder in DIR.\n"
        "trace reads the newest run, unless DIR is one run's folder. The page needs no network.",
    .example = "RCHAN_TRACE=traces ./job\nrchan trace traces -o job.html",
};
