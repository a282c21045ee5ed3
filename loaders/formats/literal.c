/* A scanner for the Python literals in a .npy header; see literal.h. */
#include "loaders/formats/literal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static void skip_space(struct literal *literal) { literal->at += strspn(literal->at, " \t\r\n"); }

bool literal_accept(struct literal *literal, const char *token) {
    skip_space(literal);
    if (strncmp(literal->at, token, strlen(token)) != 0)
        return false;
    literal->at += strlen(token);
    return true;
}

bool literal_string(struct literal *literal, struct quoted *out) {
    skip_space(literal);
    const char *start = literal->at + (*literal->at == 'u'); /* Python 2's prefix */
    if (*start != '\'' && *start != '"')
        return false;
    const char *end = start + 1;
    for (; *end != *start; end++) {
        end += *end == '\\';
        if (!*end)
            return false;
    }
    *out = (struct quoted){start + 1, (int)(end - start - 1), *start};
    literal->at = end + 1;
    return true;
}

static bool read_length(struct literal *literal, int64_t *out) {
    skip_space(literal);
    if (*literal->at < '0' || *literal->at > '9')
        return false;
    char *end = NULL;
    errno = 0;
    *out = strtoll(literal->at, &end, 10);
    literal->at = end + (*end == 'L'); /* Python 2's suffix */
    return !errno;
}

bool literal_shape(struct literal *literal, int *ndim, int64_t shape[static RCHAN_MAX_NDIM]) {
    *ndim = 0;
    if (!literal_accept(literal, "("))
        return read_length(literal, &shape[(*ndim)++]);
    while (!literal_accept(literal, ")"))
        if (*ndim == RCHAN_MAX_NDIM || !read_length(literal, &shape[(*ndim)++]) ||
            !literal_separator(literal, ")"))
            return false;
    return true;
}

bool literal_separator(struct literal *literal, const char *closer) {
    return literal_accept(literal, ",") || *literal->at == *closer;
}

bool quoted_is(struct quoted quoted, const char *text) {
    return strlen(text) == (size_t)quoted.length && !memcmp(quoted.text, text, quoted.length);
}
