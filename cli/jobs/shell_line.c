#include "cli/jobs/shell_line.h"

#include "cli/jobs/shell_scanner.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool is_shell_line(const char *const *words) {
    char function[256];
    snprintf(function, sizeof function, "BASH_FUNC_%s%%%%", *words);
    return !words[1] &&
           (getenv(function) || (strpbrk(*words, " \t\n;|&<>()$`") && access(*words, F_OK)));
}

/* Returns whether the text has any of these, of which the last is NULL. */
static bool has_any(struct span text, const char *const *parts) {
    while (*parts && !memmem(text.bytes, text.size, *parts, strlen(*parts)))
        parts++;
    return *parts;
}

/* Whether the line has a [ that may start the index of an array, unlike those of [ ] and [[ ]]. */
static bool has_index(const char *line) {
    const char *at = strchr(line, '[');
    while (at && (at == line || strchr(" \t\n;['\"", at[-1])))
        at = strchr(at + 1, '[');
    return at;
}

/* bash runs a command that is in the index of an array, as in a[$(date)], even if that text comes
 * from a variable. It does so wherever it does arithmetic or takes the name of a variable, as in
 * $(({} + 1)) or read {}. The input can get there in many ways, so any such line counts. */
static bool could_run_index(const char *line, const struct job_input *input) {
    static const char *const expansions[] = {"$(", "${", "`", NULL};
    static const char *const evaluators[] = {
        "((",    "[[",     "$[",     "${",       "]=",       " -v", "let ",
        "read ", "unset ", "local ", "declare ", "typeset ", NULL};
    bool has_expansion = false;
    bool has_bracket = has_index(line);
    for (size_t i = 0; i < input->column_count; i++) {
        has_expansion |= has_any(input->columns[i], expansions);
        has_bracket |= has_any(input->columns[i], (const char *const[]){"[", NULL});
    }
    return has_expansion && has_bracket && has_any((struct span){line, strlen(line)}, evaluators);
}

/* The line is gone through once for each part of the command. */
enum pass { ASSIGNMENTS, LINE, ARGUMENTS };

struct writer {
    FILE *out;
    enum pass pass;
    const struct job_input *input;
    size_t variables; /* how many this pass has come to */
};

static void write_reference(FILE *out, const struct scanner *scanner, size_t variable) {
    enum shell_context context = scanner_context(scanner);
    if (context == IN_DOUBLE_QUOTES)
        fprintf(out, "${_%zu}", variable);
    else if (scanner_is_quoted(scanner))
        fprintf(out, "'\"${_%zu}\"%s'", variable, context == IN_DOLLAR_QUOTES ? "$" : "");
    else
        fprintf(out, "\"${_%zu}\"", variable);
}

/* Within quotes, several columns become one word. */
static void write_placeholder(struct writer *writer, const struct scanner *scanner,
                              const struct placeholder *placeholder) {
    FILE *out = writer->out;
    if (!is_input(placeholder)) {
        if (writer->pass == LINE)
            fprintf(out, "%lld", placeholder_number(placeholder, writer->input));
        return;
    }
    for (size_t i = 0; i < placeholder_count(placeholder, writer->input); i++) {
        struct span text = placeholder_text(placeholder, writer->input, i);
        size_t variable = ++writer->variables;
        if (writer->pass == ASSIGNMENTS) {
            fprintf(out, "_%zu=${%zu}; ", variable, variable);
        } else if (writer->pass == LINE) {
            fputs(i ? " " : "", out);
            write_reference(out, scanner, variable);
        } else {
            fwrite(text.bytes, 1, text.size, out);
            fputc('\0', out);
        }
    }
}

static void write_pass(struct writer writer, const char *line) {
    struct placeholder placeholder;
    struct scanner scanner = {line, line};
    while (*scanner.at) {
        const char *start = scanner.at;
        if (placeholder_at(&placeholder, line, start, ALL_PLACEHOLDERS)) {
            write_placeholder(&writer, &scanner, &placeholder);
            scanner.at += placeholder.length;
        } else {
            scanner_advance(&scanner);
            fwrite(start, 1, writer.pass == LINE ? scanner.at - start : 0, writer.out);
        }
    }
    if (placeholder_find(&placeholder, line, line, ALL_PLACEHOLDERS))
        return;
    fputs(writer.pass == LINE ? " " : "", writer.out);
    write_placeholder(&writer, &(struct scanner){line, scanner.at}, &(struct placeholder){WHOLE});
}

/* Without --norc, a bash that finds ssh's variables reads ~/.bashrc. */
void shell_line_write(FILE *out, const char *line, const struct job_input *input) {
    fprintf(out, "bash%c--norc%c-c%c", '\0', '\0', '\0');
    if (could_run_index(line, input))
        fputs("echo 'rchan: in this line, bash could run the $ or ` of the input as code' >&2; "
              "exit 2; ",
              out);
    write_pass((struct writer){out, ASSIGNMENTS, input}, line);
    fputs("set --; ", out);
    write_pass((struct writer){out, LINE, input}, line);
    fprintf(out, "%cbash%c", '\0', '\0');
    write_pass((struct writer){out, ARGUMENTS, input}, line);
}
