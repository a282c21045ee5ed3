/* The buffer is a list of blocks, and a block is a run of entries. An entry is a byte that gives an
 * item's size, followed by the item's bytes. If that byte is 0, a pointer to a value follows. */
#include "channels/item_buffer.h"

#include <sys/param.h>

/* Each block is twice as large as the one before, so a short queue stays small. */
enum { FIRST_BLOCK_BYTES = 64, LARGEST_BLOCK_BYTES = 4096 };

/* In a queue shorter than this, a value is held as it is, since it will soon be needed again. */
enum { SHORT_QUEUE = 64 };

/* What a value's own records and malloc's take, beyond its footprint. */
enum { VALUE_OVERHEAD_BYTES = 96 };

struct item_block {
    struct item_block *next;
    uint32_t used, capacity;
    unsigned char bytes[];
};

static size_t held_bytes(const rchan_value *value) {
    return value_measure(value).footprint + VALUE_OVERHEAD_BYTES;
}

static bool add_block(struct item_buffer *buffer, size_t entry_bytes) {
    size_t capacity = buffer->tail ? 2 * (size_t)buffer->tail->capacity : FIRST_BLOCK_BYTES;
    capacity = MAX(MIN(capacity, LARGEST_BLOCK_BYTES), entry_bytes);
    struct item_block *block = malloc(sizeof *block + capacity);
    if (!block)
        return false;
    *block = (struct item_block){.capacity = (uint32_t)capacity};
    if (buffer->tail)
        buffer->tail->next = block;
    else
        buffer->head.block = block;
    buffer->tail = block;
    buffer->bytes += capacity;
    return true;
}

static bool add_entry(struct item_buffer *buffer, size_t first_byte, const void *bytes,
                      size_t size) {
    bool has_room = buffer->tail && buffer->tail->capacity - buffer->tail->used > size;
    if (!has_room && !add_block(buffer, 1 + size))
        return false;
    unsigned char *entry = buffer->tail->bytes + buffer->tail->used;
    entry[0] = (unsigned char)first_byte;
    memcpy(entry + 1, bytes, size);
    buffer->tail->used += 1 + size;
    buffer->count++;
    return true;
}

bool item_buffer_push(struct item_buffer *buffer, const rchan_value *value, bool is_view) {
    bool is_small = value->size <= UINT8_MAX && !value->attachment_count;
    if (is_small && (is_view || buffer->count >= SHORT_QUEUE))
        return add_entry(buffer, value->size, value->bytes, value->size);
    const void *held = is_view ? value_from_view(value) : retained(value);
    if (!held || !add_entry(buffer, 0, &held, sizeof held)) {
        rchan_release(held);
        return false;
    }
    buffer->bytes += held_bytes(held);
    return true;
}

const rchan_value *item_buffer_next(struct item_position *position, rchan_value *view) {
    if (position->offset == position->block->used)
        *position = (struct item_position){position->block->next};
    unsigned char *entry = position->block->bytes + position->offset;
    if (entry[0]) {
        position->offset += 1 + entry[0];
        *view = (rchan_value){(char *)entry + 1, entry[0]};
        return view;
    }
    const void *held = NULL;
    memcpy(&held, entry + 1, sizeof held);
    position->offset += 1 + sizeof held;
    return held;
}

static void free_blocks_before(struct item_buffer *buffer, const struct item_block *kept) {
    while (buffer->head.block != kept) {
        struct item_block *block = buffer->head.block;
        buffer->head.block = block->next;
        buffer->bytes -= block->capacity;
        free(block);
    }
}

/* An empty buffer keeps its last block, and fills it again from the start. */
rchan_value *item_buffer_pop(struct item_buffer *buffer) {
    ASSERT(buffer->count);
    struct item_position after = buffer->head;
    rchan_value view;
    const rchan_value *item = item_buffer_next(&after, &view);
    rchan_value *value = item == &view ? value_from_view(item) : (rchan_value *)item;
    if (!value)
        return NULL;
    if (item != &view)
        buffer->bytes -= held_bytes(value);
    free_blocks_before(buffer, after.block);
    if (!--buffer->count)
        after.offset = after.block->used = 0;
    buffer->head = after;
    return value;
}

size_t item_buffer_footprint(const struct item_buffer *buffer) {
    struct item_position position = buffer->head;
    size_t bytes = 0;
    for (size_t i = 0; i < buffer->count; i++)
        bytes += value_measure(item_buffer_next(&position, &(rchan_value){0})).footprint;
    return bytes;
}

void item_buffer_truncate(struct item_buffer *buffer, size_t count) {
    if (count >= buffer->count)
        return;
    struct item_position end = buffer->head;
    rchan_value view;
    for (size_t i = 0; i < count; i++)
        item_buffer_next(&end, &view);
    for (struct item_position position = end; buffer->count > count; buffer->count--) {
        const rchan_value *item = item_buffer_next(&position, &view);
        if (item != &view) {
            buffer->bytes -= held_bytes(item);
            rchan_release(item);
        }
    }
    while (end.block->next) {
        struct item_block *block = end.block->next;
        end.block->next = block->next;
        buffer->bytes -= block->capacity;
        free(block);
    }
    end.block->used = (uint32_t)end.offset;
    buffer->tail = end.block;
}

void item_buffer_clear(struct item_buffer *buffer) {
    item_buffer_truncate(buffer, 0);
    free_blocks_before(buffer, NULL);
    *buffer = (struct item_buffer){0};
}
