/* A scanner for the Python literals in a .npy header. Each function skips white space first, and
 * returns false if the expected text is not there. */
#pragma once

#include <rchan/array.h>

/* A position in NUL-terminated text. */
struct literal {
    const char *at;
};

/* The text between a string's quotes. Escapes are not decoded. */
struct quoted {
    const char *text;
    int length;
    char quote;
};

bool literal_accept(struct literal *literal, const char *token);
bool literal_string(struct literal *literal, struct quoted *out);

/* Reads a tuple of lengths, or a single length without parentheses. */
bool literal_shape(struct literal *literal, int *ndim, int64_t shape[static RCHAN_MAX_NDIM]);

/* Call this after an item of a sequence. It consumes a comma, or succeeds without consuming
 * anything if `closer` is next. */
bool literal_separator(struct literal *literal, const char *closer);

bool quoted_is(struct quoted quoted, const char *text);
