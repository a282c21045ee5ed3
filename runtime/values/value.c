/* How a value is laid out, read and written. msgpack-c encodes everything and decodes most scalars.
 * Lists and maps are walked here, because its unpacker allocates for a count before checking it.
 * So are unsigned integers, nil and short text: they are most of a frame, and it is slow to start.
 */
#include "runtime/values/value.h"

#include "runtime/base/error.h"
#include "runtime/values/array.h"
#include "runtime/values/segment.h"
#include "runtime/values/store.h"

#include <stdatomic.h>

enum { FETCHED_FUTURE = 64, NUMBER_BYTES = 9, EMPTY_TABLE_BYTES = 2 * NUMBER_BYTES };
enum { DRAFT_BYTES = 128 };

static void value_destroy(void *handle) {
    rchan_value *value = handle;
    for (size_t i = 0; i < value->attachment_count; i++)
        rchan_release(value->attachments[i]);
    free(atomic_load(&value->children));
}

rchan_value *value_allocate(size_t size, size_t attachment_count) {
    size_t head = sizeof(rchan_value) + attachment_count * sizeof(void *);
    rchan_value *value = NULL;
    while (!(value = handle_new(HANDLE_VALUE, head, size, value_destroy)))
        if (!stores_free_spares())
            return NULL;
    value->bytes = (char *)value + head;
    value->size = size;
    value->attachments = (const void **)(value + 1);
    value->attachment_count = attachment_count;
    return value;
}

static size_t entry_bytes(const void *handle) {
    if (handle_type(handle) == RCHAN_KIND_ARRAY)
        return sizeof(rchan_dtype) + (size_t)(2 + rchan_array_ndim(handle)) * NUMBER_BYTES;
    if (is_segment(handle))
        return (size_t)6 * NUMBER_BYTES + ((const rchan_segment *)handle)->facts.label_size;
    return (size_t)3 * NUMBER_BYTES;
}

size_t value_table_bytes(const rchan_value *value) {
    size_t bytes = EMPTY_TABLE_BYTES;
    for (size_t i = 0; i < value->attachment_count; i++)
        bytes += entry_bytes(value->attachments[i]);
    return bytes;
}

const char *kind_phrase(rchan_kind kind) {
    static const char *const phrases[] = {
        "nil",       "a bool",   "an integer", "a float",  "text",
        "bytes",     "a list",   "a map",      "an array", "a segment",
        "a channel", "a future", "an object",  "a pool",   "a shared array",
    };
    return phrases[kind];
}

struct cursor cursor_of(const rchan_value *value) {
    return (struct cursor){value->bytes, value->bytes + value->size, 0};
}

static bool next_scalar(struct cursor *cursor, struct token *token) {
    static const rchan_kind kinds[] = {
        [MSGPACK_OBJECT_NIL] = RCHAN_KIND_NIL,
        [MSGPACK_OBJECT_BOOLEAN] = RCHAN_KIND_BOOL,
        [MSGPACK_OBJECT_POSITIVE_INTEGER] = RCHAN_KIND_INT,
        [MSGPACK_OBJECT_NEGATIVE_INTEGER] = RCHAN_KIND_INT,
        [MSGPACK_OBJECT_FLOAT32] = RCHAN_KIND_FLOAT,
        [MSGPACK_OBJECT_FLOAT64] = RCHAN_KIND_FLOAT,
        [MSGPACK_OBJECT_STR] = RCHAN_KIND_TEXT,
        [MSGPACK_OBJECT_BIN] = RCHAN_KIND_BYTES,
    };
    static msgpack_zone unused; /* only a list or a map would allocate from it */
    size_t read = 0;
    if (msgpack_unpack(cursor->at, cursor->end - cursor->at, &read, &unused, &token->scalar) <= 0)
        return false;
    cursor->at += read;
    /* msgpack-c can give NULL for empty content, which not even memcpy takes. */
    if (token->scalar.type == MSGPACK_OBJECT_STR)
        token->scalar.via.str.ptr = cursor->at - token->scalar.via.str.size;
    else if (token->scalar.type == MSGPACK_OBJECT_BIN)
        token->scalar.via.bin.ptr = cursor->at - token->scalar.via.bin.size;
    if (token->scalar.type != MSGPACK_OBJECT_EXT) {
        token->kind = kinds[token->scalar.type];
        return true;
    }
    int type = (uint8_t)token->scalar.via.ext.type;
    if (type < RCHAN_KIND_ARRAY || type > LAST_KIND)
        return false;
    token->kind = type;
    token->attached = true;
    cursor->attachment++;
    return true;
}

static uint64_t big_endian(const uint8_t *bytes, int width) {
    uint64_t number = 0;
    for (int i = 0; i < width; i++)
        number = number << 8 | bytes[i];
    return number;
}

/* `width` is the size of the number after the first byte; without one, it is that byte. */
static bool next_natural(struct cursor *cursor, struct token *token, int width) {
    const uint8_t *bytes = (const uint8_t *)cursor->at;
    if (cursor->end - cursor->at <= width)
        return false;
    cursor->at += 1 + width;
    token->kind = RCHAN_KIND_INT;
    token->scalar.type = MSGPACK_OBJECT_POSITIVE_INTEGER;
    token->scalar.via.u64 = width ? big_endian(bytes + 1, width) : bytes[0];
    return true;
}

static bool next_short_text(struct cursor *cursor, struct token *token, int size) {
    if (cursor->end - cursor->at <= size)
        return false;
    token->kind = RCHAN_KIND_TEXT;
    token->scalar = (msgpack_object){MSGPACK_OBJECT_STR, {.str = {size, cursor->at + 1}}};
    cursor->at += 1 + size;
    return true;
}

/* `width` is the size of the count after the first byte; without one, it is in that byte. */
static bool next_container(struct cursor *cursor, struct token *token, rchan_kind kind, int width) {
    const uint8_t *bytes = (const uint8_t *)cursor->at;
    if (cursor->end - cursor->at <= width)
        return false;
    size_t count = width ? big_endian(bytes + 1, width) : bytes[0] & 0x0f;
    cursor->at += 1 + width;
    token->kind = kind;
    token->children = kind == RCHAN_KIND_MAP ? 2 * count : count;
    return token->children <= (size_t)(cursor->end - cursor->at);
}

bool cursor_next(struct cursor *cursor, struct token *token) {
    static const uint8_t fetched[] = {0x92, 0xd4, FETCHED_FUTURE};
    *token = (struct token){0};
    if (cursor->at == cursor->end)
        return false;
    uint8_t first = *cursor->at;
    if (first < 0x80)
        return next_natural(cursor, token, 0);
    if (first >= 0xcc && first <= 0xcf)
        return next_natural(cursor, token, 1 << (first - 0xcc));
    if (first == 0xc0)
        return cursor->at++;
    if (first >= 0xa0 && first <= 0xbf)
        return next_short_text(cursor, token, first & 0x1f);
    if (cursor->end - cursor->at > 3 && !memcmp(cursor->at, fetched, sizeof fetched)) {
        *token = (struct token){RCHAN_KIND_FUTURE, .children = 1, .status = (uint8_t)cursor->at[3]};
        cursor->at += 4;
        return true;
    }
    if (first <= 0x9f)
        return next_container(cursor, token, first < 0x90 ? RCHAN_KIND_MAP : RCHAN_KIND_LIST, 0);
    if (first >= 0xdc && first <= 0xdf)
        return next_container(cursor, token, first < 0xde ? RCHAN_KIND_LIST : RCHAN_KIND_MAP,
                              first & 1 ? 4 : 2);
    return next_scalar(cursor, token);
}

/* Passes one value, and checks its handles against those of `owner` if there is one. */
static bool scan_headers(struct cursor *cursor, const rchan_value *owner) {
    struct token token;
    for (size_t left = 1; left; left += token.children - 1) {
        if (!cursor_next(cursor, &token))
            return false;
        if (owner && token.attached &&
            (cursor->attachment > owner->attachment_count ||
             handle_type(owner->attachments[cursor->attachment - 1]) != (int)token.kind))
            return false;
    }
    return true;
}

bool cursor_skip(struct cursor *cursor) { return scan_headers(cursor, NULL); }

bool value_is_valid(const rchan_value *value) {
    struct cursor cursor = cursor_of(value);
    return scan_headers(&cursor, value) && cursor.at == cursor.end &&
           cursor.attachment == value->attachment_count;
}

rchan_value *value_slice(const rchan_value *value, struct cursor at) {
    if (at.at == value->bytes)
        return handle_share(value);
    struct cursor end = at;
    cursor_skip(&end);
    rchan_value *slice = value_allocate(end.at - at.at, end.attachment - at.attachment);
    if (!slice)
        return NULL;
    memcpy(slice->bytes, at.at, slice->size);
    for (size_t i = 0; i < slice->attachment_count; i++)
        slice->attachments[i] = handle_share(value->attachments[at.attachment + i]);
    return slice;
}

static int write_bytes(void *context, const char *bytes, size_t size) {
    struct writer *writer = context;
    if (size && writer->size + size <= writer->capacity)
        memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
    return 0;
}

static void attach(struct writer *writer, const void *handle) {
    if (writer->value) {
        writer->value->attachments[writer->attachment_count] = handle_share(handle);
        if (handle_type(handle) == RCHAN_KIND_ARRAY)
            array_freeze((rchan_array *)handle);
    }
    writer->attachment_count++;
    writer->table_bytes += entry_bytes(handle);
}

static void write_extension(struct writer *writer, int type, char content) {
    msgpack_pack_ext(&writer->packer, 1, (int8_t)type);
    msgpack_pack_ext_body(&writer->packer, &content, 1);
}

void write_text(msgpack_packer *packer, const char *text) {
    msgpack_pack_str(packer, strlen(text));
    msgpack_pack_str_body(packer, text, strlen(text));
}

void write_value(struct writer *writer, const rchan_value *value) {
    write_bytes(writer, value->bytes, value->size);
    for (size_t i = 0; i < value->attachment_count; i++)
        attach(writer, value->attachments[i]);
}

void write_handle(struct writer *writer, const void *handle) {
    write_extension(writer, handle_type(handle), 0);
    attach(writer, handle);
}

void write_fetched_future(struct writer *writer, rchan_status status) {
    msgpack_pack_array(&writer->packer, 2);
    write_extension(writer, FETCHED_FUTURE, (char)status);
}

rchan_status value_build(rchan_value **out, value_script *script, const void *subject) {
    char draft[DRAFT_BYTES];
    struct writer writer = {{&writer, write_bytes}, draft, sizeof draft};
    script(&writer, subject);
    if (writer.size > VALUE_MAX_BYTES)
        return rchan_fail_with(
            RCHAN_LIMIT,
            "a value of %zu bytes is past the limit of 4 GiB; send large data as an array",
            writer.size);
    if (writer.table_bytes > VALUE_MAX_TABLE_BYTES - EMPTY_TABLE_BYTES)
        return rchan_fail_with(RCHAN_LIMIT,
                               "describing a value's %zu arrays and handles would pass the limit "
                               "of 512 MiB; send them in several values",
                               writer.attachment_count);
    rchan_value *value = value_allocate(writer.size, writer.attachment_count);
    if (!value)
        return fail_memory();
    if (writer.size <= sizeof draft && !writer.attachment_count) {
        memcpy(value->bytes, draft, writer.size);
    } else {
        writer = (struct writer){writer.packer, value->bytes, value->size, value};
        script(&writer, subject);
    }
    if (writer.size != value->size) {
        rchan_release(value);
        return rchan_fail_with(RCHAN_INVALID, "text was changed while it was being packed");
    }
    *out = value;
    return RCHAN_OK;
}
