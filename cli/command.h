/* What every command of `rchan` is made of: its table of flags, the parsing of its command line,
 * usage errors and exit statuses.
 *
 * To add a command, define a struct command in a new file, declare it here, and list it in main.c.
 * To add a flag, add it to the command's `flags`, and its index to that file's first enum.
 * --help, the manual page and bash completion are all made from these tables. */
#pragma once

#include "common/errors.h"
#include "common/text.h"

#include <rchan/rchan.h>

#include <stdio.h>

enum { EXIT_USAGE = 2, MAX_FLAGS = 48 };

struct flag {
    const char *name;       /* without the two dashes */
    const char *value_name; /* such as "N" or "on|off"; NULL if the flag takes no value */
    const char *help;
    char letter; /* the short form, or 0 if there is none */
    bool
        is_given_once; /* repeating this flag is a usage error; for other flags the last one wins */
};

struct given_flag {
    int flag;
    const char *value;
};

/* A parsed command line. A "word" is an argument that is neither a flag nor a flag's value. */
struct arguments {
    const struct command *command;
    const char *values[MAX_FLAGS]; /* by flag index; NULL if not given, "" if it takes no value */
    struct given_flag *given;      /* every flag in order, for those whose repeats all count */
    size_t given_count;
    const char *const *words; /* ends with NULL */
    size_t word_count;
    size_t before_dashes; /* how many words came before "--", or all of them if there was none */
};

struct command {
    const char *name;
    const char *words; /* as in the usage line: "X..." is one or more, and "[X]" is optional */
    const char *summary;
    int (*run)(const struct arguments *arguments); /* returns the exit status */
    struct flag flags[MAX_FLAGS];
    bool takes_command;  /* the flags end at the first word, which names another program */
    const char *details; /* more lines for --help, or NULL */
    const char *example; /* lines for a shell */

    /* NULL, or called after a usage error has been printed, with its message in rchan_error(). */
    void (*after_usage_error)(const struct arguments *arguments);
};

extern const struct command write_command, inspect_command, load_command, doctor_command,
    run_command, map_command, serve_command, put_command, take_command, close_command, work_command,
    status_command, trace_command;

/* All the commands, followed by NULL. */
extern const struct command *const commands[];

/* Parses a command line whose argv[0] is the command's name, and moves the words to the start of
 * argv. For --help or a usage error, it prints that and exits. */
const struct arguments *arguments_parse(const struct command *command, int argc, char **argv);

/* Prints the message and a pointer to --help, and exits with EXIT_USAGE. */
_Noreturn void usage_error(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A usage error of the form "--flag wants WHAT, not 'value'". */
_Noreturn void flag_error(const struct arguments *arguments, int flag, const char *what);

/* Each of these reads the value of the flag with index `flag`, and exits with a usage error if the
 * value is wrong. For a flag that was not given, flag_milliseconds returns RCHAN_FOREVER and the
 * others return 0. flag_shape returns the number of axes. flag_choice returns an index into
 * `choices`, which ends with NULL. */
uint64_t flag_number(const struct arguments *arguments, int flag, uint64_t lowest,
                     uint64_t highest);
size_t flag_bytes(const struct arguments *arguments, int flag);
int flag_milliseconds(const struct arguments *arguments, int flag);
int flag_shape(const struct arguments *arguments, int flag, int64_t shape[static RCHAN_MAX_NDIM]);
int flag_choice(const struct arguments *arguments, int flag, const char *const *choices);

/* Turns a status into an exit status, and prints rchan_error() if it is a failure. It also flushes
 * stdout, and counts an error there as a failure. */
int exit_status(rchan_status status);

/* Closes a stream, and returns false if that or any earlier write to it failed. */
static inline bool close_stream(FILE *stream) {
    bool has_failed = ferror(stream);
    return !fclose(stream) && !has_failed;
}
