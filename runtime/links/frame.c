/* The writer and the reader of a stream of frames. They are state machines, which can stop at any
 * byte and go on later.
 *
 * For each message, the writer sends the descriptors, encodes the header, copies out the header and
 * then each span, and frees the message. The reader collects the length and then the header, makes
 * the message from the header, fills each span, checks the values, and delivers the message.
 *
 * Most messages have no handles and fit in the chunk at hand. Each side moves such a frame in one
 * step, with none of that state. */
#include "runtime/links/frame.h"

#include "runtime/base/error.h"
#include "runtime/values/segment.h"

#include <utlist.h>

/* A span of at least this size is sent in place. ZeroMQ copies a smaller one faster than it can
 * keep track of it. */
enum { LARGE_SPAN_BYTES = 64 << 10 };

enum { LENGTH_BYTES = sizeof(uint32_t) };

static void set_span(struct frame_position *position, const void *span, size_t size) {
    position->at = (char *)span;
    position->left = size;
}

/* Moves to the next span of a frame's body, and returns false if there is none. A lent array has no
 * span. The reader recognises one because it is already frozen. */
static bool next_span(struct frame_position *position, const struct message *message,
                      const struct descriptor_hooks *hooks, bool is_reading) {
    for (; position->value < message->value_count; position->value++, position->in_value = false) {
        const rchan_value *value = message->values[position->value];
        if (!position->in_value) {
            position->in_value = true;
            position->attachment = 0;
            /* A value with handles is always copied: releasing it could take the core's lock. */
            position->handle = value->attachment_count ? NULL : value;
            set_span(position, value->bytes, value->size);
            return true;
        }
        while (position->attachment < value->attachment_count) {
            const void *handle = value->attachments[position->attachment++];
            if (handle_type(handle) == RCHAN_KIND_ARRAY &&
                !(is_reading ? array_is_frozen(handle) : hooks_lend(hooks, handle))) {
                position->handle = handle;
                set_span(position, rchan_array_data(handle), rchan_array_nbytes(handle));
                return true;
            }
        }
    }
    return false;
}

/* Moves forward in the current span by at most `room` bytes, and returns how far it moved. */
static size_t advance(struct frame_position *position, size_t room) {
    size_t size = position->left < room ? position->left : room;
    set_span(position, position->at ? position->at + size : NULL, position->left - size);
    return size;
}

/* Sends a segment's descriptor, or lends a large array. Returns false if it must be called again
 * for the same handle. */
static bool send_attachment(struct frame_writer *writer, const struct descriptor_hooks *hooks,
                            const void *handle) {
    if (is_segment(handle))
        return hooks->send(hooks->context, ((const rchan_segment *)handle)->descriptor);
    struct store *store = handle_type(handle) == RCHAN_KIND_ARRAY ? array_store(handle) : NULL;
    if (!store)
        return true;
    store->was_transferred = true;
    if (!hooks || !hooks->lend)
        return true;
    writer->is_sharing = !store_share(store);
    if (writer->is_sharing)
        return false;
    return !hooks_lend(hooks, handle) ||
           hooks->lend(hooks->context, store, rchan_array_nbytes(handle));
}

/* Sends the first message's descriptors, and returns false if it must be called again. They go
 * ahead of the frame, so the reader never has to wait for one. */
static bool send_descriptors(struct frame_writer *writer, const struct descriptor_hooks *hooks) {
    struct frame_position *position = &writer->position;
    for (; position->value < writer->queue->value_count;
         position->value++, position->attachment = 0) {
        const rchan_value *value = writer->queue->values[position->value];
        for (; position->attachment < value->attachment_count; position->attachment++)
            if (!send_attachment(writer, hooks, value->attachments[position->attachment]))
                return false;
    }
    return true;
}

/* Writes the first two parts of a frame, and returns their end. */
static char *write_length_and_header(char *out, const struct message *message,
                                     const struct descriptor_hooks *hooks) {
    char *end = header_write(out + LENGTH_BYTES, message, hooks);
    memcpy(out, &(uint32_t){end - out - LENGTH_BYTES}, LENGTH_BYTES);
    return end;
}

static rchan_status begin_frame(struct frame_writer *writer, const struct descriptor_hooks *hooks) {
    struct buffer *header = &writer->header;
    size_t bound = message_header_bound(writer->queue);
    if (bound > MAX_HEADER_BYTES)
        return rchan_fail_with(RCHAN_LIMIT, MESSAGE_TOO_LARGE);
    if (!buffer_reserve(header, LENGTH_BYTES + bound))
        return fail_memory();
    header->size = write_length_and_header(header->bytes, writer->queue, hooks) - header->bytes;
    writer->position = (struct frame_position){.at = header->bytes, .left = header->size};
    return RCHAN_OK;
}

static void free_first_message(struct frame_writer *writer) {
    struct message *message = writer->queue;
    DL_DELETE(writer->queue, message);
    message_free(message);
}

static void end_frame(struct frame_writer *writer) {
    free_first_message(writer);
    writer->header.size = 0;
    writer->position = (struct frame_position){0};
}

size_t frame_write_whole(const struct message *message, char *out, size_t capacity) {
    size_t bound = LENGTH_BYTES + message_header_bound(message);
    for (size_t i = 0; i < message->value_count; i++) {
        const rchan_value *value = message->values[i];
        if (value->attachment_count || value->size >= LARGE_SPAN_BYTES)
            return 0;
        bound += value->size;
    }
    if (bound > capacity)
        return 0;
    char *end = write_length_and_header(out, message, NULL);
    for (size_t i = 0; i < message->value_count; i++)
        end = mempcpy(end, message->values[i]->bytes, message->values[i]->size);
    return end - out;
}

static void skip_finished_spans(struct frame_writer *writer, const struct descriptor_hooks *hooks) {
    while (writer->header.size && !writer->position.left)
        if (!next_span(&writer->position, writer->queue, hooks, false))
            end_frame(writer);
}

static bool is_at_large_span(const struct frame_writer *writer) {
    return writer->is_zero_copy && writer->position.handle &&
           writer->position.left >= LARGE_SPAN_BYTES;
}

rchan_status frame_write(struct frame_writer *writer, const struct descriptor_hooks *hooks,
                         char *out, size_t capacity, size_t *size) {
    struct frame_position *position = &writer->position;
    writer->is_sharing = false;
    for (*size = 0; writer->queue && *size < capacity && !is_at_large_span(writer);) {
        size_t whole = writer->header.size
                           ? 0
                           : frame_write_whole(writer->queue, out + *size, capacity - *size);
        if (whole) {
            *size += whole;
            free_first_message(writer);
            continue;
        }
        if (!writer->header.size) {
            if (!send_descriptors(writer, hooks))
                break;
            TRY(begin_frame(writer, hooks));
        }
        const char *from = position->at;
        size_t copied = advance(position, capacity - *size);
        memcpy(out + *size, from, copied);
        *size += copied;
        skip_finished_spans(writer, hooks);
    }
    return RCHAN_OK;
}

struct frame_span frame_take_span(struct frame_writer *writer, size_t capacity) {
    if (!is_at_large_span(writer))
        return (struct frame_span){0};
    struct frame_span span = {writer->position.at, retained(writer->position.handle)};
    span.size = advance(&writer->position, capacity);
    skip_finished_spans(writer, NULL);
    return span;
}

void frame_writer_clear(struct frame_writer *writer) {
    message_free_all(&writer->queue);
    free(writer->header.bytes);
    *writer = (struct frame_writer){0};
}

static rchan_status deliver(struct frame_reader *reader, struct message **arrived) {
    struct message *message = reader->message;
    for (size_t i = 0; !message->dropped_bytes && i < message->value_count; i++) {
        const rchan_value *value = message->values[i];
        if (!value_is_valid(value))
            return fail_frame();
        for (size_t j = 0; j < value->attachment_count; j++)
            if (handle_type(value->attachments[j]) == RCHAN_KIND_ARRAY)
                array_freeze((rchan_array *)value->attachments[j]);
    }
    DL_APPEND(*arrived, message);
    reader->message = NULL;
    if (reader->stage)
        frame_reader_clear(reader);
    return RCHAN_OK;
}

static size_t header_size_of(const void *length) {
    uint32_t size = 0;
    memcpy(&size, length, LENGTH_BYTES);
    return size;
}

/* Called when the current span is full. Acts on what has been read, and chooses where the next
 * bytes go. */
static rchan_status next_stage(struct frame_reader *reader, const struct descriptor_hooks *hooks,
                               struct message **arrived) {
    switch (reader->stage) {
    case READING_LENGTH:
        reader->stage = READING_HEADER;
        reader->header_size = header_size_of(reader->length);
        if (reader->header_size > MAX_HEADER_BYTES)
            return fail_frame();
        reader->header = malloc(reader->header_size + 1);
        set_span(&reader->position, reader->header, reader->header_size);
        return reader->header ? RCHAN_OK : fail_memory();
    case READING_HEADER:
        reader->stage = READING_BODY;
        return header_read(&reader->message, reader->header, reader->header_size, hooks);
    default:
        return next_span(&reader->position, reader->message, NULL, true) ? RCHAN_OK
                                                                         : deliver(reader, arrived);
    }
}

/* Fills the values of a message that has no handles, if the chunk holds them all. */
static bool try_read_body(const struct message *message, const char **bytes, size_t *size) {
    size_t body_size = 0;
    for (size_t i = 0; i < message->value_count; i++) {
        if (message->values[i]->attachment_count)
            return false;
        body_size += message->values[i]->size;
    }
    if (body_size > *size || message->dropped_bytes)
        return false;
    for (size_t i = 0; i < message->value_count; i++) {
        memcpy(message->values[i]->bytes, *bytes, message->values[i]->size);
        *bytes += message->values[i]->size;
    }
    *size -= body_size;
    return true;
}

/* Starts a frame. It parses the header in place if the chunk holds all of it, and delivers the
 * message if the chunk holds the body too. It moves *bytes past what it has used. */
static rchan_status begin_reading(struct frame_reader *reader, const struct descriptor_hooks *hooks,
                                  const char **bytes, size_t *size, struct message **arrived) {
    size_t header_size = *size < LENGTH_BYTES ? SIZE_MAX : header_size_of(*bytes);
    if (header_size > MAX_HEADER_BYTES || LENGTH_BYTES + header_size > *size) {
        reader->stage = READING_LENGTH;
        set_span(&reader->position, reader->length, sizeof reader->length);
        return RCHAN_OK;
    }
    TRY(header_read(&reader->message, *bytes + LENGTH_BYTES, header_size, hooks));
    *bytes += LENGTH_BYTES + header_size;
    *size -= LENGTH_BYTES + header_size;
    if (try_read_body(reader->message, bytes, size))
        return deliver(reader, arrived);
    reader->stage = READING_BODY;
    return RCHAN_OK;
}

rchan_status frame_read(struct frame_reader *reader, const struct descriptor_hooks *hooks,
                        const char *bytes, size_t size, struct message **arrived) {
    for (;;) {
        while (!reader->position.left && (size || reader->stage))
            TRY(reader->stage ? next_stage(reader, hooks, arrived)
                              : begin_reading(reader, hooks, &bytes, &size, arrived));
        if (!size)
            return RCHAN_OK;
        char *to = reader->position.at;
        size_t copied = advance(&reader->position, size);
        if (to)
            memcpy(to, bytes, copied);
        bytes += copied;
        size -= copied;
    }
}

void frame_reader_clear(struct frame_reader *reader) {
    free(reader->header);
    message_free(reader->message);
    *reader = (struct frame_reader){0};
}
