#include "runtime/core/message.h"

#include "runtime/base/free_lists.h"

_Static_assert(sizeof(struct message) <= MESSAGE_BLOCK_BYTES, "a message is one block");

static inline void release_contents(const struct message *message) {
    rchan_release(message->text);
    for (size_t i = 0; i < message->value_count; i++)
        rchan_release(message->values[i]);
    if (message->values != &message->value)
        free(message->values);
}

static inline bool make_room(struct message *message, size_t count) {
    message->values = count > 1 ? calloc(count, sizeof(rchan_value *)) : &message->value;
    message->value_count = message->values ? count : 0;
    return message->values;
}

bool message_reset(struct message *message, size_t count) {
    release_contents(message);
    message->text = NULL;
    message->value = NULL;
    return make_room(message, count);
}

struct message *message_allocate(size_t count) {
    struct message *message = free_list_take(MESSAGE_BLOCK);
    if (!message)
        return NULL;
    *message = (struct message){0};
    if (make_room(message, count))
        return message;
    free_list_give(MESSAGE_BLOCK, message);
    return NULL;
}

struct message *message_new(const struct message *original) {
    struct message *message = message_allocate(original->value ? 1 : original->value_count);
    if (!message)
        return NULL;
    message->type = original->type;
    message->request = original->request;
    message->code = original->code;
    message->object = original->object;
    message->raw = original->raw;
    message->to = original->to;
    message->text = original->text ? text_copy(original->text) : NULL;
    if (original->text && !message->text) {
        message_free(message);
        return NULL;
    }
    for (size_t i = 0; i < message->value_count; i++)
        message->values[i] = retained(original->value ? original->value : original->values[i]);
    return message;
}

size_t message_header_bound(const struct message *message) {
    enum { FIELD_BYTES = 68 };
    size_t bytes = FIELD_BYTES + (message->text ? strlen(message->text) : 0);
    for (size_t i = 0; i < message->value_count; i++)
        bytes += value_table_bytes(message->values[i]);
    return bytes;
}

void message_free(struct message *message) {
    if (!message)
        return;
    release_contents(message);
    rchan_release(message->target);
    free_list_give(MESSAGE_BLOCK, message);
}

void message_free_all(struct message **list) {
    while (*list) {
        struct message *message = *list;
        *list = message->next;
        message_free(message);
    }
}
