#include "cli/jobs/shell_line.h"

#include "cli/jobs/code_check.h"
#include "common/errors.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#define COMMAND_ENDS "\n;|&()`"

bool is_shell_line(const char *const *words) {
    return !words[1] && strpbrk(*words, " \t\n;|&<>()$`") && access(*words, F_OK);
}

/* Following the quotes. */

enum { MAX_DEPTH = 64 };
enum { PLAIN = 0, ARITHMETIC = '+' };

struct scanner {
    const char *line, *at;

    /* What is open at `at`, innermost last: a quote, a backquote, '(' or ARITHMETIC. */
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

/* Moves past one character, or past a backslash and the character that it escapes. */
static void advance(struct scanner *scanner) {
    const char *at = scanner->at++;
    char open = innermost(scanner);
    bool is_substitution = at > scanner->line && at[-1] == '$';
    bool closes =
        *at == ')' ? open == '(' || open == ARITHMETIC : *at == open && strchr("'\"`", open);
    if (closes)
        scanner->depth--;
    else if (open == '\'')
        return;
    else if (*at == '\\' && at[1])
        scanner->at++;
    else if (*at == '(' && (open != '"' || is_substitution))
        push(scanner, at[1] == '(' ? ARITHMETIC : '(');
    else if (*at == '"' || *at == '`' || (*at == '\'' && open != '"'))
        push(scanner, *at);
}

/* Writing the line. */

/* Refers to `count` arguments, from number `first`. Within quotes they become one word. */
static void write_references(FILE *out, char quote, size_t first, size_t count) {
    const char *before = quote == '"' ? "" : quote == '\'' ? "'\"" : "\"";
    const char *after = quote == '"' ? "" : quote == '\'' ? "\"'" : "\"";
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%s${%zu}%s", i ? " " : "", before, first + i, after);
}

/* Writes either the line with its references, or the arguments that those refer to. */
static void write_pass(FILE *out, const char *line, const struct job_input *input,
                       bool is_for_arguments) {
    struct placeholder placeholder;
    size_t next_argument = 1;
    for (struct scanner scanner = {line, line}; *scanner.at;) {
        const char *start = scanner.at;
        if (!placeholder_at(&placeholder, line, start, ALL_PLACEHOLDERS)) {
            advance(&scanner);
            fwrite(start, 1, is_for_arguments ? 0 : scanner.at - start, out);
            continue;
        }
        scanner.at += placeholder.length;
        size_t count = is_input(&placeholder) ? placeholder_count(&placeholder, input) : 0;
        for (size_t i = 0; is_for_arguments && i < count; i++) {
            struct span text = placeholder_text(&placeholder, input, i);
            fwrite(text.bytes, 1, text.size, out);
            fputc('\0', out);
        }
        if (!is_for_arguments && count)
            write_references(out, innermost(&scanner), next_argument, count);
        else if (!is_for_arguments)
            fprintf(out, "%lld", placeholder_number(&placeholder, input));
        next_argument += count;
    }
}

void shell_line_write(FILE *out, const char *line, const struct job_input *input) {
    bool has_placeholder = placeholder_find(&(struct placeholder){0}, line, line, ALL_PLACEHOLDERS);
    fprintf(out, "/bin/sh%c-c%c", '\0', '\0');
    write_pass(out, line, input, false);
    fprintf(out, "%s%csh%c", has_placeholder ? "" : " \"$@\"", '\0', '\0');
    write_pass(out, line, input, true);
}

/* Checking the line. */

static rchan_status check_place(const struct scanner *scanner, bool is_after_here_document) {
    const char *place = is_within(scanner, ARITHMETIC) ? "inside $(( ))"
                        : is_within(scanner, '`')      ? "inside backquotes; write $( )"
                        : is_after_here_document       ? "after a <<"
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
    while (isalnum((uint8_t)*word) || *word == '_')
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

static rchan_status check_commands(struct scanner *scanner, struct simple_command *command) {
    bool is_after_here_document = false;
    while (*scanner->at) {
        const char *start = scanner->at;
        if (starts_placeholder(scanner, start)) {
            TRY(check_place(scanner, is_after_here_document));
            command->end = stpcpy(command->end, PLACEHOLDER);
            scanner->at += strlen(PLACEHOLDER);
            continue;
        }
        bool was_quoted = is_quoted(scanner);
        advance(scanner);
        bool is_quote = strchr("'\"", *start) && was_quoted != is_quoted(scanner);
        bool is_operator = !was_quoted || !is_quoted(scanner);
        is_after_here_document |= is_operator && !strncmp(start, "<<", 2);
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
