#include "cli/jobs/shell_check.h"

#include "cli/jobs/code_check.h"
#include "cli/jobs/placeholder.h"
#include "cli/jobs/shell_scanner.h"
#include "common/errors.h"

#include <ctype.h>
#include <stdlib.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* One simple command of the line: its words without their quotes, and without its redirections. */
struct simple_command {
    const char **words;
    size_t count;
    char *word, *end;   /* of the word that is being read */
    bool is_redirected; /* that word is the file of a < or > */
};

/* Words such as `then` or NAME=value come before the program, and are left out. */
static bool is_before_program(const char *word) {
    static const char *const keywords[] = {"if",    "then", "else", "elif", "while",
                                           "until", "do",   "!",    "{",    NULL};
    const char *const *keyword = keywords;
    while (*keyword && strcmp(*keyword, word) != 0)
        keyword++;
    return *keyword || word[strspn(word, NAME_CHARACTERS)] == '=';
}

static void end_word(struct simple_command *command) {
    if (command->end == command->word)
        return;
    *command->end++ = '\0';
    if (!command->is_redirected && (command->count || !is_before_program(command->word)))
        command->words[command->count++] = command->word;
    command->word = command->end;
    command->is_redirected = false;
}

/* The 2 of 2>file is no word. */
static void start_redirection(struct simple_command *command) {
    if (command->end == command->word + 1 && isdigit((uint8_t)*command->word))
        command->end = command->word;
    end_word(command);
    command->is_redirected = true;
}

static rchan_status end_command(struct simple_command *command) {
    end_word(command);
    command->words[command->count] = NULL;
    command->count = 0;
    return check_map_command(command->words);
}

/* A <<< takes one word, and a << before a number is a shift. */
static bool has_here_document(const char *line, const char *end) {
    for (const char *at = strstr(line, "<<"); at && at < end; at = strstr(at, "<<")) {
        size_t length = strspn(at, "<");
        at += length + strspn(at + length, "- ");
        if (length == 2 && (isalpha((uint8_t)*at) || strchr("'\"\\_", *at)) &&
            memchr(at, '\n', end > at ? end - at : 0))
            return true;
    }
    return false;
}

static rchan_status check_place(const struct scanner *scanner) {
    const char *place = has_here_document(scanner->line, scanner->at) ? "after a <<" : NULL;
    for (size_t i = 0; i < scanner->depth; i++)
        if (scanner->open[i] == IN_BACKQUOTES)
            place = "inside backquotes; write $( )";
    if (place)
        return rchan_fail("an input could be run as code, because its placeholder is %s", place);
    return RCHAN_OK;
}

static rchan_status check_commands(struct scanner *scanner);

/* Reads what is at the scanner into the command. It may check a nested command, or end this one. */
static rchan_status read_next(struct scanner *scanner, struct simple_command *command) {
    const char *start = scanner->at;
    if (placeholder_at(&(struct placeholder){0}, scanner->line, start, ALL_PLACEHOLDERS)) {
        command->end = stpcpy(command->end, PLACEHOLDER);
        scanner->at += strlen(PLACEHOLDER);
        return check_place(scanner);
    }
    size_t depth = scanner->depth;
    bool is_quoted = scanner_is_quoted(scanner);
    scanner_advance(scanner);
    if (scanner->depth > depth && !scanner_is_quoted(scanner))
        return check_commands(scanner);
    if (scanner->depth != depth || (*start == '#' && scanner->at > start + 1))
        return RCHAN_OK; /* It was a quote, the end of these commands, or a comment. */
    bool is_in_redirection = *start == '&' && (command->is_redirected || start[1] == '>');
    if (!is_quoted && (is_in_redirection || strchr("<>", *start)))
        start_redirection(command);
    else if (!is_quoted && strchr("\n;|&)", *start))
        return end_command(command);
    else if (!is_quoted && isblank((uint8_t)*start))
        end_word(command);
    else
        *command->end++ = scanner->at[-1];
    return RCHAN_OK;
}

/* Checks up to the end of the line, or of the parentheses or backquotes that the scanner is in. */
static rchan_status check_commands(struct scanner *scanner) {
    size_t depth = scanner->depth;
    size_t capacity = strlen(scanner->at) + 1;
    char *text = malloc(capacity);
    struct simple_command command = {calloc(capacity, sizeof(char *)), 0, text, text};
    rchan_status status = text && command.words ? RCHAN_OK : fail_memory();
    while (!status && *scanner->at && scanner->depth >= depth)
        status = read_next(scanner, &command);
    status = status ? status : end_command(&command);
    free(command.words);
    free(text);
    return status;
}

rchan_status check_shell_line(const char *line) {
    return check_commands(&(struct scanner){line, line});
}
