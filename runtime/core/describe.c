#include "runtime/core/describe.h"

#include "runtime/core/references.h"

#include <rchan/array.h>

#include <inttypes.h>

enum { PREVIEW_BYTES = 80 };

static const char *operations[MAX_OPERATION_CODES] = {
    [OPERATION_HOLDERS] = "holders",   [OPERATION_PUT] = "put",
    [OPERATION_FETCH] = "fetch",       [OPERATION_WAIT] = "wait",
    [OPERATION_ISREADY] = "isready",   [OPERATION_CANCEL] = "cancel",
    [OPERATION_LABEL] = "label",       [OPERATION_WINDOW] = "window",
    [OPERATION_PUT_LIST] = "put_list", [OPERATION_END_PIPELINE] = "end_pipeline"};

void operations_register_names(const char *const names[static MAX_OPERATION_CODES]) {
    for (int code = 0; code < MAX_OPERATION_CODES; code++) {
        ASSERT(!(names[code] && operations[code]));
        operations[code] = names[code] ? names[code] : operations[code];
    }
}

const char *request_name(enum message_type type, int code) {
    if (type != MESSAGE_OPERATE)
        return type == MESSAGE_CALL ? "call" : type == MESSAGE_CREATE ? "create" : "ask";
    return code < MAX_OPERATION_CODES && operations[code] ? operations[code] : "unknown";
}

/* Jansson refuses text that is not UTF-8. Such text goes through rchan_value_json, which replaces
 * the bad bytes. */
json_t *describe_text(const char *text) {
    json_t *string = text ? json_string(text) : json_null();
    RCHAN_AUTO rchan_value *value = NULL;
    RCHAN_AUTO const char *repaired = NULL;
    if (string || rchan_pack(&value, text) || rchan_value_json(value, &repaired))
        return string;
    return json_loads(repaired, JSON_DECODE_ANY, NULL);
}

/* A creator numbers all of its objects in one sequence, so the id is unique without its owner. */
json_t *describe_id(struct object_id id) {
    return id.sequence ? json_sprintf("%d.%" PRIu64, id.creator, id.sequence) : json_null();
}

json_t *describe_value(const rchan_value *value) {
    char preview[PREVIEW_BYTES];
    value_describe(value, preview, sizeof preview);
    return json_string(preview);
}

size_t value_footprint(const rchan_value *value) {
    size_t bytes = value->size;
    for (size_t i = 0; i < value->attachment_count; i++)
        if (handle_type(value->attachments[i]) == RCHAN_KIND_ARRAY)
            bytes += rchan_array_nbytes(value->attachments[i]);
    return bytes;
}

/* A list of pipelined items waits as any put does. */
static const char *wait_name(const struct message *parked) {
    return request_name(parked->type,
                        parked->code == OPERATION_PUT_LIST ? OPERATION_PUT : parked->code);
}

static json_t *describe_waiters(const struct object *object, size_t limit) {
    json_t *waiters = json_array();
    for (int queue = 0; queue < OBJECT_WAIT_QUEUES; queue++)
        for (const struct message *parked = object->wait_queues[queue];
             parked && json_array_size(waiters) < limit; parked = parked->next)
            json_array_append_new(
                waiters, json_pack("{si ss}", "process", parked->from, "for", wait_name(parked)));
    return waiters;
}

json_t *describe_object(const struct object *object, bool is_brief) {
    json_t *holders = json_array();
    for (size_t i = 0; i < object->holder_count; i++)
        json_array_append_new(holders, json_integer(object->holders[i]));
    json_t *json =
        json_pack("{so ss so si so so}", "object", describe_id(object->id), "kind",
                  object->kind ? object->kind->name : "placeholder", "label",
                  describe_text(object->label), "owner", object->id.owner, "holders", holders,
                  "waiters", describe_waiters(object, is_brief ? SHOWN_ENTRIES : SIZE_MAX));
    if (!is_brief)
        json_object_set_new(json, "bytes", json_null());
    if (object->kind && object->kind->describe)
        object->kind->describe(object, json, is_brief);
    return json;
}

static json_t *describe_fields(const struct message *message) {
    static const char *const styles[] = {"detached", "reply", "future", "method"};
    switch (message->type) {
    case MESSAGE_JOINED:
        return json_pack("{sI}", "about", (json_int_t)message->joined.process);
    case MESSAGE_FAILURE_REPORT:
        return json_pack("{sI}", "about", (json_int_t)message->failed.process);
    case MESSAGE_ADD:
        return json_pack("{sI}", "about", (json_int_t)message->add.lender);
    case MESSAGE_UNPIN:
        return json_pack("{sI}", "about", (json_int_t)message->unpin.borrower);
    case MESSAGE_DEAD:
        return json_pack("{sI sI sb}", "about", (json_int_t)message->dead.process, "epoch",
                         (json_int_t)message->dead.epoch, "left", message->code);
    case MESSAGE_SYNC:
    case MESSAGE_SYNCED:
    case MESSAGE_SETTLED:
    case MESSAGE_PURGE:
        return json_pack("{sI}", "epoch", (json_int_t)message->barrier.epoch);
    case MESSAGE_OPERATE:
        return json_pack("{ss}", "operation", request_name(message->type, message->code));
    case MESSAGE_CALL:
        return json_pack("{ss}", "style", styles[message->code]);
    case MESSAGE_REPLY:
        return json_pack("{ss}", "status", rchan_status_name(message->code));
    default:
        return NULL;
    }
}

static json_t *describe_values(const struct message *message) {
    json_t *values = json_array();
    json_t *references = json_array();
    for (size_t i = 0; i < message->value_count; i++) {
        const rchan_value *value = message->values[i];
        if (i < SHOWN_ENTRIES)
            json_array_append_new(values, describe_value(value));
        for (size_t j = 0; j < value->attachment_count; j++)
            if (is_reference(value->attachments[j]))
                json_array_append_new(
                    references, describe_id(((const struct reference *)value->attachments[j])->id));
    }
    return json_pack("{so sI so}", "values", values, "count", (json_int_t)message->value_count,
                     "references", references);
}

json_t *describe_message(const struct message *message) {
    json_t *json = json_pack("{ss}", "type", message_type_name(message->type));
    bool has_users_values = message->type == MESSAGE_OPERATE || message->type == MESSAGE_CALL ||
                            message->type == MESSAGE_REPLY;
    if (message->request)
        json_object_set_new(json, "request", json_integer((json_int_t)message->request));
    if (message->object.sequence)
        json_object_set_new(json, "object", describe_id(message->object));
    if (message->text)
        json_object_set_new(json, "text", describe_text(message->text));
    json_object_update_new(json, describe_fields(message));
    if (has_users_values && message->value_count && !message->dropped_bytes)
        json_object_update_new(json, describe_values(message));
    return json;
}
