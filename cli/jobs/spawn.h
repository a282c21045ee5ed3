/* Starts a program in a session of its own, with an empty stdin. The session has no terminal, so a
 * program that tries to read one fails, rather than being stopped for ever as a background process
 * would be. */
#pragma once

#include <sys/types.h>

struct program {
    char *const *words; /* The first is looked for in PATH, unless it has a slash. */
    char *const *variables;
    int output;
    int errors; /* or -1, to share this process's stderr */
};

/* Returns 0 or an errno. */
int spawn_in_session(pid_t *pid, const struct program *program);
