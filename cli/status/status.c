/* `rchan status`: connects to a running cluster as a guest, and prints a snapshot of it. A guest
 * that holds no handle is left out of its own snapshot, so the command does not show itself. */
#include "cli/command.h"
#include "cli/json.h"
#include "cli/json_memory.h"
#include "cli/status/snapshot_text.h"
#include "common/try.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { JSON, WATCH, INTERVAL };
enum { SNAPSHOT_TIMEOUT_MS = 2000, DEFAULT_INTERVAL_MS = 1000 };

#define CLEAR_SCREEN "\033[H\033[2J"

static rchan_status show(const struct arguments *arguments) {
    RCHAN_AUTO const char *text = NULL;
    json_memory_begin();
    TRY(json_memory_end(rchan_snapshot(&text, SNAPSHOT_TIMEOUT_MS)));
    if (arguments->values[JSON])
        return print_json_text(text);
    json_auto_t *snapshot = json_loads(text, JSON_ALLOW_NUL, NULL);
    if (!snapshot)
        return fail_memory();
    if (arguments->values[WATCH] && isatty(STDOUT_FILENO))
        fputs(CLEAR_SCREEN, stdout);
    print_tables(stdout, snapshot);
    if (flag_at(snapshot, "stuck"))
        print_deadlock(stdout, snapshot);
    return RCHAN_OK;
}

static int run(const struct arguments *arguments) {
    const char *const *values = arguments->values;
    int interval_ms =
        values[INTERVAL] ? flag_milliseconds(arguments, INTERVAL) : DEFAULT_INTERVAL_MS;
    const char *variable = getenv("RCHAN_CLUSTER");
    if (values[INTERVAL] && !values[WATCH])
        usage_error(arguments->command, "--interval goes with --watch");
    if (!arguments->word_count && !(variable && *variable))
        usage_error(arguments->command,
                    "give a cluster file, as FILE or in RCHAN_CLUSTER; a "
                    "program that is started with RCHAN_CLUSTER=FILE writes one");
    rchan_status status = rchan_connect(arguments->words[0]);
    if (status == RCHAN_NOT_FOUND)
        rchan_fail(
            "%s\n  A program of your own writes the file if it is started with that variable.",
            rchan_error());
    if (!status)
        status = show(arguments);
    if (status)
        return exit_status(status);
    while (values[WATCH] && !status && !fflush(stdout) && !ferror(stdout)) {
        poll(NULL, 0, interval_ms);
        status = show(arguments);
    }
    if (status == RCHAN_DIED)
        print_message("rchan: the watch is over: %s", rchan_error());
    return exit_status(status == RCHAN_DIED ? RCHAN_OK : status);
}

const struct command status_command = {
    "status",
    "[FILE]",
    "Show what a running program's processes do, and what they hold",
    run,
    {
        {"json", NULL, "print everything as one line of JSON"},
        {"watch", NULL, "keep showing the status until the program ends"},
        {"interval", "SECONDS", "the time between updates of --watch (default 1)"},
    },
    .details =
        "FILE is the program's cluster file, and defaults to RCHAN_CLUSTER. A program writes one\n"
        "if it is started with that variable set. If the program is deadlocked, status says\n"
        "which process waits for what.",
    .example = "RCHAN_CLUSTER=job.json ./job &\nrchan status job.json --watch",
};
