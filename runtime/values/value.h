/* The inside of a value: MessagePack bytes, and the handles that those bytes mention.
 *
 * A handle appears in the bytes as a one-byte extension whose type is the handle's rchan_kind. The
 * n-th such extension stands for attachments[n]. References can therefore be counted without
 * decoding the bytes, and values can be joined into a list by concatenating them.
 *
 * A future that has been fetched is not a handle. It is a list of two items: an extension of type
 * EXTENSION_FETCHED_FUTURE that holds the status, and then the future's value or its error message.
 * For a failure that has a value, the second item is a list of the message and that value.
 *
 * A value never changes once it is built, so any thread may read it without a lock. */
#pragma once

#include "runtime/base/handle.h"
#include "runtime/values/reader.h"

#include <msgpack.h>

#define VALUE_MAX_BYTES UINT32_MAX
#define VALUE_MAX_TABLE_BYTES (1 << 29) /* the limit on value_table_bytes */
#define LAST_TAG RCHAN_TAG_SHARED_ARRAY

struct rchan_value {
    char *bytes;
    size_t size;
    const void **attachments; /* the value holds each of these handles */
    size_t attachment_count;
    _Atomic(struct child_index *) children; /* see list.h; it is built on first use */
};

/* Returns a value whose bytes are uninitialized and whose attachments are NULL, for the caller to
 * fill in. Returns NULL when out of memory. */
rchan_value *value_allocate(size_t size, size_t attachment_count);

/* Checks a value that came from a peer. Its bytes must be exactly one MessagePack value, and the
 * handles that they mention must match its attachments in number and kind. All other code assumes
 * that a value is valid. */
bool value_is_valid(const rchan_value *value);

/* Returns an upper bound on the size of the value's table, which is the part of a frame header that
 * describes the value and its handles. */
size_t value_table_bytes(const rchan_value *value);

/* Returns the name of a kind with its article, such as "an integer", for error messages. */
const char *kind_phrase(rchan_kind kind);

/* Returns a cursor at the start of the value. */
static inline struct cursor cursor_of(const rchan_value *value) {
    return (struct cursor){value->bytes, value->bytes + value->size, 0};
}

/* Returns the part of `value` that starts at the cursor, as a separate value that the caller
 * releases. It holds only the handles that the part mentions. Returns NULL when out of memory. */
rchan_value *value_slice(const rchan_value *value, struct cursor at);

/* Works as value_slice does, for a part whose end is known, and so does not read the part. */
rchan_value *value_between(const rchan_value *value, struct cursor at, struct cursor end);

/* Prints the value as JSON into `out`, for an error message or a preview. Output that does not fit
 * in `capacity` bytes is cut, and ends with "...". */
void value_describe(const rchan_value *value, char *out, size_t capacity);

/* The state of value_build, which the write_ functions append to. */
struct writer {
    msgpack_packer packer;
    char *bytes;
    size_t capacity;
    rchan_value *value; /* NULL during the first pass */
    size_t size, attachment_count, table_bytes;
};

typedef void value_encoder(struct writer *writer, const void *subject);

/* Builds a value from what `encode` writes. `encode` may be called twice, and must write the same
 * thing both times: the first pass measures the value, so that it takes only one allocation. Gives
 * RCHAN_LIMIT if the value or its table is too large. */
rchan_status value_build(rchan_value **out, value_encoder *encode, const void *subject);

/* Starts a list. The caller then writes its `count` items. */
void write_list_start(struct writer *writer, size_t count);

/* Starts a fetched future. The caller then writes its value, or its error message. */
void write_fetched_future(struct writer *writer, rchan_status status);

/* Each of these writes one item. The new value retains any handle in it, and freezes any array. */
void write_integer(struct writer *writer, int64_t number);
void write_text(msgpack_packer *packer, const char *text);
void write_value(struct writer *writer, const rchan_value *value);
void write_handle(struct writer *writer, const void *handle);
