#include "runtime/links/frame.h"

#include "runtime/base/error.h"
#include "runtime/links/frame_header.h"
#include "runtime/values/array.h"
#include "runtime/values/segment.h"

#include <utlist.h>

/* ZeroMQ copies a smaller one faster than it keeps track of it. */
enum { LARGE_SPAN_BYTES = 64 << 10 };

static void set_span(struct frame_position *position, const void *span, size_t size) {
    position->at = (char *)span;
    position->left = size;
}

/* Moves to the next span of a frame's body. False after the last. A reader knows a lent array by
 * its being frozen already. */
static bool next_span(struct frame_position *position, const struct message *message,
                      const struct descriptor_hooks *hooks, bool is_reading) {
    for (; position->value < message->value_count; position->value++, position->in_value = false) {
        const rchan_value *value = message->values[position->value];
        if (!position->in_value) {
            position->in_value = true;
            position->attachment = 0;
            position->keeper = value->attachment_count ? NULL : value;
            set_span(position, value->bytes, value->size);
            return true;
        }
        while (position->attachment < value->attachment_count) {
            const void *handle = value->attachments[position->attachment++];
            if (handle_type(handle) == RCHAN_KIND_ARRAY &&
                !(is_reading ? array_is_frozen(handle) : lends(hooks, handle))) {
                position->keeper = handle;
                set_span(position, rchan_array_data(handle), rchan_array_nbytes(handle));
                return true;
            }
        }
    }
    return false;
}

/* Passes as much of the present span as `room` allows, and returns how much that is. */
static size_t advance(struct frame_position *position, size_t room) {
    size_t size = position->left < room ? position->left : room;
    set_span(position, position->at ? position->at + size : NULL, position->left - size);
    return size;
}

static bool send_attachment(struct frame_writer *writer, const struct descriptor_hooks *hooks,
                            const void *handle) {
    if (is_segment(handle))
        return hooks->pass(hooks->context, ((const rchan_segment *)handle)->descriptor);
    struct store *store = handle_type(handle) == RCHAN_KIND_ARRAY ? array_store(handle) : NULL;
    if (!store)
        return true;
    store->was_transferred = true;
    if (!hooks || !hooks->lend)
        return true;
    writer->is_sharing = !store_share(store);
    return !writer->is_sharing &&
           (!lends(hooks, handle) ||
            hooks->lend(hooks->context, store, rchan_array_nbytes(handle)));
}

/* They go ahead of their frame, so the reader never waits for one. */
static bool send_descriptors(struct frame_writer *writer,
                             const struct descriptor_hooks *hooks) {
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

static rchan_status begin_frame(struct frame_writer *writer,
                                const struct descriptor_hooks *hooks) {
    msgpack_sbuffer *header = &writer->header;
    if (msgpack_sbuffer_write(header, "....", 4) ||
        !frame_header_write(header, writer->queue, hooks))
        return fail_memory();
    if (header->size - 4 > MAX_HEADER_BYTES)
        return rchan_fail_with(RCHAN_LIMIT, MESSAGE_TOO_LARGE);
    for (int i = 0; i < 4; i++)
        header->data[i] = (char)((header->size - 4) >> 8 * i);
    writer->position = (struct frame_position){.at = header->data, .left = header->size};
    return RCHAN_OK;
}

static void end_frame(struct frame_writer *writer) {
    struct message *message = writer->queue;
    DL_DELETE(writer->queue, message);
    message_free(message);
    msgpack_sbuffer_clear(&writer->header);
    writer->position = (struct frame_position){0};
}

static void skip_finished_spans(struct frame_writer *writer,
                                const struct descriptor_hooks *hooks) {
    while (writer->header.size && !writer->position.left)
        if (!next_span(&writer->position, writer->queue, hooks, false))
            end_frame(writer);
}

static bool is_at_large_span(const struct frame_writer *writer) {
    return writer->is_zero_copy && writer->position.keeper &&
           writer->position.left >= LARGE_SPAN_BYTES;
}

rchan_status frame_write(struct frame_writer *writer, const struct descriptor_hooks *hooks,
                         char *out, size_t capacity, size_t *size) {
    struct frame_position *position = &writer->position;
    writer->is_sharing = false;
    for (*size = 0; writer->queue && *size < capacity && !is_at_large_span(writer);) {
        if (!writer->header.size) {
            if (!send_descriptors(writer, hooks))
                break;
            rchan_status status = begin_frame(writer, hooks);
            if (status)
                return status;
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
    struct frame_span span = {writer->position.at, handle_share(writer->position.keeper)};
    span.size = advance(&writer->position, capacity);
    skip_finished_spans(writer, NULL);
    return span;
}

void frame_writer_clear(struct frame_writer *writer) {
    message_free_all(&writer->queue);
    msgpack_sbuffer_destroy(&writer->header);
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
    frame_reader_clear(reader);
    return RCHAN_OK;
}

static size_t header_size_of(const uint8_t length[static 4]) {
    return length[0] | length[1] << 8 | length[2] << 16 | (size_t)length[3] << 24;
}

/* The present span is full: chooses where the next bytes go. */
static rchan_status next_stage(struct frame_reader *reader,
                               const struct descriptor_hooks *hooks, struct message **arrived) {
    switch (reader->stage) {
    case READING_NOTHING:
        reader->stage = READING_LENGTH;
        set_span(&reader->position, reader->length, sizeof reader->length);
        return RCHAN_OK;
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
        return read_header(&reader->message, reader->header, reader->header_size, hooks);
    default:
        return next_span(&reader->position, reader->message, NULL, true) ? RCHAN_OK
                                                                         : deliver(reader, arrived);
    }
}

/* Most headers arrive whole, and are read where they lie. */
static rchan_status try_whole_header(struct frame_reader *reader,
                                     const struct descriptor_hooks *hooks, const char **bytes,
                                     size_t *size) {
    size_t header_size = *size < 4 ? SIZE_MAX : header_size_of((const uint8_t *)*bytes);
    if (header_size > MAX_HEADER_BYTES || 4 + header_size > *size)
        return RCHAN_OK;
    const char *header = *bytes + 4;
    *bytes += 4 + header_size;
    *size -= 4 + header_size;
    reader->stage = READING_BODY;
    return read_header(&reader->message, header, header_size, hooks);
}

rchan_status frame_read(struct frame_reader *reader, const struct descriptor_hooks *hooks,
                        const char *bytes, size_t size, struct message **arrived) {
    for (;;) {
        while (!reader->position.left && (size || reader->stage)) {
            rchan_status status =
                reader->stage ? RCHAN_OK : try_whole_header(reader, hooks, &bytes, &size);
            if (status || (status = next_stage(reader, hooks, arrived)))
                return status;
        }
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
