#include "runtime/links/frame_header.h"

#include "runtime/base/error.h"
#include "runtime/core/references.h"
#include "runtime/values/array.h"
#include "runtime/values/segment.h"

#include <sys/param.h>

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
    const struct segment_info *facts = &segment->facts;
    msgpack_pack_uint64(packer, facts->id[0]);
    msgpack_pack_uint64(packer, facts->id[1]);
    msgpack_pack_uint64(packer, facts->size);
    msgpack_pack_uint64(packer, facts->offset);
    msgpack_pack_int(packer, facts->read_only);
    msgpack_pack_bin(packer, facts->label_size);
    msgpack_pack_bin_body(packer, segment->label, facts->label_size);
}

bool lends(const struct descriptor_hooks *hooks, const rchan_array *array) {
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

/* Flattened, the packer's calls of `append` become plain stores. */
__attribute__((flatten)) bool frame_header_write(msgpack_sbuffer *out,
                                                 const struct message *message,
                                                 const struct descriptor_hooks *hooks) {
    struct sink sink = {out, false};
    msgpack_packer packer = {&sink, append};
    msgpack_pack_int(&packer, message->type);
    msgpack_pack_uint64(&packer, message->request);
    msgpack_pack_int(&packer, message->code);
    write_id(&packer, message->object);
    for (int i = 0; i < MESSAGE_NUMBERS; i++)
        msgpack_pack_int64(&packer, message->numbers[i]);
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

/* After the first failure, every read gives 0 or NULL. */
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
    struct cursor *cursor = &parser->cursor;
    if (!parser->status && cursor->at < cursor->end && (uint8_t)*cursor->at < 0x80)
        return *cursor->at++; /* most are this small, and are their own byte */
    struct token token;
    bool found = cursor_next(&parser->cursor, &token) && token.kind == RCHAN_KIND_INT;
    return require(parser, found) ? token.scalar.via.i64 : 0;
}

static size_t read_up_to(struct parser *parser, size_t highest) {
    size_t number = read_integer(parser);
    return require(parser, number <= highest) ? number : 0;
}

/* Whatever is counted takes at least a byte of the header, which bounds what is allocated
 * for it. */
static size_t read_count(struct parser *parser) {
    return read_up_to(parser, parser->cursor.end - parser->cursor.at);
}

static const char *read_text(struct parser *parser) {
    struct token token;
    if (!require(parser, cursor_next(&parser->cursor, &token)) || token.kind == RCHAN_KIND_NIL ||
        !require(parser, token.kind == RCHAN_KIND_TEXT))
        return NULL;
    return require_memory(parser, text_new(token.scalar.via.str.ptr, token.scalar.via.str.size));
}

static struct object_id read_id(struct parser *parser) {
    struct object_id id;
    id.owner = (int32_t)read_up_to(parser, INT32_MAX);
    id.creator = (int32_t)read_up_to(parser, INT32_MAX);
    id.sequence = read_integer(parser);
    return id;
}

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
    struct segment_info facts;
    struct token label;
    facts.id[0] = read_integer(parser);
    facts.id[1] = read_integer(parser);
    facts.size = read_integer(parser);
    facts.offset = read_integer(parser);
    facts.read_only = read_integer(parser);
    if (!require(parser, cursor_next(&parser->cursor, &label) && label.kind == RCHAN_KIND_BYTES))
        return NULL;
    facts.label_size = label.scalar.via.bin.size;
    int descriptor = parser->hooks->claim(parser->hooks->context);
    return require_memory(parser, segment_adopt(kind, facts, label.scalar.via.bin.ptr, descriptor));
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

static rchan_value *read_value(struct parser *parser) {
    size_t size = read_up_to(parser, VALUE_MAX_BYTES);
    size_t attachments = read_count(parser);
    rchan_value *value = value_allocate(size, attachments);
    if (!value && (value = require_memory(parser, value_allocate(0, attachments)))) {
        value->bytes = NULL;
        value->size = size;
        parser->dropped_bytes += MAX(size, 1);
    }
    for (size_t i = 0; value && !parser->status && i < value->attachment_count; i++)
        value->attachments[i] = read_attachment(parser);
    return value;
}

rchan_status read_header(struct message **out, const char *bytes, size_t size,
                               const struct descriptor_hooks *hooks) {
    struct parser parser = {{bytes, bytes + size, 0}, hooks, RCHAN_OK};
    struct message *message = message_new(&(struct message){0});
    if (!message)
        return fail_memory();
    message->type = read_up_to(&parser, MESSAGE_TYPE_COUNT - 1);
    message->request = read_integer(&parser);
    message->code = (int)read_up_to(&parser, INT32_MAX);
    message->object = read_id(&parser);
    for (int i = 0; i < MESSAGE_NUMBERS; i++)
        message->numbers[i] = read_integer(&parser);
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
