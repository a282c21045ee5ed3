/* Allocating, checking, slicing and building values. */
#include "runtime/values/value.h"

#include "runtime/base/error.h"
#include "runtime/values/array.h"
#include "runtime/values/segment.h"
#include "runtime/values/store.h"

#include <stdatomic.h>

/* A bound on a number in a frame's header, and on the table of a value that has no handles. */
enum { NUMBER_BYTES = 9, EMPTY_TABLE_BYTES = 2 * NUMBER_BYTES };

/* A value of at most this size that has no handles is built in one pass, on the stack. */
enum { SMALL_VALUE_BYTES = 128 };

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
    if (!attachment_count && size <= SMALL_VALUE_BYTES)
        handle_never_defer(value);
    value->bytes = (char *)value + head;
    value->size = size;
    value->attachments = (const void **)(value + 1);
    value->attachment_count = attachment_count;
    return value;
}

/* An upper bound on what write_attachment, in links/header.c, writes for this handle. */
static size_t entry_bytes(const void *handle) {
    if (handle_type(handle) == RCHAN_KIND_ARRAY)
        return sizeof(rchan_dtype) + (size_t)(2 + rchan_array_ndim(handle)) * NUMBER_BYTES;
    if (is_segment(handle))
        return (size_t)6 * NUMBER_BYTES + ((const rchan_segment *)handle)->info.label_size;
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

bool value_is_valid(const rchan_value *value) {
    struct cursor cursor = cursor_of(value);
    struct token token;
    for (size_t left = 1; left; left += token.children - 1) {
        if (!cursor_next(&cursor, &token) || cursor.attachment > value->attachment_count)
            return false;
        if (token.is_handle &&
            handle_type(value->attachments[cursor.attachment - 1]) != (int)token.kind)
            return false;
    }
    return cursor.at == cursor.end && cursor.attachment == value->attachment_count;
}

rchan_value *value_slice(const rchan_value *value, struct cursor at) {
    struct cursor end = at;
    cursor_skip(&end);
    return value_between(value, at, end);
}

rchan_value *value_between(const rchan_value *value, struct cursor at, struct cursor end) {
    if (at.at == value->bytes)
        return retained(value);
    rchan_value *slice = value_allocate(end.at - at.at, end.attachment - at.attachment);
    if (!slice)
        return NULL;
    memcpy(slice->bytes, at.at, slice->size);
    for (size_t i = 0; i < slice->attachment_count; i++)
        slice->attachments[i] = retained(value->attachments[at.attachment + i]);
    return slice;
}

/* The packer's output function. Bytes beyond the capacity are counted but not stored. */
static int write_bytes(void *context, const char *bytes, size_t size) {
    struct writer *writer = context;
    if (size && writer->size + size <= writer->capacity)
        memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
    return 0;
}

static void attach(struct writer *writer, const void *handle) {
    if (writer->value) {
        writer->value->attachments[writer->attachment_count] = retained(handle);
        if (handle_type(handle) == RCHAN_KIND_ARRAY)
            array_freeze((rchan_array *)handle);
    }
    writer->attachment_count++;
    writer->table_bytes += entry_bytes(handle);
}

static void write_extension(struct writer *writer, int type, char content) {
    msgpack_pack_ext_with_body(&writer->packer, &content, 1, (int8_t)type);
}

void write_list_start(struct writer *writer, size_t count) {
    msgpack_pack_array(&writer->packer, count);
}

void write_integer(struct writer *writer, int64_t number) {
    msgpack_pack_int64(&writer->packer, number);
}

void write_text(msgpack_packer *packer, const char *text) {
    msgpack_pack_str_with_body(packer, text, strlen(text));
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
    write_extension(writer, EXTENSION_FETCHED_FUTURE, (char)status);
}

rchan_status value_build(rchan_value **out, value_encoder *encode, const void *subject) {
    char small[SMALL_VALUE_BYTES];
    struct writer writer = {{&writer, write_bytes}, small, sizeof small};
    encode(&writer, subject);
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
    if (writer.size <= sizeof small && !writer.attachment_count) {
        memcpy(value->bytes, small, writer.size);
    } else {
        writer = (struct writer){writer.packer, value->bytes, value->size, value};
        encode(&writer, subject);
    }
    if (writer.size != value->size) {
        rchan_release(value);
        return rchan_fail_with(RCHAN_INVALID, "text was changed while it was being packed");
    }
    *out = value;
    return RCHAN_OK;
}
