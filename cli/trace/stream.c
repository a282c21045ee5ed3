/* stream.h gives the life cycle of a stream. */
#include "cli/trace/stream.h"

#include "cli/command.h"
#include "common/try.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NEWEST_VERSION = 1 };

static rchan_status map_file(struct stream *stream) {
    struct stat info = {0};
    int file = open(stream->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    void *bytes = MAP_FAILED;
    if (file >= 0 && !fstat(file, &info))
        bytes = info.st_size ? mmap(NULL, info.st_size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
    int error = S_ISDIR(info.st_mode) ? EISDIR : errno;
    if (file >= 0)
        close(file);
    if (bytes == MAP_FAILED)
        return rchan_fail_with(RCHAN_IO, "cannot read %s: %s", stream->path, strerror(error));
    stream->bytes = bytes;
    stream->size = info.st_size;
    return RCHAN_OK;
}

/* Parses the next line into *out. Leaves *out alone if no complete line is left. */
static rchan_status read_line(struct stream *stream, json_t **out) {
    size_t left = stream->size - stream->offset;
    const char *start = stream->bytes ? stream->bytes + stream->offset : "";
    const char *end = memchr(start, '\n', left);
    json_error_t error;
    if (!end)
        return RCHAN_OK;
    stream->line++;
    stream->offset += end + 1 - start;
    *out = json_loadb(start, end - start, JSON_ALLOW_NUL, &error);
    if (*out)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_IO, "%s, line %zu: it is not JSON: %s", stream->path, stream->line,
                           error.text);
}

/* The upper limit keeps the sums of times in the merge from overflowing. */
static bool is_time(const json_t *event, const char *key) {
    return number_at(event, key) >= 0 && number_at(event, key) < INT64_MAX / 8;
}

rchan_status stream_advance(struct stream *stream) {
    json_decref(stream->head);
    stream->head = NULL;
    TRY(read_line(stream, &stream->head));
    if (!stream->head)
        return RCHAN_OK;
    stream->time_us = number_at(stream->head, "time");
    if (*text_at(stream->head, "event") && json_is_integer(json_object_get(stream->head, "time")) &&
        is_time(stream->head, "time") && is_time(stream->head, "duration"))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_IO, "%s, line %zu: it is not an event with a time", stream->path,
                           stream->line);
}

rchan_status stream_open(struct stream *stream, const char *path) {
    *stream = (struct stream){.path = strdup(path), .last_sent = json_object()};
    if (!stream->path)
        return fail_memory();
    TRY(map_file(stream));
    TRY(read_line(stream, &stream->header));
    if (!stream->header)
        return RCHAN_OK;
    long long version = number_at(stream->header, "version");
    stream->process = (int)number_at(stream->header, "process");
    if (!text_is(stream->header, "format", "rchan-trace") || version < 1 || stream->process < 1)
        return rchan_fail_with(RCHAN_INVALID, "%s is not a trace of rchan's", path);
    if (version > NEWEST_VERSION)
        return rchan_fail_with(
            RCHAN_UNSUPPORTED,
            "%s is a trace of version %lld, and this rchan reads up to %d; use a "
            "newer one",
            path, version, NEWEST_VERSION);
    return stream_advance(stream);
}

void stream_close(struct stream *stream) {
    if (stream->bytes)
        munmap((void *)stream->bytes, stream->size);
    json_decref(stream->header);
    json_decref(stream->head);
    json_decref(stream->last_sent);
    free(stream->path);
}
