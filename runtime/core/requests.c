#include "runtime/core/requests.h"

#include "runtime/core/members.h"

static void remove_pending(struct core *core, struct request *request) {
    if (request->id)
        table_remove(&core->requests, request);
    request->id = 0;
}

static void fail(struct core *core, struct request *request, rchan_status status,
                 const char *error) {
    remove_pending(core, request);
    request->status = status;
    request->error = retained(error);
    request->complete(core, request);
}

void request_start(struct core *core, struct request *request, const struct message *message) {
    ASSERT_LOCKED(core);
    *request = (struct request){.peer = message->to,
                                .object = message->object,
                                .type = message->type,
                                .code = message->code,
                                .undo = message->undo,
                                .complete = request->complete};
    if (core->halted) {
        fail(core, request, core->halted, core->halt_reason);
        return;
    }
    if (peer_is_gone(core, message->to)) {
        fail(core, request, RCHAN_DIED, peer_find(core, message->to)->exit_reason);
        return;
    }
    if (!message_fits(message)) {
        RCHAN_AUTO const char *error = text_copy(MESSAGE_TOO_LARGE);
        fail(core, request, RCHAN_LIMIT, error);
        return;
    }
    struct message *copy = message_new(message);
    request->id = ++core->last_request;
    if (!copy || !table_add(&core->requests, request, &request->id, sizeof request->id)) {
        message_free(copy);
        request->id = 0;
        fail(core, request, RCHAN_NO_MEMORY, NULL);
        return;
    }
    copy->request = request->id;
    core_queue(core, copy);
}

void request_cancel(struct core *core, struct request *request) {
    if (request->id && request->object.sequence)
        core_queue_copy(core, request->peer,
                        (struct message){MESSAGE_CANCEL, request->id, .object = request->object});
}

void request_abandon(struct core *core, struct request *request) {
    request_cancel(core, request);
    remove_pending(core, request);
}

void request_clear(struct request *request) {
    rchan_release(request->error);
    rchan_release(request->error_value);
    message_free(request->reply);
    request->error = NULL;
    request->error_value = NULL;
    request->reply = NULL;
}

void requests_fail(struct core *core, int peer, rchan_status status, const char *error) {
    TABLE_EACH (struct request, request, &core->requests)
        if (!peer || request->peer == peer)
            fail(core, request, status, error);
}

const char *describe_dropped_payload(const struct message *message) {
    return text_format("process %d has no memory for %zu bytes from process %d", message->to,
                       message->dropped_bytes, message->from);
}

/* Fails a request whose reply had no room here. If the reply granted something, such as a lease, it
 * is given back: the undo operation gets the fields of the reply. */
static void fail_dropped_reply(struct core *core, struct request *request,
                               const struct message *reply) {
    RCHAN_AUTO const char *error = describe_dropped_payload(reply);
    if (request->undo)
        core_queue_copy(core, request->peer,
                        (struct message){MESSAGE_OPERATE, .code = request->undo,
                                         .object = request->object, .raw = reply->raw});
    fail(core, request, RCHAN_NO_MEMORY, error);
}

void requests_on_reply(struct core *core, struct message *message) {
    struct request *request =
        table_find(&core->requests, &message->request, sizeof message->request);
    if (!request || request->peer != message->from) {
        message_free(message);
        return;
    }
    ASSERT(!request->status && !request->reply);
    if (!message->code && !message->dropped_bytes) {
        remove_pending(core, request);
        request->reply = message;
        request->complete(core, request);
        return;
    }
    request->stored = message->put.stored;
    if (request->type == MESSAGE_CALL && !message->dropped_bytes)
        request->error_value = retained(message->value);
    if (message->code)
        fail(core, request, message->code, message->text);
    else
        fail_dropped_reply(core, request, message);
    message_free(message);
}

void reply_as_is(struct core *core, struct message *message, rchan_status status) {
    if (!message->request) {
        message_free(message);
        return;
    }
    bool is_filtered = core->reply_filter && message->type == MESSAGE_OPERATE;
    int operation = message->code;
    message->type = MESSAGE_REPLY;
    message->code = status;
    message->dropped_bytes = 0;
    message->to = message->from;
    if (!is_filtered || !core->reply_filter(core, message, operation, core->filter_context))
        core_queue(core, message);
}

void reply_value(struct core *core, struct message *message, const rchan_value *value) {
    rchan_retain(value);
    message_reset(message, value ? 1 : 0);
    message->value = (rchan_value *)value;
    reply_as_is(core, message, RCHAN_OK);
}

void reply_failure(struct core *core, struct message *message, rchan_status status,
                   const char *error) {
    message_reset(message, 0);
    message->text = error;
    reply_as_is(core, message, status);
}
