#include "cli/channels/lines.h"

#include "cli/channels/items.h"
#include "cli/signals.h"

#include <poll.h>
#include <unistd.h>

/* A writer that a signal ends leaves its last line cut at the end of a block. A journal would keep
 * that part as an input, so such a line is added only after SAME_SIGNAL_MS. */
enum { BLOCK_BYTES = 4096 };

bool is_blank(const char *text, size_t size) {
    while (size && strchr(" \t\r\n", text[size - 1]))
        size--;
    return !size;
}

rchan_status refuse_line(const struct line_reader *reader) {
    return rchan_fail("line %zu was not %s, nor any after it, because %s", reader->line,
                      reader->verb, rchan_error());
}

/* Returns the size of the UTF-8 byte order mark that starts the first line, or else 0. */
static size_t mark_size(const struct line_reader *reader, const char *text, size_t size) {
    return reader->line == 1 && size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
}

static rchan_status add_line(struct line_reader *reader, const char *text, size_t size) {
    size_t skipped = mark_size(reader, text, size);
    text += skipped;
    size -= skipped;
    if (reader->terminator == '\n' && size && text[size - 1] == '\r')
        size--;
    if (memchr(text, '\0', size)) {
        rchan_fail("it has a NUL; give -0 if those end the items, or convert from UTF-16");
        return refuse_line(reader);
    }
    TRY(reader->add(reader, text, size));
    reader->line++;
    return RCHAN_OK;
}

/* `input` has the bytes of stdin that are not yet lines. This adds every complete line of it, and
 * leaves only the incomplete last line. Only the last `got` bytes can have a terminator. */
static rchan_status add_complete_lines(struct line_reader *reader, struct buffer *input,
                                       size_t got) {
    const char *line = input->bytes;
    const char *end = line + input->size;
    const char *line_end = memchr(end - got, reader->terminator, got);
    while (line_end) {
        TRY(add_line(reader, line, line_end - line));
        line = line_end + 1;
        line_end = memchr(line, reader->terminator, end - line);
    }
    input->size = end - line;
    if (line != input->bytes)
        memmove(input->bytes, line, input->size);
    return RCHAN_OK;
}

static rchan_status flush(const struct line_reader *reader) {
    return reader->flush ? reader->flush(reader->context) : RCHAN_OK;
}

static rchan_status add_all_lines(struct line_reader *reader, struct buffer *input) {
    size_t total = 0;
    for (;;) {
        size_t got = 0;
        if (item_read(input, STDIN_FILENO, &got))
            return refuse_line(reader);
        if (!got)
            break;
        total += got;
        TRY(add_complete_lines(reader, input, got));
        TRY(flush(reader));
    }
    /* A byte order mark alone is not a line. */
    bool has_last_line = input->size > mark_size(reader, input->bytes, input->size);
    if (has_last_line && total % BLOCK_BYTES == 0)
        poll(NULL, 0, SAME_SIGNAL_MS);
    return has_last_line && !caught_signal() ? add_line(reader, input->bytes, input->size)
                                             : RCHAN_OK;
}

rchan_status read_lines(struct line_reader *reader) {
    struct buffer input = {0};
    reader->line = 1;
    buffer_reserve(&input, ITEM_READ_BYTES); /* If this fails, the reads are only smaller. */
    rchan_status status = add_all_lines(reader, &input);
    free(input.bytes);
    TRY(flush(reader));
    return status;
}
