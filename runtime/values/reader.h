/* The MessagePack reader. Every value is decoded with it.
 *
 * It reads one token at a time. A token is a scalar, a handle, or the start of a list or a map,
 * whose children follow it. The reader never allocates or recurses, and it checks every length
 * against the end of the input, so it is safe on bytes from a peer. */
#pragma once

#include <rchan/value.h>

#include <endian.h>
#include <string.h>

/* The type of the extension that marks a fetched future. See value.h. */
enum { EXTENSION_FETCHED_FUTURE = 64 };

/* A position in MessagePack bytes. Copy a cursor to read the same bytes again. */
struct cursor {
    const char *at, *end;
    size_t attachment; /* the number of handles read so far, and so the index of the next one */
};

struct token {
    rchan_kind kind;
    bool is_negative;    /* for an integer: `int64` has its value, and not `uint64` */
    bool is_float32;     /* for a float: it was stored in single precision */
    bool is_handle;      /* the token stands for attachment number `cursor->attachment - 1` */
    rchan_status status; /* for a fetched future: its outcome */
    size_t children;     /* how many of the next values belong to this one; two per map entry */
    union {
        uint64_t uint64; /* an integer that is not negative, or a bool as 0 or 1 */
        int64_t int64;
        double real;
        struct {
            const char *bytes; /* text or bytes, in place in the input and with no terminator */
            size_t size;
        };
    };
};

/* These work as cursor_next and cursor_skip do, without their shortcut for unsigned integers. */
bool cursor_next_any(struct cursor *cursor, struct token *token);
bool cursor_skip_any(struct cursor *cursor);

/* Reads an unsigned integer of up to 32 bits, which is the commonest token. For any other token it
 * returns false, and leaves the cursor where it was. */
__attribute__((always_inline)) static inline bool cursor_next_small(struct cursor *cursor,
                                                                    uint64_t *out) {
    enum { UINT8 = 0xcc, UINT16, UINT32 };
    const uint8_t *at = (const uint8_t *)cursor->at;
    ptrdiff_t left = cursor->end - cursor->at;
    if (left >= 1 && at[0] < 0x80) {
        *out = at[0];
        cursor->at += 1;
    } else if (left >= 3 && at[0] == UINT16) {
        *out = at[1] << 8 | at[2];
        cursor->at += 3;
    } else if (left >= 5 && at[0] == UINT32) {
        uint32_t bits = 0;
        memcpy(&bits, at + 1, sizeof bits);
        *out = be32toh(bits);
        cursor->at += 5;
    } else if (left >= 2 && at[0] == UINT8) {
        *out = at[1];
        cursor->at += 2;
    } else {
        return false;
    }
    return true;
}

/* Reads one token and moves the cursor past it. Returns false if the input is truncated or
 * malformed, or has an extension that rchan does not use. The cursor is then of no further use. */
static inline bool cursor_next(struct cursor *cursor, struct token *token) {
    uint64_t number = 0;
    if (!cursor_next_small(cursor, &number))
        return cursor_next_any(cursor, token);
    *token = (struct token){.kind = RCHAN_KIND_INT, .uint64 = number};
    return true;
}

/* Moves the cursor past one whole value, with all its children. It fails as cursor_next does. */
static inline bool cursor_skip(struct cursor *cursor) {
    return cursor_next_small(cursor, &(uint64_t){0}) || cursor_skip_any(cursor);
}

/* Reads one integer, as its 64 bits. Returns false if the next token is not an integer. */
static inline bool cursor_next_integer(struct cursor *cursor, int64_t *out) {
    struct token token;
    bool is_integer = cursor_next(cursor, &token) && token.kind == RCHAN_KIND_INT;
    *out = token.int64;
    return is_integer;
}
