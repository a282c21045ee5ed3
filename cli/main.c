/* The entry point of `rchan`: finds the command that the first argument names, and runs it. */
#include "cli/help.h"
#include "cli/json_memory.h"
#include "cli/map/worker.h"

#include <stdio.h>
#include <string.h>

const struct command *const commands[] = {&write_command, &inspect_command,
                                          &load_command,  &doctor_command,
                                          &run_command,   &map_command,
                                          &serve_command, &put_command,
                                          &take_command,  &close_command,
                                          &work_command,  &status_command,
                                          &trace_command, NULL};

int main(int argc, char **argv) {
    /* The workers of `rchan load` and `rchan map` are this program again. In them, rchan_init
     * serves calls, and returns only if it fails. A worker that joins a master has no arguments. */
    if (rchan_myid() != 1) {
        bool is_for_load = argc > 1 && !strcmp(argv[1], load_command.name);
        rchan_status status = is_for_load ? RCHAN_OK : worker_prepare();
        return exit_status(status ? status : rchan_init(argc, argv));
    }
    json_memory_install();
    const char *name = argc > 1 ? argv[1] : "";
    for (const struct command *const *command = commands; *command; command++)
        if (!strcmp(name, (*command)->name))
            return (*command)->run(arguments_parse(*command, argc - 1, argv + 1));
    if (!strcmp(name, "--version")) {
        puts("rchan " RCHAN_VERSION);
    } else if (!strcmp(name, "--man")) {
        print_manual();
    } else if (!strcmp(name, "--bash-completion")) {
        print_completion();
    } else if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
        print_commands(stdout);
    } else {
        if (argc > 1)
            print_message("rchan: there is no command '%s'", name);
        print_commands(stderr);
        return EXIT_USAGE;
    }
    return exit_status(RCHAN_OK);
}
