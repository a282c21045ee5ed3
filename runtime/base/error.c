#include "runtime/base/error.h"

#include "runtime/base/handle.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local struct {
    struct saved_error *diverted;
    struct saved_error error;

    /* rchan_fail is called under locks that a value's release may need. So it only clears the flag,
     * and the value is released later. */
    rchan_value *value;
    bool is_value_current;
} own;

static pthread_key_t at_thread_end;
static bool has_key;

static char *current(void) { return own.diverted ? own.diverted->message : own.error.message; }

const char *rchan_error(void) { return current(); }

struct saved_error *error_divert(struct saved_error *to) {
    struct saved_error *before = own.diverted;
    own.diverted = to;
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

__attribute__((format(printf, 1, 0))) static void set_message(const char *format,
                                                              va_list arguments) {
    struct saved_error next; /* an argument may be the current message */
    char *whole = NULL;
    va_list again;
    va_copy(again, arguments);
    int length = format ? vsnprintf(next.message, ERROR_CAPACITY, format, arguments) : -1;
    if (length < 0) {
        next.message[0] = '\0';
    } else if (length >= ERROR_CAPACITY && vasprintf(&whole, format, again) == length) {
        cut_middle(next.message, whole, length);
        free(whole);
    }
    va_end(again);
    memcpy(current(), next.message, strlen(next.message) + 1);
    if (!own.diverted)
        own.is_value_current = false;
}

rchan_status rchan_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_message(format, arguments);
    va_end(arguments);
    return RCHAN_FAILED;
}

rchan_status rchan_fail_with_value(const rchan_value *value, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_message(format, arguments);
    va_end(arguments);
    error_set_value(handle_type(value) == HANDLE_VALUE ? value : NULL);
    return RCHAN_FAILED;
}

static void drop_value(void *unused) {
    (void)unused;
    error_set_value(NULL);
}

__attribute__((constructor)) static void make_key(void) {
    has_key = !pthread_key_create(&at_thread_end, drop_value);
}

void error_set_value(const rchan_value *value) {
    rchan_retain(value);
    rchan_value *old = own.value;
    own.value = NULL;
    if (old) {
        PRESERVE_ERROR();
        rchan_release(old);
    }
    if (value && has_key)
        pthread_setspecific(at_thread_end, &own);
    own.value = (rchan_value *)value;
    own.is_value_current = true;
}

rchan_value *rchan_error_take_value(void) {
    if (!own.value)
        return NULL;
    rchan_value *value = own.is_value_current ? retained(own.value) : NULL;
    error_set_value(NULL);
    return value;
}

rchan_status error_set(rchan_status status, const char *message) {
    if (!status)
        return RCHAN_OK;
    const char *general = status == RCHAN_TIMEOUT     ? "the wait timed out"
                          : status == RCHAN_NO_MEMORY ? "out of memory"
                                                      : rchan_status_name(status);
    return rchan_fail_with(status, "%s", message ? message : general);
}

void error_clear(void) {
    current()[0] = '\0';
    own.is_value_current = false;
}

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
