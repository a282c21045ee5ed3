/* Describes an ordinary channel, for `rchan status` and for traces. The keys are part of the trace
 * format. */
#include "channels/queue_items.h"

#include <jansson.h>
#include <sys/param.h>

enum { MAX_SHOWN_ENTRIES = 8, PREVIEW_BYTES = 80 };

static json_t *describe_item(const rchan_value *value) {
    char preview[PREVIEW_BYTES];
    value_describe(value, preview, sizeof preview);
    return json_string(preview);
}

static json_t *describe_leases(const struct queue *queue, size_t limit) {
    json_t *leases = json_array();
    for (const struct item *first = queue->leases; first && json_array_size(leases) < limit;
         first = first->hh.next)
        json_array_append_new(leases, json_pack("{si si so}", "process", first->taker->id.process,
                                                "attempt", first->attempts, "item",
                                                describe_item(first->value)));
    return leases;
}

static size_t list_footprint(const struct item *item) {
    size_t bytes = 0;
    for (; item; item = item->next)
        bytes += value_measure(item->value).footprint;
    return bytes;
}

static json_t *describe_first_items(const struct queue *queue) {
    json_t *items = json_array();
    const struct item *returned = queue->returned;
    struct item_position position = queue->buffer.head;
    for (size_t i = 0; i < MIN(queue->length, MAX_SHOWN_ENTRIES); i++) {
        rchan_value view;
        const rchan_value *value = returned ? returned->value : item_buffer_next(&position, &view);
        json_array_append_new(items, describe_item(value));
        returned = returned ? returned->next : NULL;
    }
    return items;
}

void queue_describe(const struct object *object, json_t *json, bool is_brief) {
    const struct queue *queue = object->state;
    bool is_bounded = queue->capacity < INT64_MAX;
    json_object_set_new(json, "length", json_integer((json_int_t)queue->length));
    json_object_set_new(json, "capacity",
                        is_bounded ? json_integer((json_int_t)queue->capacity) : json_null());
    json_object_set_new(json, "items", describe_first_items(queue));
    json_object_set_new(json, "leases",
                        describe_leases(queue, is_brief ? MAX_SHOWN_ENTRIES : SIZE_MAX));
    json_object_set_new(json, "closed", json_boolean(queue->closed.status));
    json_object_set_new(json, "error", text_to_json(queue->closed.error));
    if (is_brief)
        return;
    size_t bytes = item_buffer_footprint(&queue->buffer) + list_footprint(queue->returned) +
                   list_footprint(queue->set_aside);
    for (const struct item *first = queue->leases; first; first = first->hh.next)
        bytes += value_measure(first->value).footprint + list_footprint(first->followers);
    json_object_set_new(json, "bytes", json_integer((json_int_t)bytes));
    json_object_set_new(json, "set_aside", json_integer((json_int_t)count_items(queue->set_aside)));
}
