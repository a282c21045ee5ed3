/* Frames, in two parts: the encoding of a header, and the writer and the reader of a stream. The
 * writer and the reader are state machines, which can stop at any byte and go on later.
 *
 * For each message, the writer sends the descriptors, encodes the header, copies out the header and
 * then each span, and frees the message. The reader collects the length and then the header, makes
 * the message from the header, fills each span, checks the values, and delivers the message. */
#include "runtime/links/frame.h"

#include "runtime/base/error.h"
#include "runtime/base/headroom.h"
#include "runtime/core/references.h"
#include "runtime/values/array.h"
#include "runtime/values/segment.h"

#include <sys/param.h>
#include <utlist.h>

#define fail_frame() rchan_fail_with(RCHAN_IO, "a peer sent bytes that are not a frame")

/* A span of at least this size is sent in place. ZeroMQ copies a smaller one faster than it can
 * keep track of it. */
enum { LARGE_SPAN_BYTES = 64 << 10 };

/* In a container, malloc would grant a value that is too large, and the kernel would kill the
 * process that filled it. So there must be room for an arriving value of at least this size. */
enum { CHECKED_VALUE_BYTES = 8 << 20 };

/* Headers. Each write_ function has a matching read_ function. Any change to what they write needs
 * a new PROTOCOL_VERSION. */

/* The packer's output. A failure to grow the buffer is recorded here and checked once, at the
 * end. */
struct sink {
    msgpack_sbuffer *buffer;
    bool failed;
};

static int append(void *context, const char *bytes, size_t size) {
    struct sink *sink = context;
    msgpack_sbuffer *buffer = sink->buffer;
    if (size < buffer->alloc - buffer->size) {
        memcpy(buffer->data + buffer->size, bytes, size);
        buffer->size += size;
    } else {
        sink->failed |= size && msgpack_sbuffer_write(buffer, bytes, size);
    }
    return 0;
}

static void write_id(msgpack_packer *packer, struct object_id id) {
    msgpack_pack_int(packer, id.owner);
    msgpack_pack_int(packer, id.creator);
    msgpack_pack_uint64(packer, id.sequence);
}

static void write_segment(msgpack_packer *packer, const rchan_segment *segment) {
    const struct segment_info *info = &segment->info;
    msgpack_pack_uint64(packer, info->id[0]);
    msgpack_pack_uint64(packer, info->id[1]);
    msgpack_pack_uint64(packer, info->size);
    msgpack_pack_uint64(packer, info->offset);
    msgpack_pack_int(packer, info->read_only);
    msgpack_pack_bin_with_body(packer, segment->label, info->label_size);
}

/* Returns whether an array is lent by descriptor instead of being copied. The answer is final only
 * after store_share has returned true for the array's store. */
static bool lends(const struct descriptor_hooks *hooks, const rchan_array *array) {
    return hooks && hooks->lend && array_store(array) && array_store(array)->loan >= 0;
}

static void write_attachment(msgpack_packer *packer, const void *handle,
                             const struct descriptor_hooks *hooks) {
    msgpack_pack_int(packer, handle_type(handle));
    if (is_reference(handle)) {
        write_id(packer, ((const struct reference *)handle)->id);
    } else if (is_segment(handle)) {
        write_segment(packer, handle);
    } else {
        write_text(packer, rchan_array_dtype(handle));
        msgpack_pack_int(packer, rchan_array_ndim(handle));
        for (int axis = 0; axis < rchan_array_ndim(handle); axis++)
            msgpack_pack_int64(packer, rchan_array_shape(handle)[axis]);
        msgpack_pack_int(packer, lends(hooks, handle));
    }
}

/* Appends the message's header to `out`, and returns false when out of memory. `flatten` inlines
 * msgpack-c's functions for packing each field. */
__attribute__((flatten)) static bool write_header(msgpack_sbuffer *out,
                                                  const struct message *message,
                                                  const struct descriptor_hooks *hooks) {
    struct sink sink = {out, false};
    msgpack_packer packer = {&sink, append};
    msgpack_pack_int(&packer, message->type);
    msgpack_pack_uint64(&packer, message->request);
    msgpack_pack_int(&packer, message->code);
    write_id(&packer, message->object);
    for (int i = 0; i < MESSAGE_WORDS; i++)
        msgpack_pack_int64(&packer, message->raw.words[i]);
    if (message->text)
        write_text(&packer, message->text);
    else
        msgpack_pack_nil(&packer);
    msgpack_pack_uint64(&packer, message->value_count);
    for (size_t i = 0; i < message->value_count; i++) {
        const rchan_value *value = message->values[i];
        msgpack_pack_uint64(&packer, value->size);
        msgpack_pack_uint64(&packer, value->attachment_count);
        for (size_t j = 0; j < value->attachment_count; j++)
            write_attachment(&packer, value->attachments[j], hooks);
    }
    return !sink.failed;
}

/* The state of reading one header. It keeps the first failure in `status`, and the caller checks
 * that once, at the end. After a failure, every read of a number or a text gives 0 or NULL. */
struct parser {
    struct cursor cursor;
    const struct descriptor_hooks *hooks;
    rchan_status status;
    size_t dropped_bytes;
};

static bool require(struct parser *parser, bool condition) {
    if (!parser->status && !condition)
        parser->status = fail_frame();
    return !parser->status;
}

static void *require_memory(struct parser *parser, const void *allocated) {
    if (!parser->status && !allocated)
        parser->status = fail_memory();
    return (void *)allocated;
}

static int64_t read_integer(struct parser *parser) {
    int64_t number = 0;
    return require(parser, cursor_next_integer(&parser->cursor, &number)) ? number : 0;
}

static size_t read_up_to(struct parser *parser, size_t highest) {
    size_t number = read_integer(parser);
    return require(parser, number <= highest) ? number : 0;
}

/* Reads a number of values or of attachments. Each takes at least one byte of the header, so a
 * larger count is refused before anything is allocated for it. */
static size_t read_count(struct parser *parser) {
    return read_up_to(parser, parser->cursor.end - parser->cursor.at);
}

/* Returns reference-counted text, or NULL for nil. */
static const char *read_text(struct parser *parser) {
    struct token token;
    if (!require(parser, cursor_next(&parser->cursor, &token)) || token.kind == RCHAN_KIND_NIL ||
        !require(parser, token.kind == RCHAN_KIND_TEXT))
        return NULL;
    return require_memory(parser, text_new(token.bytes, token.size));
}

static struct object_id read_id(struct parser *parser) {
    struct object_id id;
    id.owner = (int32_t)read_up_to(parser, INT32_MAX);
    id.creator = (int32_t)read_up_to(parser, INT32_MAX);
    id.sequence = read_integer(parser);
    return id;
}

/* If the array's data cannot be allocated or mapped, it stays NULL and counts as dropped. */
static rchan_array *read_array(struct parser *parser) {
    RCHAN_AUTO const char *dtype = read_text(parser);
    int ndim = (int)read_up_to(parser, RCHAN_MAX_NDIM);
    int64_t shape[RCHAN_MAX_NDIM];
    for (int axis = 0; axis < ndim; axis++)
        shape[axis] = read_integer(parser);
    const struct descriptor_hooks *hooks = parser->hooks;
    bool can_borrow = hooks && hooks->borrow;
    bool is_lent = read_up_to(parser, can_borrow) && can_borrow;
    rchan_array *array = NULL;
    if (!parser->status)
        parser->status = array_new_unallocated(&array, dtype, ndim, shape);
    if (array && is_lent)
        require(parser,
                array_adopt(array, hooks->borrow(hooks->context, rchan_array_nbytes(array))));
    else if (array)
        array_allocate(array, true);
    if (array && !rchan_array_data(array))
        parser->dropped_bytes += MAX(rchan_array_nbytes(array), 1);
    return array;
}

static rchan_segment *read_segment(struct parser *parser, rchan_kind kind) {
    struct segment_info info;
    struct token label;
    info.id[0] = read_integer(parser);
    info.id[1] = read_integer(parser);
    info.size = read_integer(parser);
    info.offset = read_integer(parser);
    info.read_only = read_integer(parser);
    if (!require(parser, cursor_next(&parser->cursor, &label) && label.kind == RCHAN_KIND_BYTES))
        return NULL;
    info.label_size = label.size;
    int descriptor = parser->hooks->claim(parser->hooks->context);
    return require_memory(parser, segment_adopt(kind, info, label.bytes, descriptor));
}

static void *read_attachment(struct parser *parser) {
    rchan_kind kind = read_up_to(parser, LAST_KIND);
    if (!require(parser, kind >= RCHAN_KIND_ARRAY))
        return NULL;
    if (kind == RCHAN_KIND_ARRAY)
        return read_array(parser);
    if (kind == RCHAN_KIND_SEGMENT || kind == RCHAN_KIND_SHARED_ARRAY)
        return read_segment(parser, kind);
    return require_memory(parser, reference_arriving(kind, read_id(parser)));
}

/* If there is no memory for the value's bytes, they are dropped. Its handles are still read, so
 * that their references are counted. */
static rchan_value *read_value(struct parser *parser) {
    size_t size = read_up_to(parser, VALUE_MAX_BYTES);
    size_t attachments = read_count(parser);
    bool has_room = size < CHECKED_VALUE_BYTES || headroom_can_use(size + CHECKED_VALUE_BYTES);
    rchan_value *value = has_room ? value_allocate(size, attachments) : NULL;
    if (!value) {
        value = require_memory(parser, value_allocate(0, attachments));
        if (!value)
            return NULL;
        value->bytes = NULL;
        value->size = size;
        parser->dropped_bytes += MAX(size, 1);
    }
    for (size_t i = 0; !parser->status && i < value->attachment_count; i++)
        value->attachments[i] = read_attachment(parser);
    return value;
}

/* Makes a message from a header. Its values and arrays are allocated but not yet filled. Gives
 * RCHAN_IO if the header is malformed. */
static rchan_status read_header(struct message **out, const char *bytes, size_t size,
                                const struct descriptor_hooks *hooks) {
    struct parser parser = {{bytes, bytes + size, 0}, hooks, RCHAN_OK};
    struct message *message = message_new(&(struct message){0});
    if (!message)
        return fail_memory();
    message->type = read_up_to(&parser, MESSAGE_TYPE_COUNT - 1);
    message->request = read_integer(&parser);
    message->code = (int)read_up_to(&parser, INT32_MAX);
    message->object = read_id(&parser);
    for (int i = 0; i < MESSAGE_WORDS; i++)
        message->raw.words[i] = read_integer(&parser);
    const char *text = read_text(&parser);
    require_memory(&parser, message_reset(message, read_count(&parser)) ? message : NULL);
    message->text = text;
    for (size_t i = 0; !parser.status && i < message->value_count; i++)
        message->values[i] = read_value(&parser);
    message->dropped_bytes = parser.dropped_bytes;
    if (require(&parser, parser.cursor.at == parser.cursor.end))
        *out = message;
    else
        message_free(message);
    return parser.status;
}

/* The stream. */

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
                !(is_reading ? array_is_frozen(handle) : lends(hooks, handle))) {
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
    return !lends(hooks, handle) || hooks->lend(hooks->context, store, rchan_array_nbytes(handle));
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

static rchan_status begin_frame(struct frame_writer *writer, const struct descriptor_hooks *hooks) {
    msgpack_sbuffer *header = &writer->header;
    if (msgpack_sbuffer_write(header, "....", 4) || !write_header(header, writer->queue, hooks))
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

/* Called when the current span is full. Acts on what has been read, and chooses where the next
 * bytes go. */
static rchan_status next_stage(struct frame_reader *reader, const struct descriptor_hooks *hooks,
                               struct message **arrived) {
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

/* If the chunk holds the whole of the next header, as it usually does, parses it in place and moves
 * *bytes past it. Otherwise does nothing. */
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
            if (reader->stage == READING_NOTHING)
                TRY(try_whole_header(reader, hooks, &bytes, &size));
            TRY(next_stage(reader, hooks, arrived));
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
