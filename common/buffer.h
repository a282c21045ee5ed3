/* Bytes in memory that grow at their end, and a stdio stream that writes to them. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* It starts zeroed, and its user frees `bytes`. */
struct buffer {
    char *bytes;
    size_t size, capacity;
};

/* Makes room for `more` bytes after the first `size`. Returns false if there is no memory, and
 * leaves the buffer as it was. If the capacity cannot be doubled, it tries smaller steps. */
static inline bool buffer_reserve(struct buffer *buffer, size_t more) {
    size_t needed = buffer->size + more;
    for (size_t spare = needed; buffer->capacity < needed; spare /= 8) {
        char *larger = realloc(buffer->bytes, needed + spare);
        if (larger)
            *buffer = (struct buffer){larger, buffer->size, needed + spare};
        else if (spare <= more)
            return false;
    }
    return true;
}

/* Returns false if there is no memory, and leaves the buffer as it was. `size` must not be 0. */
static inline bool buffer_append(struct buffer *buffer, const void *bytes, size_t size) {
    if (!buffer_reserve(buffer, size))
        return false;
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return true;
}

struct memory_stream {
    struct buffer buffer;
    char **text;
    size_t *size;
    bool has_failed;
};

static inline ssize_t memory_stream_write(void *cookie, const char *bytes, size_t size) {
    struct memory_stream *stream = cookie;
    struct buffer *buffer = &stream->buffer;
    stream->has_failed = stream->has_failed || !buffer_reserve(buffer, size + 1);
    if (stream->has_failed) {
        errno = ENOMEM;
        return 0;
    }
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    buffer->bytes[buffer->size] = '\0';
    *stream->text = buffer->bytes;
    *stream->size = buffer->size;
    return (ssize_t)size;
}

static inline int memory_stream_close(void *cookie) {
    struct memory_stream *stream = cookie;
    memory_stream_write(stream, "", 0); /* so that empty text has its terminator too */
    bool has_failed = stream->has_failed;
    free(stream);
    return has_failed ? EOF : 0;
}

/* Works as open_memstream does, but once a write has found no memory, ferror is set and fclose
 * fails. glibc's own stream reports neither, so its text can be cut without a sign. The caller
 * frees *text after fclose, even if that fails. */
static inline FILE *memory_stream_open(char **text, size_t *size) {
    cookie_io_functions_t functions = {.write = memory_stream_write, .close = memory_stream_close};
    struct memory_stream *stream = malloc(sizeof *stream);
    *text = NULL;
    *size = 0;
    if (!stream)
        return NULL;
    *stream = (struct memory_stream){.text = text, .size = size};
    FILE *file = fopencookie(stream, "w", functions);
    if (!file)
        free(stream);
    return file;
}
