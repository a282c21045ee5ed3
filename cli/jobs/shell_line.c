#include "cli/jobs/shell_line.h"

#include "cli/jobs/code_check.h"
#include "common/errors.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#define COMMAND_ENDS "\n;|&()`"

bool is_shell_line(const char *const *words) {
    char function[256];
    snprintf(function, sizeof function, "BASH_FUNC_%s%%%%", *words);
    return !words[1] &&
           (getenv(function) || (strpbrk(*words, " \t\n;|&<>()$`") && access(*words, F_OK)));
}

/* Following the quotes. */

enum { MAX_DEPTH = 64 };
enum { PLAIN = 0, ARITHMETIC = '+' };

struct scanner {
    const char *line, *at;

    /* What is open at `at`, innermost last: a quote, a backquote, a bracket or ARITHMETIC. */
    char open[MAX_DEPTH];
    size_t depth;
};

static char innermost(const struct scanner *scanner) {
    return scanner->depth ? scanner->open[scanner->depth - 1] : (char)PLAIN;
}

static bool is_quoted(const struct scanner *scanner) {
    return innermost(scanner) == '\'' || innermost(scanner) == '"';
}

static bool is_within(const struct scanner *scanner, char what) {
    return memchr(scanner->open, what, scanner->depth);
}

static void push(struct scanner *scanner, char what) {
    if (scanner->depth < MAX_DEPTH)
        scanner->open[scanner->depth++] = what;
}

static bool starts_placeholder(const struct scanner *scanner, const char *at) {
    return placeholder_at(&(struct placeholder){0}, scanner->line, at, ALL_PLACEHOLDERS);
}

static bool is_name_character(char character) {
    return isalnum((uint8_t)character) || character == '_';
}

static bool closes(char character, char open) {
    static const char opening[] = {'(', ARITHMETIC, '[', '{', '\'', '"', '`', '\0'};
    return open && character == "))]}'\"`"[strchr(opening, open) - opening];
}

/* Returns what the character at `at` opens, or PLAIN. A '[' is that of $[ ] or of an array's index,
 * and a '{' is that of ${ }. */
static char opened_by(const struct scanner *scanner, const char *at) {
    char open = innermost(scanner);
    char before = (char)(at > scanner->line ? at[-1] : ' ');
    if (*at == '(' && (open != '"' || before == '$'))
        return at[1] == '(' || (open == ARITHMETIC && before != '$') ? ARITHMETIC : '(';
    if (*at == '[' && (before == '$' || (open != '"' && is_name_character(before))))
        return (char)(at[strcspn(at, " ]")] == ']' || before == '$' ? '[' : PLAIN);
    bool is_quote = *at == '"' || *at == '`' || (*at == '\'' && open != '"');
    return (char)(is_quote || (*at == '{' && before == '$') ? *at : PLAIN);
}

/* Moves past one character, or a backslash and the character that it escapes, or a comment. */
static void advance(struct scanner *scanner) {
    const char *at = scanner->at++;
    char open = innermost(scanner);
    bool starts_word = at == scanner->line || strchr(" \t\n;", at[-1]);
    if (closes(*at, open))
        scanner->depth--;
    else if (open == '\'')
        return;
    else if (*at == '\\' && at[1])
        scanner->at++;
    else if (*at == '#' && starts_word && (open == PLAIN || open == '('))
        scanner->at = strchrnul(at, '\n');
    else if (opened_by(scanner, at))
        push(scanner, opened_by(scanner, at));
}

/* Whether the word before or after the placeholder is an operator of [[ ]] that evaluates it. */
static bool is_beside_comparison(const struct scanner *scanner) {
    static const char *const operators[] = {" -eq ", " -ne ", " -lt ", " -le ", " -gt ", " -ge "};
    const char *before = memrchr(scanner->line, ' ', scanner->at - scanner->line);
    while (before && before > scanner->line && before[-1] == ' ')
        before--;
    const char *after = strchrnul(scanner->at, ' ');
    after += *after ? strspn(after, " ") - 1 : 0;
    for (size_t i = 0; before && i < sizeof operators / sizeof *operators; i++) {
        size_t length = strlen(operators[i]);
        if (!strncmp(after, operators[i], length) ||
            (before + 1 >= scanner->line + length &&
             !strncmp(before + 1 - length, operators[i], length)))
            return strstr(scanner->line, "[[");
    }
    return false;
}

/* Whether bash would evaluate the placeholder at `at` as arithmetic, which can run commands. */
static bool wants_number(const struct scanner *scanner) {
    size_t depth = scanner->depth - is_quoted(scanner);
    char open = (char)(depth ? scanner->open[depth - 1] : PLAIN);
    bool is_offset = open == '{' && scanner->at[-1] == ':';
    return open == ARITHMETIC || open == '[' || is_offset || is_beside_comparison(scanner);
}

/* Writing the line. */

/* The line is gone through once for each part of the command. */
enum pass { ASSIGNMENTS, LINE, ARGUMENTS };

struct writer {
    FILE *out;
    enum pass pass;
    const struct job_input *input;
    size_t variables; /* how many this pass has come to */
};

/* A line can pass the input on to arithmetic, as in n={}; echo $((n + 1)), or use it as the name of
 * a variable. bash then runs any command in an index, as in the input a[$(date)]. */
static bool could_run_index(const char *line, struct span input) {
    static const char *const evaluators[] = {
        "((",    "[[",     "$[",     "${",       "]=",       " -v", "let ",
        "read ", "unset ", "local ", "declare ", "typeset ", NULL};
    const char *index = memchr(input.bytes, '[', input.size);
    size_t size = index ? input.bytes + input.size - index : 0;
    if (!index || !(memchr(index, '`', size) || memchr(index, '$', size)))
        return false;
    const char *const *evaluator = evaluators;
    while (*evaluator && !strstr(line, *evaluator))
        evaluator++;
    return *evaluator;
}

static void write_assignment(FILE *out, const struct scanner *scanner, size_t variable,
                             struct span input) {
    fprintf(out, "_%zu=${%zu}; ", variable, variable);
    if (wants_number(scanner))
        fprintf(out,
                "[[ $_%zu =~ ^[-+]?[0-9]+$ ]] || "
                "{ echo 'rchan: the input is used as a number, but is not one' >&2; exit 2; }; ",
                variable);
    else if (could_run_index(scanner->line, input))
        fputs("echo 'rchan: bash could run the $ or ` after the [ of the input as code' >&2; exit "
              "2; ",
              out);
}

static void write_reference(FILE *out, const struct scanner *scanner, size_t variable) {
    char open = innermost(scanner);
    if (open == '\'')
        fprintf(out, "'\"${_%zu}\"'", variable);
    else
        fprintf(out, open == '"' || wants_number(scanner) ? "${_%zu}" : "\"${_%zu}\"", variable);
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
            write_assignment(out, scanner, variable, text);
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
            advance(&scanner);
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
    write_pass((struct writer){out, ASSIGNMENTS, input}, line);
    fputs("set --; ", out);
    write_pass((struct writer){out, LINE, input}, line);
    fprintf(out, "%cbash%c", '\0', '\0');
    write_pass((struct writer){out, ARGUMENTS, input}, line);
}

/* Checking the line. */

static rchan_status check_place(const struct scanner *scanner, bool is_after_here_document) {
    const char *place = is_within(scanner, '`')  ? "inside backquotes; write $( )"
                        : is_after_here_document ? "after a <<"
                                                 : NULL;
    if (place)
        return rchan_fail("an input could be run as code, because its placeholder is %s", place);
    return RCHAN_OK;
}

/* One simple command of the line: its words without their quotes. */
struct simple_command {
    const char **words;
    size_t count;
    char *word, *end; /* of the word that is being read */
};

/* Words such as `then` or NAME=value come before the program, and are left out. */
static bool is_before_program(const char *word) {
    static const char *const keywords[] = {"if", "then", "else", "elif", "while",   "until", "do",
                                           "!",  "{",    "exec", "time", "command", NULL};
    const char *const *keyword = keywords;
    while (*keyword && strcmp(*keyword, word) != 0)
        keyword++;
    while (is_name_character(*word))
        word++;
    return *keyword || *word == '=';
}

static void end_word(struct simple_command *command) {
    if (command->end == command->word)
        return;
    *command->end++ = '\0';
    if (command->count || !is_before_program(command->word))
        command->words[command->count++] = command->word;
    command->word = command->end;
}

static rchan_status end_command(struct simple_command *command) {
    end_word(command);
    command->words[command->count] = NULL;
    command->count = 0;
    return check_map_command(command->words);
}

/* A <<< takes one word, as any command does. */
static bool starts_here_document(const char *line, const char *at) {
    return strspn(at, "<") == 2 && (at == line || at[-1] != '<');
}

static rchan_status check_commands(struct scanner *scanner, struct simple_command *command) {
    bool is_after_here_document = false;
    while (*scanner->at) {
        const char *start = scanner->at;
        if (starts_placeholder(scanner, start)) {
            TRY(check_place(scanner, is_after_here_document));
            command->end = stpcpy(command->end, wants_number(scanner) ? "1" : PLACEHOLDER);
            scanner->at += strlen(PLACEHOLDER);
            continue;
        }
        bool was_quoted = is_quoted(scanner);
        advance(scanner);
        bool is_quote = strchr("'\"", *start) && was_quoted != is_quoted(scanner);
        bool is_operator = !was_quoted || !is_quoted(scanner);
        is_after_here_document |= is_operator && !is_within(scanner, ARITHMETIC) &&
                                  starts_here_document(scanner->line, start);
        if (is_operator && strchr(COMMAND_ENDS, *start))
            TRY(end_command(command));
        else if (is_operator && strchr(" \t<>", *start))
            end_word(command);
        else if (!is_quote)
            *command->end++ = scanner->at[-1];
    }
    return end_command(command);
}

rchan_status shell_line_check(const char *line) {
    char *text = malloc(strlen(line) + 1);
    struct simple_command command = {calloc(strlen(line) + 1, sizeof(char *)), 0, text, text};
    rchan_status status = text && command.words
                              ? check_commands(&(struct scanner){line, line}, &command)
                              : fail_memory();
    free(command.words);
    free(text);
    return status;
}
