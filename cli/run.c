/* `rchan run`: turns its flags into RCHAN_ variables, and then replaces itself with the program.
 * The program's own rchan_init reads the variables and starts the workers. */
#include "cli/launch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORKERS, FIRST_LAUNCH_FLAG, THREADS = FIRST_LAUNCH_FLAG + LAUNCH_FLAG_COUNT, JOIN };

static int run(const struct arguments *arguments) {
    const char *const *values = arguments->values;
    for (int flag = FIRST_LAUNCH_FLAG; values[JOIN] && flag < JOIN; flag++)
        if (values[flag])
            usage_error(arguments->command, "with --join, --%s is the master's to choose",
                        arguments->command->flags[flag].name);
    if (values[JOIN] && !values[JOIN][0])
        flag_error(arguments, JOIN, "a cluster file");
    export_workers(arguments, WORKERS);
    export_launch_flags(arguments, FIRST_LAUNCH_FLAG);
    if (flag_number(arguments, THREADS, 1, 100000))
        setenv("RCHAN_THREADS", values[THREADS], true);
    if (values[JOIN])
        setenv("RCHAN_JOIN", values[JOIN], true);
    const char *program = arguments->words[0];
    execvp(program, (char *const *)arguments->words);
    const char *why = strerror(errno);
    bool is_here = !strchr(program, '/') && !access(program, X_OK);
    return exit_status(rchan_fail("cannot run %s: %s%s", program, why,
                                  is_here ? "; for the one in this folder, put ./ before it" : ""));
}

const struct command run_command = {
    "run",
    "PROGRAM [ARG...]",
    "Run a program, with workers that exist when its rchan_init returns",
    run,
    {
        {"workers", "N", "how many (default: the hosts' slots, Slurm's tasks, or one per core)"},
        LAUNCH_FLAGS,
        {"threads", "N", "calls that each worker runs at once (default 1)"},
        {"join", "FILE", "join this cluster file's master as a worker, or as --workers N"},
    },
    .takes_command = true,
    .example = "rchan run --workers 4 ./program",
};
