/* Reads the lines of stdin, for `rchan put` and `rchan map`. It drops a byte order mark at the
 * start, and the CR of a CRLF. The last line needs no terminator. */
#pragma once

#include <rchan/status.h>

struct line_reader {
    char terminator;  /* a newline, or a NUL with -0 */
    const char *verb; /* what is done with a line, as in "line 3 was not put" */

    /* Called with each line, without its terminator. The text is borrowed. */
    rchan_status (*add)(struct line_reader *reader, const char *text, size_t size);

    /* If set, it is called with `context` after each read, so that the lines of a slow writer do
     * not wait for later ones. It is also called before a failure is returned. */
    rchan_status (*flush)(void *context);
    void *context;

    size_t line; /* the number of the line that is being read, from 1 */
};

/* Reads to the end of stdin, or to the first failure. */
rchan_status read_lines(struct line_reader *reader);

/* Adds the line's number to this thread's error, which calls the line "it". */
rchan_status refuse_line(const struct line_reader *reader);

bool is_blank(const char *text, size_t size);
