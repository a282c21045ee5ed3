/* The output is made beside its place and then renamed, so a failure leaves what was there. */
#include "cli/command.h"
#include "cli/trace/writers.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { OUT, EVENTS };

static const struct form {
    const char *suffix;
    rchan_status (*write)(FILE *out, struct run *run);
    size_t usual_events;
} forms[] = {{".html", write_page, 500000},
             {".json", write_chrome, SIZE_MAX},
             {".jsonl", write_lines, SIZE_MAX}};

static const struct form *choose_form(const struct arguments *arguments) {
    if (!arguments->values[OUT])
        usage_error(arguments->command, "-o FILE.html is missing");
    const char *suffix = strrchr(arguments->values[OUT], '.');
    for (size_t i = 0; suffix && i < sizeof forms / sizeof *forms; i++)
        if (!strcasecmp(suffix, forms[i].suffix))
            return &forms[i];
    flag_error(arguments, OUT, "a name that ends in .html, .json or .jsonl");
}

static rchan_status check_not_an_input(const struct run *run, const char *path) {
    char its_path[PATH_MAX];
    char whole[PATH_MAX];
    for (size_t i = 0; i < run->count && realpath(path, whole); i++)
        if (realpath(run->streams[i].path, its_path) && !strcmp(whole, its_path))
            return rchan_fail("%s is a part of the trace; choose another name", path);
    return RCHAN_OK;
}

static rchan_status write_file(const char *path, const struct form *form, struct run *run) {
    char draft[PATH_MAX + 24];
    snprintf(draft, sizeof draft, "%s.%d.part", path, getpid());
    FILE *out = fopen(draft, "wxe");
    rchan_status status = out ? form->write(out, run) : RCHAN_OK;
    if (!out || ferror(out) + fclose(out) || (!status && rename(draft, path)))
        status = rchan_fail_with(RCHAN_IO, "cannot write %s: %s", path, strerror(errno));
    if (out && status)
        unlink(draft);
    return status;
}

static int run_trace(const struct arguments *arguments) {
    const struct form *form = choose_form(arguments);
    const char *path = arguments->values[OUT];
    size_t wanted = arguments->values[EVENTS] ? flag_number(arguments, EVENTS, 1, INT64_MAX)
                                              : form->usual_events;
    __attribute__((cleanup(run_close))) struct run run;
    rchan_status status = run_open(&run, arguments->words[0]);
    run.events_left = wanted;
    if (status || (status = check_not_an_input(&run, path)) || (status = write_file(path, form, &run)))
        return exit_status(status);
    if (run.older_runs)
        fprintf(stderr, "rchan: %s is the newest of %zu runs\n", run.folder, run.older_runs + 1);
    if (run_has_more(&run))
        fprintf(stderr, "rchan: the later events are left out; --events can ask for more\n");
    printf("%s: %zu events of %zu process%s\n", path, wanted - run.events_left, run.count,
           run.count == 1 ? "" : "es");
    return exit_status(RCHAN_OK);
}

const struct command trace_command = {
    "trace",
    "DIR",
    "Make a page to step through from a recorded run",
    run_trace,
    {
        {"out", "FILE", ".html for the page, .json for Perfetto, .jsonl for scripts", 'o'},
        {"events", "N", "only the first N (default 500000 for a page, or else all)"},
    },
    .details =
        "A program that is started with RCHAN_TRACE=DIR records each run in a folder there. It\n"
        "takes the newest, unless DIR is one run's folder. The page needs no network.",
    .example = "RCHAN_TRACE=traces ./job\nrchan trace traces -o job.html",
};
