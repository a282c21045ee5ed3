/* Messages as a stream of bytes, which can be cut anywhere. It does no I/O and needs no lock.
 *
 * A frame is a 4-byte little-endian length; a header of that length, made of MessagePack scalars,
 * with the message's fields and a table of each value's size and handles; then each value's bytes,
 * followed by the data of its arrays. The descriptors of segments travel beside the stream, and so
 * do large arrays that are lent, whose data is left out. */
#pragma once

#include "runtime/core/message.h"
#include "runtime/values/store.h"

/* How far the copying of one frame has come. */
struct frame_position {
    char *at;           /* NULL if the bytes are to be passed over */
    size_t left;        /* of the present span */
    const void *keeper; /* a handle that keeps the span, and that any thread may release; or NULL */
    size_t value, attachment;
    bool in_value;
};

struct frame_writer {
    struct message *queue;
    msgpack_sbuffer header; /* of the first message, once it is begun */
    struct frame_position position;
    bool is_sharing;         /* it stopped to let a store move, and can go on at once */
    bool is_zero_copy; /* for frame_take_span */
};

struct frame_reader {
    enum { READING_NOTHING, READING_LENGTH, READING_HEADER, READING_BODY } stage;
    uint8_t length[4];
    char *header;
    size_t header_size;
    struct message *message;
    struct frame_position position;
};

struct descriptor_hooks {
    bool (*pass)(void *context, int descriptor); /* false if it must be tried again later */
    int (*claim)(void *context);                 /* the next one from that peer, or -1 */
    void *context;

    /* The same for the stores of arrays. They are NULL on a link that copies those. */
    bool (*lend)(void *context, const struct store *store, size_t nbytes);
    struct store *(*borrow)(void *context, size_t nbytes);
};

/* Moves up to `capacity` bytes of the queue into `out`. A message is freed once it is all out. */
rchan_status frame_write(struct frame_writer *writer, const struct descriptor_hooks *hooks,
                         char *out, size_t capacity, size_t *size);

/* The next bytes of the stream, up to `capacity`, where they lie. The size is 0 unless they are
 * worth sending from there. The caller releases the keeper, on any thread. */
struct frame_span {
    void *bytes, *keeper;
    size_t size;
};
struct frame_span frame_take_span(struct frame_writer *writer, size_t capacity);

/* Appends the messages that these bytes complete. One whose values there is no memory for is
 * hollow. RCHAN_IO if they are not frames. */
rchan_status frame_read(struct frame_reader *reader, const struct descriptor_hooks *hooks,
                        const char *bytes, size_t size, struct message **arrived);

/* A zeroed writer or reader is ready for use, and these make it so again. */
void frame_writer_clear(struct frame_writer *writer);
void frame_reader_clear(struct frame_reader *reader);
