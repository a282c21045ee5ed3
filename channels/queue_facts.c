/* What `rchan status` and traces say of a channel. It runs under the core's lock. */
#include "channels/queue.h"
#include "channels/queue_state.h"
#include "runtime/core/describe.h"

static json_int_t count_items(const struct item *item, size_t *bytes) {
    json_int_t count = 0;
    for (; item; item = item->next, count++)
        *bytes += value_footprint(item->value);
    return count;
}

static json_t *describe_leases(const struct queue *queue, size_t most) {
    json_t *leases = json_array();
    TABLE_EACH (struct item, item, &queue->leases) {
        if (json_array_size(leases) == most)
            break;
        json_array_append_new(leases,
                              json_pack("{si si so}", "process", item->holder, "attempt",
                                        item->attempts, "item", describe_value(item->value)));
    }
    return leases;
}

static json_t *describe_totals(const struct queue *queue) {
    size_t bytes = 0;
    count_items(queue->items, &bytes);
    TABLE_EACH (struct item, item, &queue->leases) {
        bytes += value_footprint(item->value);
        count_items(item->followers, &bytes);
    }
    json_int_t set_aside = count_items(queue->set_aside, &bytes);
    return json_pack("{sI sI}", "bytes", (json_int_t)bytes, "set_aside", set_aside);
}

void queue_describe(const struct object *object, json_t *facts, bool is_brief) {
    const struct queue *queue = object->state;
    json_t *items = json_array();
    for (const struct item *item = queue->items; item && json_array_size(items) < SHOWN_ENTRIES;
         item = item->next)
        json_array_append_new(items, describe_value(item->value));
    json_t *capacity =
        queue->capacity < INT64_MAX ? json_integer((json_int_t)queue->capacity) : json_null();
    describe_more(facts,
                  json_pack("{sI so so so sb so}", "length", (json_int_t)queue->length, "capacity",
                            capacity, "items", items, "leases",
                            describe_leases(queue, is_brief ? SHOWN_ENTRIES : SIZE_MAX), "closed",
                            queue->closed != RCHAN_OK, "error", describe_text(queue->close_error)));
    if (!is_brief)
        describe_more(facts, describe_totals(queue));
}

__attribute__((constructor)) static void name_operations(void) {
    operations_register_names((const char *[MAX_OPERATION_CODES]){
        [QUEUE_TAKE] = "take",
        [QUEUE_LEASE] = "lease",
        [QUEUE_DONE] = "done",
        [QUEUE_RETURN] = "return",
        [QUEUE_REPLY] = "reply",
        [QUEUE_LEASE_LIMIT] = "lease_limit",
        [QUEUE_JOIN] = "join",
        [QUEUE_CLOSE] = "close",
        [QUEUE_BIND] = "bind",
        [QUEUE_KEEP] = "keep",
        [QUEUE_CAPACITY] = "capacity",
        [QUEUE_SET_ASIDE] = "set_aside",
        [QUEUE_AWAIT_END] = "await_end",
    });
}
