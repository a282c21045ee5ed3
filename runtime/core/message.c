#include "runtime/core/message.h"

bool message_reset(struct message *message, size_t count) {
    rchan_release(message->text);
    for (size_t i = 0; i < message->value_count; i++)
        rchan_release(message->values[i]);
    if (message->values != &message->value)
        free(message->values);
    message->text = NULL;
    message->value = NULL;
    message->values = count > 1 ? calloc(count, sizeof(rchan_value *)) : &message->value;
    message->value_count = message->values ? count : 0;
    return message->values;
}

struct message *message_new(const struct message *original) {
    struct message *message = malloc(sizeof *message);
    if (!message)
        return NULL;
    *message = (struct message){original->type,   original->request,    original->code,
                                original->object, .raw = original->raw, .to = original->to};
    bool has_room = message_reset(message, original->value ? 1 : original->value_count);
    message->text = original->text ? text_copy(original->text) : NULL;
    if (!has_room || (original->text && !message->text)) {
        message_free(message);
        return NULL;
    }
    for (size_t i = 0; i < message->value_count; i++)
        message->values[i] = retained(original->value ? original->value : original->values[i]);
    return message;
}

bool message_fits(const struct message *message) {
    enum { FIELD_BYTES = 128 };
    size_t bytes = FIELD_BYTES + (message->text ? strlen(message->text) : 0);
    for (size_t i = 0; i < message->value_count; i++)
        bytes += value_table_bytes(message->values[i]);
    return bytes <= MAX_HEADER_BYTES;
}

void message_free(struct message *message) {
    if (!message)
        return;
    message_reset(message, 0);
    rchan_release(message->target);
    free(message);
}

void message_free_all(struct message **list) {
    while (*list) {
        struct message *message = *list;
        *list = message->next;
        message_free(message);
    }
}
