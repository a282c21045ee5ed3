/* The calls of kind.h, in terms of the core and the driver. callee.c has the `function_` calls. */

#include "runtime/base/headroom.h"
#include "runtime/calls/calls.h"
#include "runtime/core/describe.h"
#include "runtime/core/members.h"
#include "runtime/core/trace_hook.h"
#include "runtime/driver/driver.h"
#include "runtime/placement/placement.h"
#include "runtime/values/array.h"

#include <stdarg.h>

_Static_assert(offsetof(struct reference, id) == 0, "proxy_id reads the start of a reference");

/* The owner's side. The calls that queue a message leave it to the core to assert its lock. */

void kind_register(struct object_kind *kind, const char *const names[static MAX_OPERATION_CODES]) {
    operations_register_names(names);
    if (kind->create)
        object_kind_register(kind);
}

void *owner_create(struct core *core, rchan_kind type, const struct object_kind *kind,
                   void *state) {
    struct reference *reference = reference_first(core, type, core->id);
    if (reference && object_create(core, reference->id, kind, state))
        return reference;
    rchan_release(reference);
    return NULL;
}

void owner_changed(struct core *core, const struct object *object) {
    ASSERT_LOCKED(core);
    TRACE_EVENT(core, EVENT_CHANGE, .object = object);
}

void owner_fail(struct core *core, struct message *request, rchan_status status, const char *format,
                ...) {
    char *error = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (format && vasprintf(&error, format, arguments) < 0)
        error = NULL;
    va_end(arguments);
    reply_failure(core, request, status, error ? text_copy(error) : NULL);
    free(error);
}

bool owner_begin_reply(struct core *core, struct message *request, size_t count) {
    if (message_reset(request, count))
        return true;
    reply_failure(core, request, RCHAN_NO_MEMORY, NULL);
    return false;
}

void owner_filter_replies(struct core *core, reply_filter *filter, void *context) {
    ASSERT_LOCKED(core);
    core->reply_filter = filter;
    core->filter_context = context;
}

void owner_send_reply(struct core *core, struct message *reply, rchan_status status,
                      const char *error) {
    if (status) {
        message_reset(reply, 0);
        reply->raw = (struct raw_fields){0};
        reply->code = status;
        reply->text = text_copy(error);
    }
    core_queue(core, reply);
}

static rchan_status (*_Atomic before_shutdown)(bool has_started);

void owner_before_shutdown(rchan_status (*finish)(bool has_started)) { before_shutdown = finish; }

rchan_status kinds_finish(void) {
    rchan_status (*finish)(bool has_started) = atomic_exchange(&before_shutdown, NULL);
    return finish ? finish(driver_has_started()) : RCHAN_OK;
}

void owner_request(struct core *core, struct request *request, struct object_id to, int operation) {
    struct message message = {MESSAGE_OPERATE, .code = operation, .object = to, .to = to.owner};
    request_start(core, request, &message);
}

bool owner_has_headroom(size_t bytes) {
    return headroom_can_allocate(bytes) && headroom_can_use(bytes);
}

void owner_out_of_memory(struct core *core) { core_halt_without_memory(core); }

struct member_status owner_member(struct core *core, int id) {
    ASSERT_LOCKED(core);
    const struct peer *peer = peer_find(core, id);
    if (peer && peer->state == PEER_GONE)
        return (struct member_status){MEMBER_GONE, peer->has_left, peer->exit_reason,
                                      peer->replacement};
    if (core->halted)
        return (struct member_status){MEMBER_GONE};
    bool is_alive = peer && peer->state == PEER_ALIVE;
    return (struct member_status){is_alive ? MEMBER_ALIVE : MEMBER_UNANNOUNCED};
}

size_t owner_workers(struct core *core, int ids[static MAX_WORKERS]) {
    ASSERT_LOCKED(core);
    size_t count = 0;
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->id != MASTER && peer_takes_work(peer) && count < MAX_WORKERS)
            ids[count++] = peer->id;
    if (!count)
        ids[count++] = members_default_worker(core->id);
    return count;
}

struct core *owner_lock(void) {
    return driver_lock();
}

void owner_send_and_unlock(struct core *core) { core_send_and_unlock(core); }

bool owner_run_later(void (*task)(void *argument), void *argument) {
    return threadpool_submit(driver_pool(SYSTEM_POOL), task, NULL, argument);
}

void owner_destroy_later(void (*destroy)(void *state), void *state) {
    driver_finalize_later(destroy, state);
}

/* Values. */

struct value_size value_measure(const rchan_value *value) {
    return (struct value_size){value_footprint(value), value_table_bytes(value)};
}

rchan_value *value_from_view(const rchan_value *view) {
    rchan_value *value = value_allocate(view->size, 0);
    if (value)
        memcpy(value->bytes, view->bytes, view->size);
    return value;
}

static void write_parts(struct writer *writer, const void *parts) { write_value(writer, parts); }

rchan_status value_from_parts(rchan_value **out, const rchan_value *parts) {
    if (!value_is_valid(parts))
        return rchan_fail_with(RCHAN_INVALID, "the bytes are not one MessagePack value");
    return value_build(out, write_parts, parts);
}

json_t *text_to_json(const char *text) { return describe_text(text); }

struct value_array {
    rchan_value *const *at;
    size_t count;
};

static void write_values(struct writer *writer, const void *subject) {
    const struct value_array *values = subject;
    write_list_start(writer, values->count);
    for (size_t i = 0; i < values->count; i++)
        write_value(writer, values->at[i]);
}

rchan_status list_of_values(rchan_value **out, rchan_value *const *values, size_t count) {
    return value_build(out, write_values, &(struct value_array){values, count});
}

/* The caller's side. */

rchan_status handle_new_typed(void **out, int type, size_t size, void (*destroy)(void *handle)) {
    *out = handle_new(type, size, 0, destroy);
    return *out ? RCHAN_OK : fail_memory();
}

void proxy_notify(const void *proxy, struct message message) {
    struct core *core = driver_lock();
    core_queue_copy(core, proxy_id(proxy).owner, message_to_owner(message, proxy));
    core_send_and_unlock(core);
}

rchan_status waiter_new(struct waiter **out) {
    return rchan_handle_new((void **)out, sizeof **out, NULL);
}

void waiter_send(struct waiter *waiter, struct pending_request *pending, struct message message) {
    struct core *core = driver_lock();
    waiter_start_request(waiter, pending, &message);
    core_send_and_unlock(core);
}

rchan_status waiter_next(struct waiter *waiter, struct pending_request **answered,
                         struct pending_request *cancel, int timeout_ms, bool cancellable) {
    struct core *core = driver_lock();
    if (cancel)
        request_cancel(core, &cancel->request);
    *answered = waiter_wait(waiter, deadline_after(timeout_ms), cancellable);
    core_send_and_unlock(core);
    return driver_is_leaving() ? rchan_fail_with(RCHAN_INVALID, "rchan is shutting down")
                               : RCHAN_OK;
}

/* Remote calls. */

rchan_status call_send(bool *was_sent, rchan_future **future, int id, const char *function,
                       rchan_value *args) {
    struct core *core = NULL;
    TRY(driver_lock_running(&core));
    bool is_gone = peer_is_gone(core, id);
    rchan_status status = is_gone ? RCHAN_OK : call_queue(future, id, function, args);
    core_send_and_unlock(core);
    *was_sent = !is_gone && !status;
    return status;
}

void owner_call(struct core *core, struct request *request, int id, const char *function,
                rchan_value *args) {
    struct message call = {MESSAGE_CALL, .code = CALL_REPLY, .text = function, .value = args,
                           .to = id};
    request_start(core, request, &call);
}

void owner_notify(struct core *core, const void *proxy, struct message message) {
    core_queue_copy(core, proxy_id(proxy).owner, message_to_owner(message, proxy));
}

rchan_status call_all(rchan_value **results, const int *ids, rchan_value *const *args, size_t count,
                      const char *function, const char *subject) {
    RCHAN_AUTO struct fan_out *calls = NULL;
    TRY(fan_out_new(&calls, count));
    for (size_t i = 0; i < count; i++)
        fan_out_call(calls, ids[i], function, args[i]);
    TRY(fan_out_finish(calls, subject, results != NULL));
    for (size_t i = 0; results && i < count; i++)
        results[i] = retained(calls->branches[i].result);
    return RCHAN_OK;
}

rchan_status process_check(int id) {
    struct core *core = NULL;
    TRY(driver_lock_for(&core, id));
    core_unlock(core);
    return RCHAN_OK;
}

/* Shared memory. */

rchan_status shared_measure(rchan_dtype *type, size_t *length, const char *dtype, int ndim,
                            const int64_t *shape) {
    TRY(array_dtype_parse(type, dtype));
    TRY(array_measure(&(size_t){type->size}, ndim, shape));
    *length = 1;
    return array_measure(length, ndim, shape);
}

rchan_status shared_create(rchan_segment **out, struct segment_info info, const void *metadata,
                           int descriptor, rchan_pages pages, int node) {
    void *data = NULL;
    if (descriptor < 0)
        TRY(segment_create_memfd(&descriptor, info.size));
    RCHAN_AUTO rchan_segment *segment =
        segment_adopt(RCHAN_KIND_SHARED_ARRAY, info, metadata, descriptor);
    TRY(segment ? rchan_segment_map(segment, &data) : fail_memory());
    TRY(pages_place(data, info.size, pages, node));
    *out = retained(segment);
    return RCHAN_OK;
}
