/* Reading the Python literals of a .npy header. Each call skips space first, and returns false if
 * what it wants is not there. */
#pragma once

#include <rchan/array.h>

/* Over text that ends with a NUL. */
struct literal {
    const char *at;
};

/* What stands between the quotes, escapes as they are. */
struct quoted {
    const char *text;
    int length;
    char quote;
};

bool literal_accept(struct literal *literal, const char *token);
bool literal_string(struct literal *literal, struct quoted *out);

/* A tuple of lengths, or one length alone. */
bool literal_shape(struct literal *literal, int *ndim, int64_t shape[static RCHAN_MAX_NDIM]);

/* After an item of a sequence: passes a comma, or sees `closer` and leaves it. */
bool literal_separator(struct literal *literal, const char *closer);

bool quoted_is(struct quoted quoted, const char *text);
