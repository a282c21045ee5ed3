/* Converts messages to a stream of frames, and back. The stream can be cut into chunks at any byte.
 * This code does no I/O and takes no lock.
 *
 * A frame has three parts:
 *   1. The size of the header, in 4 bytes, little-endian.
 *   2. The header, which header.h describes. It has the message's fields, and each value's size
 *      and handles.
 *   3. The body: for each value, its bytes and then the data of each of its arrays.
 *
 * Each run of bytes in the body is called a span. The reader allocates the values and arrays when
 * it has read the header, and copies each span straight into place. If there is no memory for one,
 * it skips that span, and delivers the message with `dropped_bytes` set.
 *
 * Two things travel outside the stream, ahead of their frame, through descriptor_hooks: the
 * descriptor of each segment, and each large array that is lent. A lent array has no span. */
#pragma once

#include "common/buffer.h"
#include "runtime/links/header.h"

/* How far the writing or reading of one frame has come. */
struct frame_position {
    char *at;           /* in the current span; NULL if the reader is skipping that span */
    size_t left;        /* the bytes that remain in the span */
    const void *handle; /* keeps the span alive, and may be released on any thread; or NULL */
    size_t value;       /* the index of the current value */
    size_t attachment;  /* the index of that value's next attachment */
    bool in_value;      /* the span of that value's own bytes has been started */
};

struct frame_writer {
    struct message *queue; /* the messages to write, which the writer owns */
    struct buffer header;  /* of the first message; empty until that frame is begun */
    struct frame_position position;
    bool is_sharing;   /* frame_write stopped between steps of store_share, and is not blocked */
    bool is_zero_copy; /* frame_write stops at each large span, for frame_take_span */
};

struct frame_reader {
    enum { READING_NOTHING, READING_LENGTH, READING_HEADER, READING_BODY } stage;
    uint8_t length[4];
    char *header;
    size_t header_size;
    struct message *message;
    struct frame_position position;
};

/* Copies the next bytes of the stream into `out`, up to `capacity`, and stores how many in *size.
 * It stops early if a descriptor cannot be sent yet. Each message is freed once all of it has been
 * written. `hooks` may be NULL if no message has a segment. */
rchan_status frame_write(struct frame_writer *writer, const struct descriptor_hooks *hooks,
                         char *out, size_t capacity, size_t *size);

/* Writes one message's whole frame, and returns its size. Returns 0 if the message has a handle or
 * a large value, or may not fit. */
size_t frame_write_whole(const struct message *message, char *out, size_t capacity);

/* If frame_write has stopped at a large span, frame_take_span returns up to `capacity` bytes of it
 * in place. Otherwise it returns a size of 0. The bytes stay valid until the caller releases
 * `handle`, which it may do on any thread. */
struct frame_span {
    void *bytes, *handle;
    size_t size;
};
struct frame_span frame_take_span(struct frame_writer *writer, size_t capacity);

/* Parses the next bytes of the stream, and appends each message that they complete to *arrived.
 * Gives RCHAN_IO if the bytes are not valid frames. */
rchan_status frame_read(struct frame_reader *reader, const struct descriptor_hooks *hooks,
                        const char *bytes, size_t size, struct message **arrived);

/* A writer or a reader starts zeroed. These free what it holds, and zero it again. */
void frame_writer_clear(struct frame_writer *writer);
void frame_reader_clear(struct frame_reader *reader);
