/* The header of a frame, which has a message's fields and describes its values. Any change to it
 * needs a new PROTOCOL_VERSION. Numbers have the sizes that are given here, in bytes, and are
 * little-endian. A text is its size (4) and then its bytes.
 *
 * Every header starts with the type (1), a bit for each optional part that follows (1), the code
 * (2), the number of values (4) and the request's number (8). Parts that are zero or NULL are left
 * out, so that a small message fits in one cache line of a ring. They are, from the lowest bit:
 *
 *   - each of the four integer fields (8)
 *   - the object's id: its owner (4), its creator (4) and its sequence (8)
 *   - the text
 *
 * Each value then has its size (4), the number of its handles (4), and each handle's kind (1) and
 * description:
 *
 *   - a reference: its id
 *   - an array: its dtype as a text, the number of axes (1), each length (8), if it is lent (1)
 *   - a segment: its id (16), size (8), offset (8), if it is read-only (1), its label as a text */
#pragma once

#include "runtime/core/message.h"
#include "runtime/values/array.h"
#include "runtime/values/store.h"

/* How a link passes descriptors to and from one peer. */
struct descriptor_hooks {
    bool (*send)(void *context, int descriptor); /* returns false to be called again later */
    int (*claim)(void *context); /* returns the peer's next descriptor, or a negative number */
    void *context;

    /* These do the same for the stores of large arrays. They are NULL if the link copies arrays. */
    bool (*lend)(void *context, const struct store *store, size_t nbytes);
    struct store *(*borrow)(void *context, size_t nbytes);
};

/* Returns whether an array is lent by descriptor instead of being copied. The answer is final only
 * after store_share has returned true for the array's store. */
static inline bool hooks_lend(const struct descriptor_hooks *hooks, const rchan_array *array) {
    return hooks && hooks->lend && array_store(array) && array_store(array)->loan >= 0;
}

/* Writes a message's header to `out`, which must have room for message_header_bound bytes. Returns
 * the end of what it wrote. */
char *header_write(char *out, const struct message *message, const struct descriptor_hooks *hooks);

/* Makes a message from a header. Its values and arrays are allocated but not yet filled. Gives
 * RCHAN_IO if the header is malformed. */
rchan_status header_read(struct message **out, const char *bytes, size_t size,
                         const struct descriptor_hooks *hooks);

#define fail_frame() rchan_fail_with(RCHAN_IO, "a peer sent bytes that are not a frame")
