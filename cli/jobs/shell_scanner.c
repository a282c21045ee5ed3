#include "cli/jobs/shell_scanner.h"

#include <string.h>

static const char closing[] = {[IN_PARENTHESES] = ')',
                               [IN_BACKQUOTES] = '`',
                               [IN_DOUBLE_QUOTES] = '"',
                               [IN_SINGLE_QUOTES] = '\'',
                               [IN_DOLLAR_QUOTES] = '\''};

/* Returns what the character opens, in a context other than single quotes. */
static enum shell_context opened_by(char character, bool follows_dollar, bool is_in_double_quotes) {
    if (character == '(' && (follows_dollar || !is_in_double_quotes))
        return IN_PARENTHESES;
    if (character == '\'' && !is_in_double_quotes)
        return follows_dollar ? IN_DOLLAR_QUOTES : IN_SINGLE_QUOTES;
    if (character == '"')
        return IN_DOUBLE_QUOTES;
    return character == '`' ? IN_BACKQUOTES : IN_NOTHING;
}

void scanner_advance(struct scanner *scanner) {
    const char *at = scanner->at++;
    enum shell_context context = scanner_context(scanner);
    bool starts_word = at == scanner->line || strchr(" \t\n;", at[-1]);
    bool follows_dollar =
        !starts_word && at[-1] == '$' && (at - 1 == scanner->line || at[-2] != '\\');
    enum shell_context opened = opened_by(*at, follows_dollar, context == IN_DOUBLE_QUOTES);
    if (*at == closing[context])
        scanner->depth--;
    else if (*at == '\\' && at[1] && context != IN_SINGLE_QUOTES)
        scanner->at++;
    else if (*at == '#' && starts_word && !scanner_is_quoted(scanner))
        scanner->at = strchrnul(at, '\n');
    else if (opened && context < IN_SINGLE_QUOTES && scanner->depth < MAX_SHELL_DEPTH)
        scanner->open[scanner->depth++] = opened;
}
