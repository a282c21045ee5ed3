#include "cli/command.h"

#include "cli/help.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* getopt_long's codes for flags lie past those of letters. */
enum { FIRST_CODE = 256 };

void usage_error(const struct command *command, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "rchan %s: ", command->name);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\nSee 'rchan %s --help'.\n", command->name);
    va_end(arguments);
    exit(EXIT_USAGE);
}

/* getopt_long takes any unique start of a name, which a new flag could later make ambiguous. */
static bool is_spelled_out(const char *word, const char *name) {
    return strcspn(word + 2, "=") == strlen(name);
}

static void list_flags(const struct command *command, struct option *options, char *letters) {
    letters = stpcpy(letters, command->takes_command ? "+:h" : "-:h");
    *options++ = (struct option){"help", no_argument, NULL, 'h'};
    for (const struct flag *flag = command->flags; flag->name; flag++) {
        *options++ = (struct option){flag->name, flag->value_name ? required_argument : no_argument,
                                     NULL, FIRST_CODE + (int)(flag - command->flags)};
        if (flag->letter)
            letters += sprintf(letters, flag->value_name ? "%c:" : "%c", flag->letter);
    }
}

static int find_flag(const struct command *command, int code, const char *word) {
    const char *hint =
        strchr(command->words, ' ') ? "; put -- before words that are not options" : "";
    if (code == ':')
        usage_error(command, "%s needs a value", word);
    if (code == '?' && optopt >= FIRST_CODE)
        usage_error(command, "--%s takes no value", command->flags[optopt - FIRST_CODE].name);
    if (code == '?' && optopt)
        usage_error(command, "there is no option -%c%s", optopt, hint);
    for (int flag = 0; command->flags[flag].name; flag++)
        if (code == command->flags[flag].letter ||
            (code == FIRST_CODE + flag && is_spelled_out(word, command->flags[flag].name)))
            return flag;
    usage_error(command, "there is no option %s%s", word, hint);
}

static void check_words(const struct arguments *arguments) {
    const struct command *command = arguments->command;
    const char *wanted = command->words;
    for (size_t given = arguments->word_count; given && *wanted != '-' && strchr(wanted, ' ');
         given--)
        wanted = strchr(wanted, ' ') + 1;
    bool is_last_given = arguments->word_count && !strchr(wanted, ' ');
    if (!is_last_given && *command->words != '[' && *wanted != '[' && *wanted != '-')
        usage_error(command, "%.*s is missing", (int)strcspn(wanted, ". "), wanted);
    if (arguments->word_count > 1 && !strstr(command->words, "..."))
        usage_error(command, "it takes one %s, and '%s' is a second", command->words,
                    arguments->words[1]);
}

struct arguments arguments_parse(const struct command *command, int argc, char **argv) {
    enum { WORD = 1 };
    struct arguments arguments = {.command = command, .words = (const char *const *)argv};
    struct option options[MAX_FLAGS + 1] = {0};
    char letters[2 * MAX_FLAGS + 4];
    list_flags(command, options, letters);
    for (int code = 0; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        const char *word = argv[optind - 1 - (code != WORD && optarg == argv[optind - 1])];
        if (code == 'h') {
            print_help(command);
            exit(exit_status(RCHAN_OK));
        }
        if (code == WORD) {
            argv[arguments.word_count++] = optarg;
            continue;
        }
        int flag = find_flag(command, code, word);
        if (arguments.values[flag] && command->flags[flag].is_given_once)
            usage_error(command, "give --%s once, with commas between its values",
                        command->flags[flag].name);
        arguments.values[flag] = optarg ? optarg : "";
    }
    arguments.before_dashes = arguments.word_count;
    while (optind < argc)
        argv[arguments.word_count++] = argv[optind++];
    argv[arguments.word_count] = NULL;
    check_words(&arguments);
    return arguments;
}

void flag_error(const struct arguments *arguments, int flag, const char *what) {
    usage_error(arguments->command, "--%s wants %s, not '%s'", arguments->command->flags[flag].name,
                what, arguments->values[flag]);
}

const char *read_number(const char *text, uint64_t highest, uint64_t *out) {
    if (*text < '0' || *text > '9')
        return NULL;
    char *end = NULL;
    errno = 0;
    *out = strtoull(text, &end, 10);
    return errno || *out > highest ? NULL : end;
}

uint64_t flag_number(const struct arguments *arguments, int flag, uint64_t lowest,
                     uint64_t highest) {
    uint64_t number = 0;
    if (!arguments->values[flag])
        return 0;
    const char *end = read_number(arguments->values[flag], highest, &number);
    if (end && !*end && number >= lowest)
        return number;
    char what[80];
    snprintf(what, sizeof what,
             highest < INT32_MAX ? "a whole number from %" PRIu64 " to %" PRIu64
                                 : "a whole number from %" PRIu64 " up",
             lowest, highest);
    flag_error(arguments, flag, what);
}

size_t flag_bytes(const struct arguments *arguments, int flag) {
    static const char *const units[][2] = {{"", "B"}, {"K", "KiB"}, {"M", "MiB"}, {"G", "GiB"}};
    uint64_t number = 0;
    if (!arguments->values[flag])
        return 0;
    const char *end = read_number(arguments->values[flag], INT64_MAX, &number);
    for (int i = 0; end && number && i < 4; i++)
        if ((!strcasecmp(end, units[i][0]) || !strcasecmp(end, units[i][1])) &&
            number <= SIZE_MAX >> 10 * i)
            return number << 10 * i;
    flag_error(arguments, flag, "a size such as 65536, 64K, 8M or 1G");
}

int flag_milliseconds(const struct arguments *arguments, int flag) {
    const char *text = arguments->values[flag];
    char *end = NULL;
    double milliseconds = text ? 1e3 * strtod(text, &end) : 0;
    if (text && (end == text || *end || !(milliseconds >= 0 && milliseconds < INT32_MAX)))
        flag_error(arguments, flag, "seconds from 0 to 2000000, such as 2.5");
    return text ? (int)(milliseconds + 0.999) : RCHAN_FOREVER;
}

int flag_shape(const struct arguments *arguments, int flag, int64_t shape[static RCHAN_MAX_NDIM]) {
    const char *at = arguments->values[flag];
    int ndim = 0;
    while (at && (!ndim || *at)) {
        uint64_t length = 0;
        if (ndim == RCHAN_MAX_NDIM || !(at = read_number(at, INT64_MAX, &length)) ||
            (*at && *at++ != ','))
            flag_error(arguments, flag, "lengths joined by commas, such as 100,8");
        shape[ndim++] = (int64_t)length;
    }
    return ndim;
}

int flag_choice(const struct arguments *arguments, int flag, const char *const *choices) {
    if (!arguments->values[flag])
        return 0;
    for (int i = 0; choices[i]; i++)
        if (!strcmp(arguments->values[flag], choices[i]))
            return i;
    flag_error(arguments, flag, arguments->command->flags[flag].value_name);
}

int exit_status(rchan_status status) {
    if (!status && (fflush(stdout) || ferror(stdout)))
        status = rchan_fail("cannot write to stdout: %s", strerror(errno));
    if (status)
        fprintf(stderr, "rchan: %s\n", rchan_error());
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
