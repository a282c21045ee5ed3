/* The events of one process, from its file in a run's folder. */
#pragma once

#include "cli/facts.h"

#include <rchan/rchan.h>

struct stream {
    int process;
    json_t *header;
    json_t *head;    /* the next event, or NULL at the end */
    int64_t time_us; /* of the head, by the process's clock */

    char *path;
    const char *bytes;
    size_t size, offset, line;

    /* For the merge. */
    int64_t clock_offset_us;
    json_t *sent; /* the number of its last message to each process */
};

/* A file with no whole line has no header and no events. Close it even on failure. */
rchan_status stream_open(struct stream *stream, const char *path);

/* A last line that was cut short is the end, and no failure. */
rchan_status stream_advance(struct stream *stream);

void stream_close(struct stream *stream);
