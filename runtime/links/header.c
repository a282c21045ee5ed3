/* Each write_ function has a matching read_ function. */
#include "runtime/links/header.h"

#include "runtime/base/error.h"
#include "runtime/base/headroom.h"
#include "runtime/core/references.h"
#include "runtime/values/segment.h"

#include <sys/param.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "numbers are copied as they lie in memory");

/* The bits of the optional parts. Those below HAS_OBJECT are for the integer fields. */
enum { HAS_OBJECT = 1 << MESSAGE_WORDS, HAS_TEXT = 2 * HAS_OBJECT, ALL_PARTS = 2 * HAS_TEXT - 1 };

/* In a container, malloc would grant a value that is too large, and the kernel would kill the
 * process that filled it. So there must be room for an arriving value of at least this size. */
enum { CHECKED_VALUE_BYTES = 8 << 20 };

/* Writing. Each function returns the end of what it wrote. */

static inline char *write_number(char *out, uint64_t number, size_t size) {
    memcpy(out, &number, size);
    return out + size;
}

static char *write_bytes(char *out, const void *bytes, size_t size) {
    out = write_number(out, size, 4);
    memcpy(out, bytes, size);
    return out + size;
}

static char *write_id(char *out, struct object_id id) {
    out = write_number(out, id.owner, 4);
    out = write_number(out, id.creator, 4);
    return write_number(out, id.sequence, 8);
}

static char *write_array(char *out, const rchan_array *array,
                         const struct descriptor_hooks *hooks) {
    out = write_bytes(out, rchan_array_dtype(array), strlen(rchan_array_dtype(array)));
    out = write_number(out, rchan_array_ndim(array), 1);
    for (int axis = 0; axis < rchan_array_ndim(array); axis++)
        out = write_number(out, rchan_array_shape(array)[axis], 8);
    return write_number(out, hooks_lend(hooks, array), 1);
}

static char *write_segment(char *out, const rchan_segment *segment) {
    const struct segment_info *info = &segment->info;
    out = write_number(out, info->id[0], 8);
    out = write_number(out, info->id[1], 8);
    out = write_number(out, info->size, 8);
    out = write_number(out, info->offset, 8);
    out = write_number(out, info->read_only, 1);
    return write_bytes(out, segment->label, info->label_size);
}

static char *write_attachment(char *out, const void *handle, const struct descriptor_hooks *hooks) {
    out = write_number(out, handle_type(handle), 1);
    if (is_reference(handle))
        return write_id(out, ((const struct reference *)handle)->id);
    return is_segment(handle) ? write_segment(out, handle) : write_array(out, handle, hooks);
}

char *header_write(char *out, const struct message *message, const struct descriptor_hooks *hooks) {
    out = write_number(out, message->type, 1);
    char *parts_byte = out++;
    unsigned parts = 0;
    out = write_number(out, MIN((unsigned)message->code, UINT16_MAX), 2);
    out = write_number(out, message->value_count, 4);
    out = write_number(out, message->request, 8);
#pragma GCC unroll 4
    for (int i = 0; i < MESSAGE_WORDS; i++) {
        if (message->raw.words[i]) {
            parts |= 1U << i;
            out = write_number(out, message->raw.words[i], 8);
        }
    }
    if (message->object.owner || message->object.sequence) {
        parts |= HAS_OBJECT;
        out = write_id(out, message->object);
    }
    if (message->text) {
        parts |= HAS_TEXT;
        out = write_bytes(out, message->text, strlen(message->text));
    }
    *parts_byte = (char)parts;
    for (size_t i = 0; i < message->value_count; i++) {
        const rchan_value *value = message->values[i];
        out = write_number(out, value->size, 4);
        out = write_number(out, value->attachment_count, 4);
        for (size_t j = 0; j < value->attachment_count; j++)
            out = write_attachment(out, value->attachments[j], hooks);
    }
    return out;
}

/* Reading. */

/* The state of reading one header. It keeps the first failure in `status`, and the caller checks
 * that once, at the end. After a failure, every read of a number or a text gives 0 or NULL. */
struct parser {
    const char *at, *end;
    const struct descriptor_hooks *hooks;
    rchan_status status;
    size_t dropped_bytes;
};

static inline bool require(struct parser *parser, bool condition) {
    if (__builtin_expect(condition, true))
        return true;
    parser->status = parser->status ? parser->status : RCHAN_IO;
    parser->at = parser->end;
    return false;
}

static inline void *require_memory(struct parser *parser, const void *allocated) {
    if (!allocated && !parser->status)
        parser->status = RCHAN_NO_MEMORY;
    require(parser, allocated);
    return (void *)allocated;
}

static inline size_t bytes_left(const struct parser *parser) { return parser->end - parser->at; }

__attribute__((always_inline)) static inline uint64_t read_number(struct parser *parser,
                                                                  size_t size) {
    uint64_t number = 0;
    if (require(parser, size <= bytes_left(parser))) {
        memcpy(&number, parser->at, size);
        parser->at += size;
    }
    return number;
}

static inline size_t read_up_to(struct parser *parser, size_t size, size_t highest) {
    size_t number = read_number(parser, size);
    return require(parser, number <= highest) ? number : 0;
}

/* Reads a number of bytes, values or handles. Each takes at least one byte of the header, so a
 * larger count is refused before anything is allocated for it. */
static inline size_t read_count(struct parser *parser) {
    size_t count = read_number(parser, 4);
    return require(parser, count <= bytes_left(parser)) ? count : 0;
}

/* Returns the bytes in place. */
static inline const char *read_bytes(struct parser *parser, size_t *size) {
    *size = read_count(parser);
    parser->at += *size;
    return parser->at - *size;
}

/* Returns reference-counted text. */
static inline const char *read_text(struct parser *parser) {
    size_t size = 0;
    const char *bytes = read_bytes(parser, &size);
    return parser->status ? NULL : require_memory(parser, text_new(bytes, size));
}

static inline struct object_id read_id(struct parser *parser) {
    struct object_id id;
    id.owner = (int32_t)read_up_to(parser, 4, INT32_MAX);
    id.creator = (int32_t)read_up_to(parser, 4, INT32_MAX);
    id.sequence = read_number(parser, 8);
    return id;
}

/* If the array's data cannot be allocated or mapped, it stays NULL and counts as dropped. */
static rchan_array *read_array(struct parser *parser) {
    RCHAN_AUTO const char *dtype = read_text(parser);
    int ndim = (int)read_up_to(parser, 1, RCHAN_MAX_NDIM);
    int64_t shape[RCHAN_MAX_NDIM];
    for (int axis = 0; axis < ndim; axis++)
        shape[axis] = (int64_t)read_number(parser, 8);
    const struct descriptor_hooks *hooks = parser->hooks;
    bool can_borrow = hooks && hooks->borrow;
    bool is_lent = read_up_to(parser, 1, can_borrow) && can_borrow;
    rchan_array *array = NULL;
    if (!parser->status)
        parser->status = array_new_unallocated(&array, dtype, ndim, shape);
    if (!require(parser, array))
        return NULL;
    if (is_lent)
        require(parser,
                array_adopt(array, hooks->borrow(hooks->context, rchan_array_nbytes(array))));
    else
        array_allocate(array, true);
    if (!rchan_array_data(array))
        parser->dropped_bytes += MAX(rchan_array_nbytes(array), 1);
    return array;
}

static rchan_segment *read_segment(struct parser *parser, rchan_kind kind) {
    struct segment_info info;
    info.id[0] = read_number(parser, 8);
    info.id[1] = read_number(parser, 8);
    info.size = read_number(parser, 8);
    info.offset = read_number(parser, 8);
    info.read_only = read_number(parser, 1);
    size_t label_size = 0;
    const char *label = read_bytes(parser, &label_size);
    if (parser->status)
        return NULL;
    info.label_size = label_size;
    int descriptor = parser->hooks->claim(parser->hooks->context);
    return require_memory(parser, segment_adopt(kind, info, label, descriptor));
}

static void *read_attachment(struct parser *parser) {
    rchan_kind kind = read_up_to(parser, 1, LAST_KIND);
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
static inline rchan_value *read_value(struct parser *parser) {
    size_t size = read_number(parser, 4);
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
    for (size_t i = 0; i < attachments && !parser->status; i++)
        value->attachments[i] = read_attachment(parser);
    return value;
}

rchan_status header_read(struct message **out, const char *bytes, size_t size,
                         const struct descriptor_hooks *hooks) {
    struct parser parser = {bytes, bytes + size, hooks};
    enum message_type type = read_up_to(&parser, 1, MESSAGE_TYPE_COUNT - 1);
    size_t parts = read_up_to(&parser, 1, ALL_PARTS);
    int code = (int)read_number(&parser, 2);
    struct message *message = message_allocate(read_count(&parser));
    if (!message)
        return fail_memory();
    message->type = type;
    message->code = code;
    message->request = read_number(&parser, 8);
    for (size_t words = parts & (HAS_OBJECT - 1); words; words &= words - 1)
        message->raw.words[__builtin_ctzl(words)] = (int64_t)read_number(&parser, 8);
    if (parts & HAS_OBJECT)
        message->object = read_id(&parser);
    if (parts & HAS_TEXT)
        message->text = read_text(&parser);
    for (size_t i = 0; i < message->value_count && !parser.status; i++)
        message->values[i] = read_value(&parser);
    message->dropped_bytes = parser.dropped_bytes;
    require(&parser, parser.at == parser.end);
    if (!parser.status) {
        *out = message;
        return RCHAN_OK;
    }
    message_free(message);
    return parser.status == RCHAN_NO_MEMORY ? fail_memory() : fail_frame();
}
