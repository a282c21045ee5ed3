#include "cli/help.h"

#include <string.h>

void print_commands(FILE *out) {
    fprintf(out, "Usage: rchan COMMAND [options]\n\n");
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-9s%s\n", (*command)->name, (*command)->summary);
    fprintf(out, "\nSee 'rchan COMMAND --help', or 'rchan --man | man -l -'.\n");
}

struct short_text {
    char text[128];
};

static struct short_text usage_of(const struct command *command) {
    struct short_text usage;
    snprintf(usage.text, sizeof usage.text,
             strstr(command->words, "[ARG...]") ? "rchan %s [options] %s" : "rchan %s %s [options]",
             command->name, command->words);
    return usage;
}

static struct short_text spelling_of(const struct flag *flag) {
    struct short_text spelling;
    char letter[] = {'-', flag->letter, ',', ' ', '\0'};
    snprintf(spelling.text, sizeof spelling.text, "%s--%s %s", flag->letter ? letter : "",
             flag->name, flag->value_name ? flag->value_name : "");
    return spelling;
}

void print_help(const struct command *command) {
    printf("Usage: %s\n\n%s.\n\n", usage_of(command).text, command->summary);
    if (command->details)
        printf("%s\n\n", command->details);
    for (const struct flag *flag = command->flags; flag->name; flag++)
        printf("  %-27s %s\n", spelling_of(flag).text, flag->help);
    printf("\nExample:\n  ");
    for (const char *at = command->example; *at; at++)
        printf(*at == '\n' ? "\n  " : "%c", *at);
    printf("\n");
}

/* Prints `text` between two pieces of roff. It escapes the characters that roff would typeset
 * differently, and starts each line with \& so that a leading dot is not read as a roff command. */
static void print_roff(const char *before, const char *text, const char *after) {
    printf("%s\\&", before);
    for (; *text; text++)
        printf(*text == '-'    ? "\\-"
               : *text == '\'' ? "\\(aq"
               : *text == '\\' ? "\\e"
               : *text == '\n' ? "\n\\&"
                               : "%c",
               *text);
    printf("%s\n", after);
}

static void print_section(const struct command *command) {
    print_roff(".SS ", usage_of(command).text, "");
    print_roff("", command->summary, ".");
    if (command->details)
        print_roff(".PP\n", command->details, "");
    for (const struct flag *flag = command->flags; flag->name; flag++) {
        print_roff(".TP\n.B ", spelling_of(flag).text, "");
        print_roff("", flag->help, "");
    }
    print_roff(".PP\nExample:\n.RS\n.EX\n", command->example, "\n.EE\n.RE");
}

void print_manual(void) {
    static const char *const variables[][2] = {
        {"RCHAN_CLUSTER", "The path of the cluster file. A master writes it, and put, take, close, "
                          "work and status read it to connect."},
        {"RCHAN_TRACE",
         "For a master: a folder in which to record the run, for rchan trace to read."},
        {"RCHAN_DEBUG",
         "For a master: set it to objects, to list the objects that are still alive at shutdown."},
        {"RCHAN_FAILURE_TIMEOUT", "For a master: the seconds after which a silent process counts "
                                  "as dead. The default is 10, and 0 is never."},
        {"RCHAN_LINK", "For a master: auto, for shared memory within a host, or zmq."}};
    printf(".TH RCHAN 1 \"\" \"rchan " RCHAN_VERSION "\"\n.nh\n.ad l\n.SH NAME\n"
           "rchan \\- channels for job scripts, and a loader of sharded arrays\n"
           ".SH SYNOPSIS\n.B rchan\n.I COMMAND\n[options]\n.br\n.B rchan\n"
           "\\-\\-help | \\-\\-version | \\-\\-man | \\-\\-bash\\-completion\n.SH COMMANDS\n");
    for (const struct command *const *command = commands; *command; command++)
        print_section(*command);
    printf(".SH ENVIRONMENT\n");
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        printf(".TP\n.B %s\n%s\n", variables[i][0], variables[i][1]);
    printf(".SH EXIT STATUS\n0 when done, 1 on failure, and 2 for wrong usage. "
           "serve and take have more, which their sections give.\n");
}

/* Prints one command's branches of the completion script. After a flag that has choices, the script
 * offers those. After a dash, it offers the flags. Elsewhere bash falls back on file names. */
static void print_cases(const struct command *command) {
    for (const struct flag *flag = command->flags; flag->name; flag++)
        if (flag->value_name && strchr(flag->value_name, '|'))
            printf("    '%s --%s '*) words='%s' ;;\n", command->name, flag->name, flag->value_name);
    printf("    '%s '*' -'*) words='--help", command->name);
    for (const struct flag *flag = command->flags; flag->name; flag++)
        printf("|--%s", flag->name);
    printf("' ;;\n");
}

void print_completion(void) {
    printf("# shellcheck shell=bash\n_rchan() {\n    local words=\n"
           "    [[ \" ${COMP_WORDS[*]:1:COMP_CWORD-1} \" == *' -- '* ]] && return\n"
           "    case \"${COMP_WORDS[1]} $3 $2\" in\n");
    for (const struct command *const *command = commands; *command; command++)
        print_cases(*command);
    printf("    esac\n    ((COMP_CWORD == 1)) && words='--help|--version");
    for (const struct command *const *command = commands; *command; command++)
        printf("|%s", (*command)->name);
    printf("'\n    mapfile -t COMPREPLY < <(compgen -W \"${words//|/ }\" -- \"$2\")\n}\n"
           "complete -o default -F _rchan rchan\n");
}
