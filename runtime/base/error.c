#include "runtime/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local struct saved_error current;

static void copy(struct saved_error *to, const struct saved_error *from) {
    memcpy(to->sentence, from->sentence, strlen(from->sentence) + 1);
}

const char *rchan_error(void) { return current.sentence; }

/* Errors nest, so the end of a long one is its root cause. */
static void cut_middle(char *out, const char *whole, size_t length) {
    size_t head = ERROR_CAPACITY / 2;
    const char *tail = whole + length - (ERROR_CAPACITY / 2 - 8);
    while (head && (whole[head] & 0xc0) == 0x80)
        head--;
    while ((*tail & 0xc0) == 0x80)
        tail++;
    snprintf(out, ERROR_CAPACITY, "%.*s ... %s", (int)head, whole, tail);
}

rchan_status rchan_fail(const char *format, ...) {
    struct saved_error next; /* an argument may be the current sentence */
    char *whole = NULL;
    va_list arguments;
    va_list again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = format ? vsnprintf(next.sentence, ERROR_CAPACITY, format, arguments) : -1;
    if (length < 0) {
        next.sentence[0] = '\0';
    } else if (length >= ERROR_CAPACITY && vasprintf(&whole, format, again) == length) {
        cut_middle(next.sentence, whole, length);
        free(whole);
    }
    va_end(again);
    va_end(arguments);
    copy(&current, &next);
    return RCHAN_FAILED;
}

void error_save(struct saved_error *saved) { copy(saved, &current); }

rchan_status error_restore(const struct saved_error *saved, rchan_status status) {
    if (!status)
        copy(&current, saved);
    return status;
}

void error_clear(void) { current.sentence[0] = '\0'; }

const char *rchan_status_name(rchan_status status) {
#define NAME(constant) [constant] = #constant
    static const char *const names[] = {
        NAME(RCHAN_OK),        NAME(RCHAN_TIMEOUT),   NAME(RCHAN_CLOSED),  NAME(RCHAN_FAILED),
        NAME(RCHAN_DIED),      NAME(RCHAN_TYPE),      NAME(RCHAN_INVALID), NAME(RCHAN_NOT_FOUND),
        NAME(RCHAN_LIMIT),     NAME(RCHAN_NO_MEMORY), NAME(RCHAN_IO),      NAME(RCHAN_UNSUPPORTED),
        NAME(RCHAN_CANCELLED),
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "an unknown status";
}
