/* The inside of to_value and from_value, for code that converts many items into one value or out of
 * it, and must treat each item by itself. */
#pragma once

#include "python/native/native.h"

/* An object that is not plain travels as the map {PICKLE_KEY: [format, pickle, attachments...]}. A
 * dict whose only key is this one does not count as plain, so the two are never confused. */
#define PICKLE_KEY "rchan.pickle"

enum { INLINE_TOKENS = 32 };

/* The tokens of a value that is being made. They keep each object's content as it was when it was
 * added. Declare one with ENCODER, and do not move it. */
struct encoder {
    rchan_token *tokens;
    size_t count, capacity;
    PyObject *kept;    /* a list of the objects that the tokens borrow from, or NULL */
    PyObject *pickler; /* borrowed; gives the list under PICKLE_KEY, and is pickle_hook if NULL */
    const struct container *container; /* the innermost one that is being added, or NULL */
    rchan_token room[INLINE_TOKENS];
};

void encoder_free(struct encoder *encoder);
#define ENCODER(name)                                           \
    __attribute__((cleanup(encoder_free))) struct encoder name; \
    encoder_start(&(name))

static inline void encoder_start(struct encoder *encoder) {
    encoder->tokens = encoder->room;
    encoder->count = 0;
    encoder->container = NULL;
    encoder->capacity = INLINE_TOKENS;
    encoder->kept = NULL;
    encoder->pickler = NULL;
}

bool encoder_grow(struct encoder *encoder);

static inline bool encode_token(struct encoder *encoder, rchan_token token) {
    if (encoder->count == encoder->capacity && !encoder_grow(encoder))
        return false;
    encoder->tokens[encoder->count++] = token;
    return true;
}

/* Adds an object as plain data, or else as one pickle. If it fails, it has added nothing. */
bool encode(struct encoder *encoder, PyObject *object);

/* Adds a list or a tuple, and treats each of its items as `encode` does. */
bool encode_each(struct encoder *encoder, PyObject *sequence);

bool encoder_pack(const struct encoder *encoder, rchan_value **out);

struct decoder {
    const rchan_value *value;
    rchan_position position;
    PyObject *unpickler; /* borrowed; the reverse of `pickler`, and is unpickle_hook if NULL */
};

static inline bool decode_token(struct decoder *decoder, rchan_token *out) {
    rchan_status status = rchan_token_read(decoder->value, &decoder->position, out);
    return !status || succeeded(status);
}

/* Converts the next part of the value. If it fails, the position is somewhere inside that part. */
PyObject *decode(struct decoder *decoder);

/* Moves past the next part without converting it, and adds the sizes of its arrays to *array_bytes.
 * It needs no GIL, and sets no exception. */
void skip_part(const rchan_value *value, rchan_position *position, size_t *array_bytes);
