/* Goes through a line for bash, and keeps track of the quotes and the parentheses that are open. It
 * is no parser, and its users must stay safe if it misreads an unusual line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MAX_SHELL_DEPTH = 64 };

enum shell_context {
    IN_NOTHING,
    IN_PARENTHESES,   /* ( ) or $( ) */
    IN_BACKQUOTES,    /* ` ` */
    IN_DOUBLE_QUOTES, /* " " */
    IN_SINGLE_QUOTES, /* ' ' */
    IN_DOLLAR_QUOTES, /* $' ' */
};

/* It starts with `line` and `at` both at the line's start, and the rest zeroed. */
struct scanner {
    const char *line, *at;
    enum shell_context open[MAX_SHELL_DEPTH]; /* what is open at `at`, innermost last */
    size_t depth;
};

static inline enum shell_context scanner_context(const struct scanner *scanner) {
    return scanner->depth ? scanner->open[scanner->depth - 1] : IN_NOTHING;
}

static inline bool scanner_is_quoted(const struct scanner *scanner) {
    return scanner_context(scanner) >= IN_DOUBLE_QUOTES;
}

/* Moves past one character, or a backslash and the character that it escapes, or a comment. */
void scanner_advance(struct scanner *scanner);
