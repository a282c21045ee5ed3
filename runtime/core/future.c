#include "runtime/core/future.h"

#include "runtime/core/credit.h"
#include "runtime/core/describe.h"
#include "runtime/core/requests.h"
#include "runtime/core/trace_hook.h"

/* A future has one wait queue, for the fetches and waits that come before it is written. */
enum { READERS };

struct future {
    bool of_call; /* a call will write it, so a put may not */
    bool written;
    rchan_status status;
    rchan_value *value; /* the result, or the failure's value if it has one */
    const char *error;
    struct cancellation cancellation;
};

static void *future_create(const struct message *message) {
    struct future *future = calloc(1, sizeof *future);
    if (future)
        future->of_call = message->type == MESSAGE_CALL;
    return future;
}

static void future_destroy(void *state) {
    struct future *future = state;
    rchan_release(future->value);
    rchan_release(future->error);
    free(future);
}

/* A future that holds a failure is answered with a successful reply, whose `outcome` has the
 * status. That lets the reader tell a failed call from a failure to reach the future. */
static void answer(struct core *core, const struct future *future, struct message *reader) {
    bool moves_value = future->value && (reader->code == OPERATION_FETCH || future->status);
    message_reset(reader, moves_value);
    reader->value = moves_value ? retained(future->value) : NULL;
    reader->text = retained(future->error);
    reader->outcome.status = future->status;
    reply_as_is(core, reader, RCHAN_OK);
}

static void resolve(struct core *core, struct object *object, rchan_status status,
                    rchan_value *value, const char *error) {
    struct future *future = object->state;
    ASSERT(!future->written);
    future->written = true;
    future->status = status;
    future->value = value;
    future->error = error;
    while (object->wait_queues[READERS])
        answer(core, future, object_unpark(object, READERS, object->wait_queues[READERS]));
    TRACE_EVENT(core, EVENT_CHANGE, .object = object);
}

static void put(struct core *core, struct object *object, struct message *message) {
    const struct future *future = object->state;
    if (future->written || future->of_call || !message->value) {
        const char *why =
            future->written ? FUTURE_WRITTEN : "a call's future is written only by that call";
        reply_failure(core, message, RCHAN_INVALID, text_copy(why));
        return;
    }
    resolve(core, object, RCHAN_OK, retained(message->value), NULL);
    reply_value(core, message, NULL);
}

static void cancel(struct core *core, struct future *future, struct message *message) {
    if (!future->of_call && !future->written) {
        reply_failure(core, message, RCHAN_INVALID,
                      text_copy("the future is no call's, so there is nothing to cancel"));
        return;
    }
    future->cancellation.requested = true;
    if (future->cancellation.waits_for)
        condition_broadcast(future->cancellation.waits_for);
    reply_value(core, message, NULL);
}

struct cancellation *call_cancellation(const struct message *call) {
    return call->code == CALL_FUTURE && call->target
               ? &((struct future *)call->target->state)->cancellation
               : NULL;
}

static void future_operate(struct core *core, struct object *object, struct message *message) {
    const struct future *future = object->state;
    if (message->code == OPERATION_PUT) {
        put(core, object, message);
    } else if (message->code == OPERATION_CANCEL) {
        cancel(core, object->state, message);
    } else if (message->code == OPERATION_ISREADY) {
        message->readiness.is_ready = future->written;
        reply_value(core, message, NULL);
    } else if (future->written) {
        answer(core, future, message);
    } else {
        object_park(object, READERS, message);
    }
}

static void future_describe(const struct object *object, json_t *json, bool is_brief) {
    const struct future *future = object->state;
    bool has_result = future->value && !future->status;
    json_object_update_new(json, json_pack("{sb so so}", "ready", future->written, "value",
                                           has_result ? describe_value(future->value) : json_null(),
                                           "error", describe_text(future->error)));
    json_int_t bytes = future->value && !is_brief ? (json_int_t)value_footprint(future->value) : 0;
    if (!is_brief)
        json_object_set_new(json, "bytes", json_integer(bytes));
}

__attribute__((constructor)) static void register_future(void) {
    static struct object_kind kind = {"future", future_create, future_operate,
                                      .destroy = future_destroy, .describe = future_describe};
    object_kind_register(&kind);
}

void call_finish(struct core *core, struct message *call, rchan_status status, rchan_value *result,
                 const char *error) {
    ASSERT_LOCKED(core);
    credit_end(core, call);
    if (call->code == CALL_FUTURE) {
        resolve(core, call->target, status, result, error);
        message_free(call);
        return;
    }
    if (call->code == CALL_DETACHED && error)
        core_queue_copy(core, MASTER, (struct message){MESSAGE_LOG_ERROR, .text = error});
    message_reset(call, result ? 1 : 0);
    call->value = result;
    call->text = error;
    reply_as_is(core, call, status);
}
