/* msgpack-c writes rchan's MessagePack, but does not read it. Its unpacker allocates memory for the
 * declared length of a list before it has seen the items, so five bytes from a peer could reserve
 * 512 MiB. It also refuses lists that are nested more than 32 deep.
 *
 * The formats are specified at https://github.com/msgpack/msgpack/blob/master/spec.md. */
#include "runtime/values/reader.h"

#include "runtime/base/handle.h"

#include <string.h>

enum family { UNUSED, NIL, BOOL, UNSIGNED, SIGNED, FLOAT, TEXT, BYTES, LIST, MAP, EXTENSION };

/* What the first byte of a token says. Every token has a number, which is its value, its size or
 * its count. The number is in the next `width` bytes, big-endian. If `width` is 0, the first byte
 * gives the number. */
struct format {
    uint8_t family, width, number;
};

static struct format format_of(uint8_t first) {
    /* clang-format off */
    static const struct format from_0xc0[32] = {
        {NIL}, {UNUSED}, {BOOL, 0, false}, {BOOL, 0, true},
        {BYTES, 1}, {BYTES, 2}, {BYTES, 4},
        {EXTENSION, 1}, {EXTENSION, 2}, {EXTENSION, 4},
        {FLOAT, 4}, {FLOAT, 8},
        {UNSIGNED, 1}, {UNSIGNED, 2}, {UNSIGNED, 4}, {UNSIGNED, 8},
        {SIGNED, 1}, {SIGNED, 2}, {SIGNED, 4}, {SIGNED, 8},
        {EXTENSION, 0, 1}, {EXTENSION, 0, 2}, {EXTENSION, 0, 4},
        {EXTENSION, 0, 8}, {EXTENSION, 0, 16},
        {TEXT, 1}, {TEXT, 2}, {TEXT, 4},
        {LIST, 2}, {LIST, 4}, {MAP, 2}, {MAP, 4},
    };
    /* clang-format on */
    if (first < 0x80)
        return (struct format){UNSIGNED, 0, first};
    if (first < 0xa0)
        return (struct format){first < 0x90 ? MAP : LIST, 0, first & 0x0f};
    if (first < 0xc0)
        return (struct format){TEXT, 0, first & 0x1f};
    return first < 0xe0 ? from_0xc0[first - 0xc0] : (struct format){SIGNED, 0, first};
}

static size_t bytes_left(const struct cursor *cursor) { return cursor->end - cursor->at; }

static double real_of(uint64_t bits, bool is_float32) {
    float single = 0;
    double real = 0;
    memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
    memcpy(&real, &bits, sizeof real);
    return is_float32 ? single : real;
}

static bool read_content(struct cursor *cursor, struct token *token, uint64_t size) {
    if (size > bytes_left(cursor))
        return false;
    token->bytes = cursor->at;
    token->size = size;
    cursor->at += size;
    return true;
}

/* An extension is one byte for its type, followed by `size` bytes. The type of a handle's extension
 * is its rchan_kind, and the content is ignored. */
static bool read_handle(struct cursor *cursor, struct token *token, uint64_t size) {
    if (!read_content(cursor, token, 1 + size))
        return false;
    token->kind = (uint8_t)token->bytes[0];
    token->is_handle = true;
    cursor->attachment++;
    return token->kind >= RCHAN_KIND_ARRAY && (int)token->kind <= LAST_KIND;
}

/* A fetched future is read as one token, whose only child is its value or its error message. */
static bool read_fetched_future(struct cursor *cursor, struct token *token) {
    static const uint8_t prefix[] = {0x92, 0xd4, EXTENSION_FETCHED_FUTURE};
    if (bytes_left(cursor) <= sizeof prefix || memcmp(cursor->at, prefix, sizeof prefix) != 0)
        return false;
    token->kind = RCHAN_KIND_FUTURE;
    token->children = 1;
    token->status = (uint8_t)cursor->at[sizeof prefix];
    cursor->at += sizeof prefix + 1;
    return true;
}

__attribute__((noinline)) bool cursor_next_any(struct cursor *cursor, struct token *token) {
    *token = (struct token){0};
    if (!bytes_left(cursor))
        return false;
    struct format format = format_of(*cursor->at);
    if (format.family == LIST && read_fetched_future(cursor, token))
        return true;
    if (format.width >= bytes_left(cursor))
        return false;
    uint64_t number = format.number;
    for (int i = 1; i <= format.width; i++)
        number = number << 8 | (uint8_t)cursor->at[i];
    cursor->at += 1 + format.width;

    switch (format.family) {
    case BOOL:
    case UNSIGNED:
        token->kind = format.family == BOOL ? RCHAN_KIND_BOOL : RCHAN_KIND_INT;
        token->uint64 = number;
        return true;
    case SIGNED: {
        int unused_bits = 64 - 8 * (format.width ? format.width : 1);
        token->kind = RCHAN_KIND_INT;
        token->int64 = (int64_t)(number << unused_bits) >> unused_bits;
        token->is_negative = token->int64 < 0;
        return true;
    }
    case FLOAT:
        token->kind = RCHAN_KIND_FLOAT;
        token->is_float32 = format.width == 4;
        token->real = real_of(number, token->is_float32);
        return true;
    case TEXT:
    case BYTES:
        token->kind = format.family == TEXT ? RCHAN_KIND_TEXT : RCHAN_KIND_BYTES;
        return read_content(cursor, token, number);
    case LIST:
    case MAP:
        /* Each child takes at least one byte, so a caller may allocate for `children`. */
        token->kind = format.family == LIST ? RCHAN_KIND_LIST : RCHAN_KIND_MAP;
        token->children = format.family == LIST ? number : 2 * number;
        return token->children <= bytes_left(cursor);
    case EXTENSION:
        return read_handle(cursor, token, number);
    default:
        return format.family == NIL;
    }
}

bool cursor_skip_any(struct cursor *cursor) {
    struct token token;
    for (size_t left = 1; left; left += token.children - 1)
        if (!cursor_next(cursor, &token))
            return false;
    return true;
}
