/* Small helpers for errors, memory and text; see support.h. */
#include "loaders/base/support.h"

#include "common/clock.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

rchan_status fail_file(const char *path, const char *action) {
    rchan_status status = errno == ENOENT ? RCHAN_NOT_FOUND : RCHAN_IO;
    return rchan_fail_with(status, "%s: cannot %s: %s", path, action, strerror(errno));
}

rchan_status prefix_error(rchan_status status, const char *subject) {
    size_t length = strlen(subject);
    if (!status || (!strncmp(rchan_error(), subject, length) && rchan_error()[length] == ':'))
        return status;
    return rchan_fail_with(status, "%s: %s", subject, rchan_error());
}

/* The capacity is not stored: it is `count` rounded up to a power of two. The array is therefore
 * full exactly when `count` is zero or a power of two. */
rchan_status grow(void *array_address, size_t count, size_t item_size) {
    void **array = array_address;
    void *grown = count & (count - 1) ? *array : reallocarray(*array, MAX(2 * count, 1), item_size);
    if (!grown)
        return fail_memory();
    *array = grown;
    return RCHAN_OK;
}

rchan_status pages_new(char **out, size_t size) {
    *out = memory_map(MAX(size, 1), -1, 0, true);
    if (!*out)
        return rchan_fail_with(RCHAN_NO_MEMORY, "cannot allocate %zu bytes: %s", size,
                               strerror(ENOMEM));
    return RCHAN_OK;
}

void pages_free(char *pages, size_t size) {
    if (pages)
        munmap(pages, MAX(size, 1));
}

char *string_format(const char *format, ...) {
    char *string = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : string;
}

rchan_status string_append(char **text, const char *format, ...) {
    char *part = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&part, format, arguments);
    va_end(arguments);
    if (length < 0)
        return fail_memory();
    size_t before = *text ? strlen(*text) : 0;
    char *longer = realloc(*text, before + length + 1);
    if (longer) {
        memcpy(longer + before, part, length + 1);
        *text = longer;
    }
    free(part);
    return longer ? RCHAN_OK : fail_memory();
}

bool in_word_list(const char *text, const char *words) {
    for (size_t length = 0; words && *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == strlen(text) && !strncasecmp(words, text, length))
            return true;
    }
    return false;
}

size_t count_up_to(int64_t limit, const int64_t *numbers, size_t count, size_t stride) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const int64_t *)((const char *)numbers + middle * stride) <= limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

double seconds_now(void) { return (double)clock_ns() / 1e9; }

void calls_end(rchan_future *const *calls, size_t count, bool cancel) {
    PRESERVE_ERROR();
    bool cancellable = rchan_set_cancellable(false);
    for (size_t i = 0; cancel && i < count; i++)
        rchan_cancel(calls[i]);
    for (size_t i = 0; i < count; i++) {
        rchan_wait(calls[i], RCHAN_FOREVER);
        rchan_release(calls[i]);
    }
    rchan_set_cancellable(cancellable);
}
