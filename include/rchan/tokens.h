/* Reads and builds a whole value as a flat series of tokens, with no allocation for each part. This
 * is for code that converts values of any shape, such as a binding to another language. No call
 * here blocks. */
#ifndef RCHAN_TOKENS_H
#define RCHAN_TOKENS_H

#include <rchan/value.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a token is, and so which of its fields are used. */
typedef enum rchan_token_type {
    RCHAN_TOKEN_NIL,
    RCHAN_TOKEN_BOOL,  /* `integer` is 0 or 1 */
    RCHAN_TOKEN_INT,   /* `integer` */
    RCHAN_TOKEN_FLOAT, /* `real` */
    RCHAN_TOKEN_TEXT,  /* `length` bytes at `bytes`, with no terminator */
    RCHAN_TOKEN_BYTES, /* `length` bytes at `bytes` */
    RCHAN_TOKEN_LIST,  /* the tokens of `length` items follow */
    RCHAN_TOKEN_MAP,   /* the tokens of `length` entries follow: a key, its item, and so on */
    RCHAN_TOKEN_VALUE, /* `value` is a whole part */
} rchan_token_type;

/* One part of a value, or the start of a list or a map. */
typedef struct rchan_token {
    rchan_token_type type;
    uint32_t length;
    union {
        int64_t integer;
        double real;
        const void *bytes;
        rchan_value *value;
    } as;
} rchan_token;

/* A place in a value. Zeroes stand for its start, and a copy reads the same tokens again. */
typedef struct rchan_position {
    size_t offset, handles;
} rchan_position;

/* Reads the token at *position, and moves that past it. Text and bytes are borrowed from the value.
 * An array, a handle or an integer above INT64_MAX comes as an RCHAN_TOKEN_VALUE, whose value the
 * caller releases. Gives RCHAN_NOT_FOUND if there is no token there, as at the end. */
rchan_status rchan_token_read(const rchan_value *value, rchan_position *position, rchan_token *out);

/* Makes a value from tokens, which it only borrows. An RCHAN_TOKEN_VALUE may hold any value. Gives
 * RCHAN_INVALID unless the tokens make exactly one value, and RCHAN_LIMIT as rchan_pack does. */
rchan_status rchan_tokens_pack(rchan_value **out, const rchan_token *tokens, size_t count);

#ifdef __cplusplus
}
#endif
#endif
