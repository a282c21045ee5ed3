#include "runtime/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local struct saved_error current;

static void copy(struct saved_error *to, const struct saved_error *from) {
    memcpy(to->sentence, from->sentence, strlen(from->sentence) + 1);
}

const char *rchan_error(void) { return current.sentence; }

rchan_status rchan_fail(const char *format, ...) {
    struct saved_error next; /* an argument may be the current sentence */
    va_list arguments;
    va_start(arguments, format);
    if (!format || vsnprintf(next.sentence, ERROR_CAPACITY, format, arguments) < 0)
        next.sentence[0] = '\0';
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
        NAME(RCHAN_OK),    NAME(RCHAN_TIMEOUT),   NAME(RCHAN_CLOSED),  NAME(RCHAN_FAILED),
        NAME(RCHAN_DIED),  NAME(RCHAN_TYPE),      NAME(RCHAN_INVALID), NAME(RCHAN_NOT_FOUND),
        NAME(RCHAN_LIMIT), NAME(RCHAN_NO_MEMORY), NAME(RCHAN_IO),      NAME(RCHAN_UNSUPPORTED), NAME(RCHAN_CANCELLED),
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "an unknown status";
}
