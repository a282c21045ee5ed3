/* The public calls that read and build a value token by token. */
#include "runtime/base/error.h"
#include "runtime/values/value.h"

#include <rchan/tokens.h>

/* Reading. */

/* Returns false for a token that is given as a whole value. */
static bool convert_token(rchan_token *out, const struct token *token) {
    switch (token->kind) {
    case RCHAN_KIND_NIL:
        *out = (rchan_token){RCHAN_TOKEN_NIL};
        return true;
    case RCHAN_KIND_BOOL:
        *out = (rchan_token){RCHAN_TOKEN_BOOL, .as.integer = token->int64};
        return true;
    case RCHAN_KIND_INT:
        *out = (rchan_token){RCHAN_TOKEN_INT, .as.integer = token->int64};
        return token->is_negative || token->int64 >= 0;
    case RCHAN_KIND_FLOAT:
        *out = (rchan_token){RCHAN_TOKEN_FLOAT, .as.real = token->real};
        return true;
    case RCHAN_KIND_TEXT:
        *out = (rchan_token){RCHAN_TOKEN_TEXT, (uint32_t)token->size, .as.bytes = token->bytes};
        return true;
    case RCHAN_KIND_BYTES:
        *out = (rchan_token){RCHAN_TOKEN_BYTES, (uint32_t)token->size, .as.bytes = token->bytes};
        return true;
    case RCHAN_KIND_LIST:
        *out = (rchan_token){RCHAN_TOKEN_LIST, (uint32_t)token->children};
        return true;
    case RCHAN_KIND_MAP:
        *out = (rchan_token){RCHAN_TOKEN_MAP, (uint32_t)(token->children / 2)};
        return true;
    default:
        return false;
    }
}

static rchan_status fail_no_token(void) {
    return rchan_fail_with(RCHAN_NOT_FOUND, "the value has no token at that position");
}

/* Gives the whole part that starts at the cursor, and moves the cursor past it. */
static rchan_status read_part(rchan_token *out, const rchan_value *value, struct cursor *cursor) {
    struct cursor start = *cursor;
    if (!cursor_skip(cursor) || cursor->attachment > value->attachment_count)
        return fail_no_token();
    *out = (rchan_token){RCHAN_TOKEN_VALUE, .as.value = value_between(value, start, *cursor)};
    return out->as.value ? RCHAN_OK : fail_memory();
}

__attribute__((noinline)) static rchan_status read_any(const rchan_value *value,
                                                       rchan_position *position, rchan_token *out,
                                                       struct cursor cursor) {
    const struct cursor start = cursor;
    struct token token;
    if (!cursor_next_any(&cursor, &token) || !convert_token(out, &token)) {
        cursor = start;
        TRY(read_part(out, value, &cursor));
    }
    *position = (rchan_position){cursor.at - value->bytes, cursor.attachment};
    return RCHAN_OK;
}

/* Reads a double, a short text or a small integer, which are the commonest tokens. For any other it
 * returns false, and leaves the cursor where it was. */
static inline bool read_common(struct cursor *cursor, rchan_token *out) {
    enum { DOUBLE = 0xcb, SHORT_TEXT = 0xa0, SHORT_LENGTH = 0x1f };
    uint8_t first = (uint8_t)*cursor->at;
    size_t left = cursor->end - cursor->at - 1;
    uint64_t bits = 0;
    if (cursor_next_small(cursor, &bits)) {
        *out = (rchan_token){RCHAN_TOKEN_INT, .as.integer = (int64_t)bits};
    } else if (first == DOUBLE && left >= sizeof bits) {
        memcpy(&bits, cursor->at + 1, sizeof bits);
        *out = (rchan_token){RCHAN_TOKEN_FLOAT, .as.integer = (int64_t)be64toh(bits)};
        cursor->at += 1 + sizeof bits;
    } else if ((first & ~SHORT_LENGTH) == SHORT_TEXT && left >= (first & SHORT_LENGTH)) {
        *out = (rchan_token){RCHAN_TOKEN_TEXT, first & SHORT_LENGTH, .as.bytes = cursor->at + 1};
        cursor->at += 1 + out->length;
    } else {
        return false;
    }
    return true;
}

rchan_status rchan_token_read(const rchan_value *value, rchan_position *position,
                              rchan_token *out) {
    if (handle_type(value) != HANDLE_VALUE)
        return handle_check(value, HANDLE_VALUE, "the value");
    if (!position || !out)
        return fail_null(out ? "the position" : "out");
    if (position->offset >= value->size || position->handles > value->attachment_count)
        return fail_no_token();
    struct cursor cursor = {value->bytes + position->offset, value->bytes + value->size,
                            position->handles};
    if (!read_common(&cursor, out))
        return read_any(value, position, out, cursor);
    position->offset = cursor.at - value->bytes;
    return RCHAN_OK;
}

/* Building. */

struct tokens {
    const rchan_token *at;
    size_t count;
};

/* The most bytes that a token takes, apart from its text, bytes or value. */
enum { MAX_HEAD_BYTES = 9 };

static int append_head(void *end, const char *bytes, size_t size) {
    memcpy(*(char **)end, bytes, size);
    *(char **)end += size;
    return 0;
}

/* Returns the size. The packer is inlined, so that it stores its bytes directly. */
__attribute__((flatten)) static inline size_t encode_head(char *start, const rchan_token *token) {
    char *end = start;
    msgpack_packer *packer = &(msgpack_packer){&end, append_head};
    if (token->type == RCHAN_TOKEN_INT)
        msgpack_pack_int64(packer, token->as.integer);
    else if (token->type == RCHAN_TOKEN_FLOAT)
        msgpack_pack_double(packer, token->as.real);
    else if (token->type == RCHAN_TOKEN_TEXT)
        msgpack_pack_str(packer, token->length);
    else if (token->type == RCHAN_TOKEN_LIST)
        msgpack_pack_array(packer, token->length);
    else if (token->type == RCHAN_TOKEN_MAP)
        msgpack_pack_map(packer, token->length);
    else if (token->type == RCHAN_TOKEN_BYTES)
        msgpack_pack_bin(packer, token->length);
    else if (token->type == RCHAN_TOKEN_NIL)
        msgpack_pack_nil(packer);
    else if (token->type == RCHAN_TOKEN_BOOL && token->as.integer)
        msgpack_pack_true(packer);
    else if (token->type == RCHAN_TOKEN_BOOL)
        msgpack_pack_false(packer);
    return end - start;
}

static void write_body(struct writer *writer, const rchan_token *token) {
    switch (token->type) {
    case RCHAN_TOKEN_TEXT:
    case RCHAN_TOKEN_BYTES:
        if (token->length && writer->size + token->length <= writer->capacity)
            memcpy(writer->bytes + writer->size, token->as.bytes, token->length);
        writer->size += token->length;
        break;
    case RCHAN_TOKEN_VALUE:
        write_value(writer, token->as.value);
        break;
    default:
        break;
    }
}

static void write_tokens(struct writer *writer, const void *subject) {
    const struct tokens *tokens = subject;
    for (const rchan_token *token = tokens->at; token < tokens->at + tokens->count; token++) {
        char head[MAX_HEAD_BYTES];
        bool has_room = writer->size + MAX_HEAD_BYTES <= writer->capacity;
        size_t size = encode_head(has_room ? writer->bytes + writer->size : head, token);
        if (!has_room && writer->size + size <= writer->capacity)
            memcpy(writer->bytes + writer->size, head, size);
        writer->size += size;
        if (token->type >= RCHAN_TOKEN_TEXT)
            write_body(writer, token);
    }
}

static bool is_well_formed(const rchan_token *token) {
    if (token->type == RCHAN_TOKEN_TEXT || token->type == RCHAN_TOKEN_BYTES)
        return token->as.bytes || !token->length;
    if (token->type == RCHAN_TOKEN_VALUE)
        return handle_type(token->as.value) == HANDLE_VALUE;
    return (unsigned)token->type < RCHAN_TOKEN_VALUE;
}

rchan_status rchan_tokens_pack(rchan_value **out, const rchan_token *tokens, size_t count) {
    if (!out || (count && !tokens))
        return fail_null(out ? "the array of tokens" : "out");
    size_t missing = 1;
    for (size_t i = 0; i < count; i++, missing--) {
        if (!missing)
            return rchan_fail_with(RCHAN_INVALID, "the value ends before token %zu", i);
        if (!is_well_formed(&tokens[i]))
            return rchan_fail_with(RCHAN_INVALID, "token %zu does not hold what its type says", i);
        if (tokens[i].type == RCHAN_TOKEN_LIST)
            missing += tokens[i].length;
        else if (tokens[i].type == RCHAN_TOKEN_MAP)
            missing += 2 * (size_t)tokens[i].length;
    }
    if (missing)
        return rchan_fail_with(RCHAN_INVALID, "the tokens end before the value does");
    if (tokens->type != RCHAN_TOKEN_VALUE)
        return value_build(out, write_tokens, &(struct tokens){tokens, count});
    *out = retained(tokens->as.value);
    return RCHAN_OK;
}
