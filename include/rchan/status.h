/* Statuses, and the message that explains the last failure. */
#ifndef RCHAN_STATUS_H
#define RCHAN_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum rchan_status {
    RCHAN_OK = 0,
    RCHAN_TIMEOUT,   /* the timeout ran out; nothing was put or taken */
    RCHAN_CLOSED,    /* the channel was closed without an error */
    RCHAN_FAILED,    /* a function failed, or a channel was closed with an error */
    RCHAN_DIED,      /* a process that the call depends on is gone */
    RCHAN_TYPE,      /* a value is not of the type asked for */
    RCHAN_INVALID,   /* the call is wrong, such as a NULL argument or a second put on a future */
    RCHAN_NOT_FOUND, /* there is no such function, process, name or file */
    RCHAN_LIMIT,     /* a documented limit, or one of the system, was reached */
    RCHAN_NO_MEMORY,
    RCHAN_IO,          /* a file or a device failed, or a file's content is damaged */
    RCHAN_UNSUPPORTED, /* this build or this machine cannot do it */
    RCHAN_CANCELLED,   /* the call was cancelled; see rchan_cancel */
} rchan_status;

/* The value of timeout_ms that waits with no limit. */
#define RCHAN_FOREVER (-1)

/* Returns the message of this thread's last failure, or "" if there has been none. The text is
 * borrowed, and the next failure on this thread overwrites it. It is safe to pass it to any call,
 * including rchan_fail. */
const char *rchan_error(void);

/* Sets this thread's error message, formatted as by printf, and returns RCHAN_FAILED. Use it to
 * fail from a function of your own: `return rchan_fail("no key %d", key);` */
rchan_status rchan_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sets the error message as rchan_fail does, and evaluates to `status`. */
#define rchan_fail_with(status, ...) ((void)rchan_fail(__VA_ARGS__), (status))

/* Returns the name of a status, such as "RCHAN_CLOSED". The text is borrowed. */
const char *rchan_status_name(rchan_status status);

#ifdef __cplusplus
}
#endif
#endif
