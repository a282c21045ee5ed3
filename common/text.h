/* Checking UTF-8, and printing text that users chose, such as names, so that it cannot drive a
 * terminal. To "sanitize" text is to put a question mark in place of each control character (C0,
 * DEL or C1), and of each byte that is not part of valid UTF-8. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Returns the size of the UTF-8 character at `at`, or 0 if the bytes there are not valid UTF-8.
 * `left` is the number of bytes that may be read, and is at least 1. */
static inline size_t character_size(const uint8_t *at, size_t left) {
    static const uint32_t lowest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (at[0] < 0x80)
        return 1;
    size_t size = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    if (at[0] < 0xc0 || at[0] >= 0xf8 || size > left)
        return 0;
    uint32_t code = at[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    return code >= lowest[size] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? size : 0;
}

/* Returns the number of bytes at the start of the text that sanitizing leaves as they are. */
size_t printable_length(const char *text);

/* Sanitizes the text in place, apart from the control characters in `kept`. */
void sanitize(char *text, const char *kept);

void print_sanitized(FILE *out, const char *text);

/* Prints a sanitized message and a newline on stderr, in one write. A message goes on to a second
 * line with a newline and two spaces. Any other newline comes from a name, and is replaced. */
void print_message(const char *format, ...) __attribute__((format(printf, 1, 2)));
