/* The items of a queue, first in and first out, in little memory. A small item that has no handles
 * is stored as just its bytes, and the buffer holds a handle to any other. The caller does any
 * locking. kind.h says what a view is. */
#pragma once

#include "runtime/calls/kind.h"

struct item_position {
    struct item_block *block;
    size_t offset;
};

/* It starts zeroed. */
struct item_buffer {
    struct item_position head;
    struct item_block *tail;
    size_t count;
    size_t bytes; /* an estimate of the memory that it and its items take */
};

/* Adds a value, or a view of one, to the tail. Returns false when out of memory. */
bool item_buffer_push(struct item_buffer *buffer, const rchan_value *value, bool is_view);

/* Removes and returns the first item. When out of memory it returns NULL, and keeps the item. */
rchan_value *item_buffer_pop(struct item_buffer *buffer);

/* Removes all but the first `count` items. It needs no memory, but reads the whole buffer. */
void item_buffer_truncate(struct item_buffer *buffer, size_t count);

/* Returns the item at a position, which may be `view`, and moves the position on. Start from a copy
 * of `head`, and read at most `count` items. The item is borrowed until the buffer changes. */
const rchan_value *item_buffer_next(struct item_position *position, rchan_value *view);

static inline const rchan_value *item_buffer_front(const struct item_buffer *buffer,
                                                   rchan_value *view) {
    struct item_position head = buffer->head;
    return item_buffer_next(&head, view);
}

/* Returns the bytes of all the items, including those of their arrays. */
size_t item_buffer_footprint(const struct item_buffer *buffer);

void item_buffer_clear(struct item_buffer *buffer);
