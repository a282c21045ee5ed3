#include "cli/command.h"

#include "cli/help.h"
#include "common/parse.h"
#include "common/writes.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* For a long flag, getopt_long returns FIRST_CODE plus its index. No letter is that high. */
enum { FIRST_CODE = 256 };

/* The command line of this process. A command's threads may use it after main returns. */
static struct arguments parsed;

void usage_error(const struct command *command, const char *format, ...) {
    char text[2 * ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    rchan_fail("%s", text);
    print_message("rchan %s: %s", command->name, rchan_error());
    print_message("See 'rchan %s --help'.", command->name);
    if (command->after_usage_error)
        command->after_usage_error(&parsed);
    exit(EXIT_USAGE);
}

/* getopt_long accepts any unique prefix of a flag's name. We refuse those, because a script that
 * used one could break when a new flag is added. */
static bool is_spelled_out(const char *word, const char *name) {
    return strcspn(word + 2, "=") == strlen(name);
}

/* Fills getopt_long's two tables. A leading + in `letters` makes it stop at the first word, and a
 * leading - makes it return each word in order, with the code 1. */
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

/* Gives the index of the flag for which getopt_long returned `code`. `word` is the flag as it was
 * typed. */
static rchan_status find_flag(int *out, const struct command *command, int code, const char *word) {
    const char *hint = strchr(command->words, ' ') && !command->takes_command
                           ? "; put -- before words that are not options"
                           : "";
    if (code == ':')
        return rchan_fail("%s needs a value", word);
    if (code == '?' && optopt >= FIRST_CODE)
        return rchan_fail("--%s takes no value", command->flags[optopt - FIRST_CODE].name);
    if (code == '?' && optopt)
        return rchan_fail("there is no option -%c%s", optopt, hint);
    for (*out = 0; command->flags[*out].name; ++*out)
        if (code == command->flags[*out].letter ||
            (code == FIRST_CODE + *out && is_spelled_out(word, command->flags[*out].name)))
            return RCHAN_OK;
    return rchan_fail("there is no option %s%s", word, hint);
}

static rchan_status read_flag(struct arguments *arguments, int code, const char *word) {
    const struct command *command = arguments->command;
    int flag = 0;
    TRY(find_flag(&flag, command, code, word));
    if (arguments->values[flag] && command->flags[flag].is_given_once)
        return rchan_fail("give --%s once, with commas between its values",
                          command->flags[flag].name);
    arguments->values[flag] = optarg ? optarg : "";
    struct given_flag *given =
        reallocarray(arguments->given, arguments->given_count + 1, sizeof *given);
    if (!given)
        return fail_memory();
    given[arguments->given_count++] = (struct given_flag){flag, arguments->values[flag]};
    arguments->given = given;
    return RCHAN_OK;
}

/* Checks the number of words against the command's usage line, such as "CHANNEL [ITEM...]". */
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
        usage_error(command, "give only one %s; '%s' is a second", command->words,
                    arguments->words[1]);
}

/* The words after a wrong flag are still collected, for after_usage_error. */
const struct arguments *arguments_parse(const struct command *command, int argc, char **argv) {
    enum { WORD = 1 };
    parsed = (struct arguments){.command = command, .words = (const char *const *)argv};
    struct option options[MAX_FLAGS + 1] = {0};
    char letters[2 * MAX_FLAGS + 4];
    list_flags(command, options, letters);
    rchan_status status = RCHAN_OK;
    for (int code = 0; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        bool has_separate_value = code != WORD && optarg == argv[optind - 1];
        const char *word = argv[optind - (has_separate_value ? 2 : 1)];
        if (code == 'h' && !status) {
            print_help(command);
            exit(exit_status(RCHAN_OK));
        }
        if (code == WORD)
            argv[parsed.word_count++] = optarg;
        else if (!status)
            status = read_flag(&parsed, code, word);
    }
    parsed.before_dashes = parsed.word_count;
    while (optind < argc)
        argv[parsed.word_count++] = argv[optind++];
    argv[parsed.word_count] = NULL;
    if (status)
        usage_error(command, "%s", rchan_error());
    check_words(&parsed);
    return &parsed;
}

void flag_error(const struct arguments *arguments, int flag, const char *what) {
    usage_error(arguments->command, "--%s wants %s, not '%s'", arguments->command->flags[flag].name,
                what, arguments->values[flag]);
}

uint64_t flag_number(const struct arguments *arguments, int flag, uint64_t lowest,
                     uint64_t highest) {
    uint64_t number = 0;
    if (!arguments->values[flag])
        return 0;
    const char *end = parse_digits(arguments->values[flag], highest, &number);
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
    uint64_t bytes = 0;
    if (!arguments->values[flag])
        return 0;
    if (parse_size(arguments->values[flag], &bytes) && bytes && bytes <= SIZE_MAX)
        return bytes;
    flag_error(arguments, flag, "a size such as 65536, 64K, 8M or 1G");
}

int flag_milliseconds(const struct arguments *arguments, int flag) {
    double ms = 0;
    if (!arguments->values[flag])
        return RCHAN_FOREVER;
    if (!parse_seconds(arguments->values[flag], &ms))
        flag_error(arguments, flag, "seconds from 0 to 2000000, such as 2.5");
    return (int)(ms + 0.999); /* Rounds up, so that a short timeout does not become 0. */
}

int flag_shape(const struct arguments *arguments, int flag, int64_t shape[static RCHAN_MAX_NDIM]) {
    const char *at = arguments->values[flag];
    int ndim = 0;
    while (at && (!ndim || *at)) {
        uint64_t length = 0;
        at = parse_digits(at, INT64_MAX, &length);
        if (!at || (*at && *at != ',') || ndim == RCHAN_MAX_NDIM)
            flag_error(arguments, flag, "lengths joined by commas, such as 100,8");
        shape[ndim++] = (int64_t)length;
        at += *at == ',';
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
    if (!status && (fflush(stdout) || ferror(stdout) || !writes_have_arrived(STDOUT_FILENO)))
        status = rchan_fail("cannot write to stdout: %s", strerror(errno));
    if (status)
        print_message("rchan: %s", rchan_error());
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
