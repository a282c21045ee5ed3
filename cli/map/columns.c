#include "cli/map/columns.h"

#include "common/errors.h"
#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>

rchan_status separator_parse(struct separator *out, const char *value) {
    size_t length = strlen(value);
    char *to = out->text;
    if (!length || length >= sizeof out->text)
        return rchan_fail("--colsep wants the text between two columns, such as , or '\\t'");
    bool is_pattern = length > 1 && (strchr("+*", value[length - 1]) || *value == '[');
    for (const char *at = value; *at; at++) {
        bool is_tab = !strncmp(at, "\\t", 2);
        is_pattern |= *at == '\\' && length > 1 && !is_tab;
        *to++ = (char)(is_tab ? '\t' : *at);
        at += is_tab;
    }
    *to = '\0';
    if (is_pattern)
        return rchan_fail("--colsep takes plain text or '\\t', but '%s' looks like a regular "
                          "expression; ' ' stands for any run of blanks",
                          value);
    return RCHAN_OK;
}

static struct span trimmed(const char *start, const char *end) {
    while (start < end && isspace((uint8_t)*start))
        start++;
    while (end > start && isspace((uint8_t)end[-1]))
        end--;
    return (struct span){start, end - start};
}

/* Returns the first separator at or after `at`, or `end`. */
static const char *find_separator(const char *separator, const char *at, const char *end) {
    const char *found = memmem(at, end - at, separator, strlen(separator));
    found = found ? found : end;
    const char *tab = strcmp(separator, " ") ? NULL : memchr(at, '\t', found - at);
    return tab ? tab : found;
}

/* Copies the text that the quote at *at opens, in which "" is one quote, and moves *at past the
 * closing quote. Returns false if there is none. */
static bool unquote(char *out, size_t *size, const char **at, const char *end) {
    for (++*at; *at < end; out[(*size)++] = *(*at)++)
        if (**at == '"' && (++*at == end || **at != '"'))
            return true;
    return false;
}

/* Gives the separator after the column in *column_end. */
static rchan_status add_quoted(const char **column_end, const char *separator, struct span rest,
                               column_handler *add, void *context) {
    const char *at = rest.bytes;
    const char *end = at + rest.size;
    size_t size = 0;
    char *text = malloc(rest.size);
    if (!text)
        return fail_memory();
    bool is_closed = unquote(text, &size, &at, end);
    *column_end = find_separator(separator, at, end);
    rchan_status status =
        is_closed && !trimmed(at, *column_end).size
            ? add((struct span){text, size}, context)
            : rchan_fail("it has a column that starts with a quote, and does not end with one");
    free(text);
    return status;
}

static void warn_of_quotes(void) {
    static bool has_warned;
    if (!has_warned)
        print_message("rchan: a column starts with a quote, which is kept as text; quotes are read "
                      "only if --colsep is a comma or a semicolon");
    has_warned = true;
}

rchan_status split_columns(const struct separator *separator, struct span text, column_handler *add,
                           void *context) {
    const char *between = separator->text;
    const char *end = text.bytes + text.size;
    bool is_csv = !strcmp(between, ",") || !strcmp(between, ";");
    for (const char *at = text.bytes;;) {
        const char *column_end = find_separator(between, at, end);
        struct span column = trimmed(at, column_end);
        bool is_quoted = column.size && *column.bytes == '"';
        if (is_quoted && !is_csv)
            warn_of_quotes();
        if (is_quoted && is_csv)
            TRY(add_quoted(&column_end, between, (struct span){column.bytes, end - column.bytes},
                           add, context));
        else if (column.size || strcmp(between, " ") != 0)
            TRY(add(column, context));
        if (column_end == end)
            return RCHAN_OK;
        at = column_end + strlen(between);
    }
}
