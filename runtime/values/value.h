/* The inside of a value: MessagePack bytes, and the handles that they mention.
 *
 * A handle is a one-byte extension, whose type is its rchan_kind, and the next entry of
 * `attachments`. So references are counted without decoding, and values join by concatenation.
 * A fetched future is the list [extension FETCHED_FUTURE holding its status, its value
 * or error]. */
#pragma once

#include "runtime/base/handle.h"

#include <msgpack.h>

#define VALUE_MAX_BYTES UINT32_MAX
#define VALUE_MAX_TABLE_BYTES (1 << 29)
#define LAST_TAG RCHAN_TAG_SHARED_ARRAY

struct rchan_value {
    char *bytes;
    size_t size;
    const void **attachments;
    size_t attachment_count;
    _Atomic(struct cursor *) children; /* where each child starts; built on first use */
};

/* With bytes still to be written and NULL attachments. NULL when out of memory. */
rchan_value *value_allocate(size_t size, size_t attachment_count);

/* Whether bytes from elsewhere are exactly one value that agrees with its attachments. */
bool value_is_valid(const rchan_value *value);

/* The most that a frame's header needs to describe the value and its handles. */
size_t value_table_bytes(const rchan_value *value);

/* The kind with its article, for messages: "an integer". */
const char *kind_phrase(rchan_kind kind);

/* Reading. */

struct cursor {
    const char *at, *end;
    size_t attachment; /* how many have been passed */
};

struct token {
    rchan_kind kind;
    msgpack_object scalar;
    size_t children;     /* values that follow and belong to this one; two per entry of a map */
    bool attached;       /* it stands for the attachment that the cursor has just passed */
    rchan_status status; /* of a fetched future */
};

struct cursor cursor_of(const rchan_value *value);

/* Reads one token, or passes one whole value. False if the bytes are not sound. */
bool cursor_next(struct cursor *cursor, struct token *token);
bool cursor_skip(struct cursor *cursor);

/* The value at a cursor as a value of its own, which holds only its own handles. */
rchan_value *value_slice(const rchan_value *value, struct cursor at);

/* Writing. A value is written twice, first to measure it, so that it is one allocation. For a
 * small one with no handles, the first draft will do. */

struct writer {
    msgpack_packer packer;
    char *bytes;
    size_t capacity;
    rchan_value *value; /* NULL while measuring */
    size_t size, attachment_count, table_bytes;
};

typedef void value_script(struct writer *writer, const void *subject);

rchan_status value_build(rchan_value **out, value_script *script, const void *subject);
void write_text(msgpack_packer *packer, const char *text);
void write_value(struct writer *writer, const rchan_value *value);
void write_handle(struct writer *writer, const void *handle);

/* To be followed by the future's value, or by the text of its error. */
void write_fetched_future(struct writer *writer, rchan_status status);

/* JSON cut short to fit `capacity`, for naming a value in a message. */
void value_describe(const rchan_value *value, char *out, size_t capacity);
