#include "runtime/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local struct saved_error own;
static _Thread_local struct saved_error *diverted;

static char *current(void) { return diverted ? diverted->message : own.message; }

const char *rchan_error(void) { return current(); }

struct saved_error *error_divert(struct saved_error *to) {
    struct saved_error *before = diverted;
    diverted = to;
    return before;
}

/* Shortens a long message. Errors nest, so both ends matter: the start says what failed, and the
 * end gives the root cause. The cuts fall between UTF-8 characters. */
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
    struct saved_error next; /* an argument may be the current message */
    char *whole = NULL;
    va_list arguments;
    va_list again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = format ? vsnprintf(next.message, ERROR_CAPACITY, format, arguments) : -1;
    if (length < 0) {
        next.message[0] = '\0';
    } else if (length >= ERROR_CAPACITY && vasprintf(&whole, format, again) == length) {
        cut_middle(next.message, whole, length);
        free(whole);
    }
    va_end(again);
    va_end(arguments);
    memcpy(current(), next.message, strlen(next.message) + 1);
    return RCHAN_FAILED;
}

rchan_status error_set(rchan_status status, const char *message) {
    if (!status)
        return RCHAN_OK;
    const char *general = status == RCHAN_TIMEOUT     ? "the wait timed out"
                          : status == RCHAN_NO_MEMORY ? "out of memory"
                                                      : rchan_status_name(status);
    return rchan_fail_with(status, "%s", message ? message : general);
}

void error_clear(void) { current()[0] = '\0'; }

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
