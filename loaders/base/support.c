#include "loaders/base/support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

rchan_status fail_file(const char *path, const char *action) {
    rchan_status status = errno == ENOENT ? RCHAN_NOT_FOUND : RCHAN_IO;
    return rchan_fail_with(status, "%s: cannot %s: %s", path, action, strerror(errno));
}

rchan_status blame(rchan_status status, const char *subject) {
    return status ? rchan_fail_with(status, "%s: %s", subject, rchan_error()) : RCHAN_OK;
}

char *string_format(const char *format, ...) {
    char *string = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : string;
}

double seconds_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

rchan_status keep_error(rchan_status status, const char *before) {
    if (!status && before)
        rchan_fail("%s", before);
    return status;
}

void calls_end(rchan_future *const *calls, size_t count, bool cancel) {
    FREE_AUTO char *error = strdup(rchan_error());
    bool cancellable = rchan_set_cancellable(false);
    for (size_t i = 0; cancel && i < count; i++)
        rchan_cancel(calls[i]);
    for (size_t i = 0; i < count; i++) {
        rchan_wait(calls[i], RCHAN_FOREVER);
        rchan_release(calls[i]);
    }
    rchan_set_cancellable(cancellable);
    keep_error(RCHAN_OK, error);
}
