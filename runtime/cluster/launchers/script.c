#include "runtime/cluster/launchers/script.h"

#include "runtime/base/error.h"
#include "runtime/base/handle.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* csh and fish, which may be the login shell, give ! and \ a meaning even within quotes. */
static void write_quoted(FILE *out, const char *text) {
    fputc('\'', out);
    for (; *text; text++)
        fprintf(out, strchr("'!\\", *text) ? "'\\%c'" : "%c", *text);
    fputs("' ", out);
}

/* ssh passes on no variables by itself. */
static bool is_passed_on(const char *variable) {
    return variable[strspn(variable, NAME_CHARACTERS)] == '=' &&
           (!strncmp(variable, "LD_LIBRARY_PATH=", 16) ||
            (!strncmp(variable, "RCHAN_", 6) && strncmp(variable, "RCHAN_HOSTNAME=", 15) != 0));
}

/* Without the folder there, sh says so and goes on. It stays, to name the host of a failure. */
static void write_script(FILE *out, const char *program, char *const *arguments) {
    char folder[PATH_MAX];
    if (getcwd(folder, sizeof folder)) {
        fputs("cd ", out);
        write_quoted(out, folder);
        fputs("; ", out);
    }
    for (char **variable = environ; variable && *variable; variable++) {
        if (is_passed_on(*variable)) {
            fprintf(out, "%.*s=", (int)strcspn(*variable, "="), *variable);
            write_quoted(out, strchr(*variable, '=') + 1);
        }
    }
    fputs("RCHAN_JOIN=- ", out);
    write_quoted(out, program);
    for (; *arguments; arguments++)
        write_quoted(out, *arguments);
    fputs("|| echo \"" SCRIPT_FAILURE "$? on $(uname -n)\" >&2", out);
}

rchan_status script_write(const char **script, const char **quoted, const char *program,
                          char *const *arguments) {
    char *both = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&both, &size);
    if (!out)
        return fail_memory();
    write_script(out, program, arguments);
    *script = fflush(out) ? NULL : text_new(both, size);
    size_t first_size = size;
    if (*script)
        write_quoted(out, *script);
    bool is_whole = !ferror(out);
    *quoted = !fclose(out) && is_whole && *script ? text_copy(both + first_size) : NULL;
    free(both);
    return *quoted ? RCHAN_OK : fail_memory();
}
