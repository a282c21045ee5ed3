/* What the commands of `rchan` share: flags, usage errors and exit statuses. */
#pragma once

#include <rchan/rchan.h>

enum { EXIT_USAGE = 2, MAX_FLAGS = 40 };

struct flag {
    const char *name;
    const char *value_name; /* NULL if it takes none */
    const char *help;
    char letter;        /* or 0 */
    bool is_given_once; /* a second is wrong usage, and does not replace the first */
};

/* A command line, once it has been split. */
struct arguments {
    const struct command *command;
    const char *values[MAX_FLAGS]; /* by the flag's index; NULL if it was not given */
    const char *const *words;      /* they end with NULL */
    size_t word_count;
    size_t before_dashes; /* words before any "--" */
};

struct command {
    const char *name;
    const char *words; /* what it takes beside flags; "X..." is several, and "[X]" may be none */
    const char *summary;
    int (*run)(const struct arguments *arguments); /* returns the exit status */
    struct flag flags[MAX_FLAGS];
    bool takes_command;  /* so its flags end at the first word */
    const char *details; /* lines of prose, or NULL */
    const char *example; /* lines for a shell */
};

extern const struct command write_command, inspect_command, load_command, doctor_command,
    run_command, serve_command, put_command, take_command, close_command, work_command,
    status_command, trace_command;

/* It ends with NULL. */
extern const struct command *const commands[];

/* argv[0] is the command's name. On --help or wrong usage it exits, as those below do too. */
struct arguments arguments_parse(const struct command *command, int argc, char **argv);

_Noreturn void usage_error(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* "--flag wants WHAT, not 'value'". */
_Noreturn void flag_error(const struct arguments *arguments, int flag, const char *what);

/* Each gives 0 for a flag that was not given. `choices` ends with NULL. */
uint64_t flag_number(const struct arguments *arguments, int flag, uint64_t lowest,
                     uint64_t highest);
size_t flag_bytes(const struct arguments *arguments, int flag);
int flag_milliseconds(const struct arguments *arguments, int flag); /* or RCHAN_FOREVER */
int flag_shape(const struct arguments *arguments, int flag, int64_t shape[static RCHAN_MAX_NDIM]);
int flag_choice(const struct arguments *arguments, int flag, const char *const *choices);

/* Reads digits, and returns what follows them; NULL if there are none or they pass `highest`. */
const char *read_number(const char *text, uint64_t highest, uint64_t *out);

/* Prints the error if there is one, and gives the exit status. */
int exit_status(rchan_status status);
