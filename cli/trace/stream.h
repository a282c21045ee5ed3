/* A stream reads one process's file of a trace: a header line, and then one event on each line.
 *
 * stream_open maps the file, and reads the header and the first event into `head`. Each call of
 * stream_advance replaces `head` with the next event, until it is NULL. stream_close frees it all.
 *
 * The file is mapped and its descriptor closed, because a run can have more files than a process
 * may keep open. Mapping is safe because a trace's files never shrink. If the traced program is
 * still running, what it appends after stream_open is not seen.
 *
 * Only the main thread uses a stream, so there are no locks. */
#pragma once

#include "cli/json_fields.h"

#include <rchan/rchan.h>

struct stream {
    int process; /* the id of the process that wrote the file */
    json_t *header;
    json_t *head;    /* the next event, or NULL at the end */
    int64_t time_us; /* the time of `head`, by that process's own clock */

    char *path;
    const char *bytes; /* the mapped file, or NULL if it is empty */
    size_t size;
    size_t offset; /* where the next line starts */
    size_t line;   /* the number of the line last read, for errors */

    /* These belong to the merge in run.c. */
    int64_t clock_offset_us; /* added to this process's times, if its clock is behind */
    json_t
        *last_sent; /* maps a receiver's id to the number of the last send to it that is merged */
};

/* If the file has no complete line, this succeeds with `header` and `head` NULL. The caller must
 * close the stream even if this fails. */
rchan_status stream_open(struct stream *stream, const char *path);

/* A last line with no newline, as a killed process may leave, is ignored. */
rchan_status stream_advance(struct stream *stream);

void stream_close(struct stream *stream);
