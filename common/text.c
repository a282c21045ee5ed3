#include "common/text.h"

#include "common/errors.h"

#include <stdarg.h>
#include <string.h>

/* The C1 controls, U+0080 to U+009F, take two bytes in UTF-8. */
static bool is_c1_control(const char *text) {
    const uint8_t *at = (const uint8_t *)text;
    return at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
}

size_t printable_length(const char *text) {
    for (size_t length = 0;;) {
        const uint8_t *at = (const uint8_t *)text + length;
        size_t size = character_size(at, SIZE_MAX); /* It stops at the terminator. */
        if (!size || *at < ' ' || *at == 0x7f || is_c1_control(text + length))
            return length;
        length += size;
    }
}

void sanitize(char *text, const char *kept) {
    char *to = text;
    for (const char *from = text; *from;) {
        size_t length = printable_length(from);
        if (!length && strchr(kept, *from))
            length = 1;
        if (length) {
            memmove(to, from, length);
            to += length;
            from += length;
        } else {
            from += is_c1_control(from) ? 2 : 1;
            *to++ = '?';
        }
    }
    *to = '\0';
}

void print_sanitized(FILE *out, const char *text) {
    while (*text) {
        size_t length = printable_length(text);
        if (length)
            fwrite(text, 1, length, out);
        else
            fputc('?', out);
        text += length ? length : is_c1_control(text) ? 2 : 1;
    }
}

void print_message(const char *format, ...) {
    char text[2 * ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(text, sizeof text - 1, format, arguments) >= (int)sizeof text - 1)
        memcpy(text + sizeof text - 1 - sizeof "...", "...", sizeof "...");
    va_end(arguments);
    for (char *at = strchr(text, '\n'); at; at = strchr(at + 1, '\n'))
        if (strncmp(at, "\n  ", 3) != 0)
            *at = '?';
    sanitize(text, "\n");
    size_t length = strlen(text);
    text[length] = '\n';
    fwrite(text, 1, length + 1, stderr);
}
