/* Custom channels, whose operations are a user's functions. The public calls are at the end.
 *
 * A user's function must not run under the core's lock, so a request goes through these steps:
 *
 * 1. custom_operate adds it to the list `runnable`, and starts a task in the system pool unless the
 *    channel has one. With one task at a time, a channel's functions never run concurrently.
 * 2. The task releases the lock, runs the function for the first request, and takes the lock again.
 * 3. If the function returned RCHAN_TIMEOUT, which means "not now", the request is parked. There
 *    the core finds it if it times out or its sender dies. With any other status it is answered.
 * 4. A put or a take that succeeds, or a close, makes all the parked requests runnable again.
 *
 * A request that times out while it is runnable still gets its attempt, so a timeout of 0 can
 * succeed. It is only marked, and is answered with RCHAN_TIMEOUT where it would have been parked.
 *
 * The core's lock guards `struct custom`. Only the task touches the user's state. */
#include "channels/binding.h"
#include "channels/channel.h"

#include <rchan/custom_channel.h>

/* Each type of channel is registered as the function that creates its channels. */
#define CREATE_FUNCTION_FORMAT "rchan.channel.%s"

/* The only wait queue. */
enum { BLOCKED };

struct custom {
    const rchan_channel_type *type;
    void *state;              /* the user's */
    struct message *runnable; /* the first stays in the list while its function runs */
    bool has_task;
    struct close_state closed;
    struct binding *bindings;
};

/* The owner marks a request in a field that a custom channel has no other use for. */
union custom_fields {
    struct raw_fields raw;
    struct {
        int64_t of_operation[3];
        int64_t has_timed_out;
    };
};

/* Running the user's functions, without the lock. */

/* On success *result is set, to nil if the function gave nothing. */
static rchan_status run_function(const struct custom *custom, rchan_function *function,
                                 const rchan_value *args, rchan_value **result) {
    if (*rchan_error())
        rchan_fail("%s", ""); /* so that a failure with no message does not get a stale one */
    rchan_status status = function(args, result, custom->state);
    function_end_if_forked(status);
    TRY(status);
    if (!*result)
        return rchan_pack(result);
    if (!has_type(*result, HANDLE_VALUE))
        return rchan_fail("an operation of %s gave a result that is not an rchan_value",
                          custom->type->name);
    return RCHAN_OK;
}

/* Fetches the item that a take would get, and fails unless it matches the taker's pattern. */
static rchan_status check_next_item(const struct custom *custom, const rchan_value *key,
                                    const char *pattern) {
    RCHAN_AUTO rchan_value *item = NULL;
    struct mismatch mismatch;
    TRY(run_function(custom, custom->type->fetch, key, &item));
    if (!pattern_fits(pattern, item, &mismatch))
        return rchan_fail_with(RCHAN_TYPE, "%s; the item stays in the channel", mismatch.reason);
    return RCHAN_OK;
}

static rchan_function *function_for(const rchan_channel_type *type, int operation) {
    if (operation == OPERATION_PUT)
        return type->put;
    if (operation == QUEUE_TAKE)
        return type->take;
    if (operation == OPERATION_ISREADY && type->isready)
        return type->isready;
    return operation != OPERATION_FETCH && type->wait ? type->wait : type->fetch;
}

static rchan_status attempt(const struct custom *custom, const struct message *request,
                            rchan_value **result) {
    RCHAN_AUTO rchan_value *nil = NULL;
    if (!request->value_count)
        TRY(rchan_pack(&nil));
    const rchan_value *args = request->value_count ? request->values[0] : nil;
    if (request->code == QUEUE_TAKE && request->text)
        TRY(check_next_item(custom, args, request->text));
    return run_function(custom, function_for(custom->type, request->code), args, result);
}

/* The task. It holds the lock except while it runs a user's function. */

/* The parked requests have waited longest, so they go ahead of the runnable ones. */
static void retry_blocked(struct object *object) {
    struct custom *custom = object->state;
    DL_CONCAT(object->wait_queues[BLOCKED], custom->runnable);
    custom->runnable = object->wait_queues[BLOCKED];
    object->wait_queues[BLOCKED] = NULL;
}

static bool sender_is_gone(struct core *core, const struct message *request) {
    return owner_member(core, request->from).state == MEMBER_GONE;
}

static void answer_success(struct core *core, struct object *object, struct message *request,
                           const rchan_value *result) {
    int operation = request->code;
    request->raw = (struct raw_fields){0};
    if (operation == OPERATION_PUT)
        request->put.stored = 1;
    bool gives_item = operation == QUEUE_TAKE || operation == OPERATION_FETCH;
    reply_value(core, request, gives_item ? result : NULL);
    if (operation == OPERATION_PUT || operation == QUEUE_TAKE)
        retry_blocked(object);
}

static void answer_or_park(struct core *core, struct object *object, struct message *request,
                           rchan_status status, const rchan_value *result) {
    const struct custom *custom = object->state;
    union custom_fields fields = {request->raw};
    if (request->code == OPERATION_ISREADY && (!status || status == RCHAN_TIMEOUT)) {
        request->readiness.is_ready = !status;
        reply_value(core, request, NULL);
    } else if (!status) {
        answer_success(core, object, request, result);
    } else if (status != RCHAN_TIMEOUT) {
        owner_fail(core, request, status, *rchan_error() ? "%s" : NULL, rchan_error());
    } else if (custom->closed.status) {
        fail_closed(core, request, custom->closed);
    } else if (fields.has_timed_out || sender_is_gone(core, request)) {
        owner_fail(core, request, RCHAN_TIMEOUT, NULL);
    } else {
        object_park(object, BLOCKED, request);
    }
}

/* A dead process's request and a put on a closed channel are not attempted at all. */
static void run_first(struct core *core, struct object *object) {
    struct custom *custom = object->state;
    struct message *request = custom->runnable;
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_status status = RCHAN_TIMEOUT;
    bool is_closed_to_it = custom->closed.status && request->code == OPERATION_PUT;
    if (!is_closed_to_it && !sender_is_gone(core, request)) {
        owner_send_and_unlock(core);
        status = attempt(custom, request, &result);
        owner_lock();
    }
    ASSERT(custom->runnable == request);
    DL_DELETE(custom->runnable, request);
    answer_or_park(core, object, request, status, result);
}

static void run_task(void *argument) {
    struct object *object = argument;
    struct custom *custom = object->state;
    struct core *core = owner_lock();
    ASSERT(custom->has_task);
    while (custom->runnable)
        run_first(core, object);
    custom->has_task = false;
    rchan_release(object);
    owner_send_and_unlock(core);
}

/* The kind's callbacks, which run under the lock. */

static void ensure_task(struct core *core, struct object *object) {
    struct custom *custom = object->state;
    if (custom->has_task || !custom->runnable)
        return;
    custom->has_task = owner_run_later(run_task, object);
    if (custom->has_task) {
        rchan_retain(object); /* for the task, which cannot release it until it gets the lock */
        return;
    }
    while (custom->runnable) {
        struct message *request = custom->runnable;
        DL_DELETE(custom->runnable, request);
        owner_fail(core, request, RCHAN_LIMIT, "the channel's owner could not start a thread");
    }
}

/* The parked requests get one more attempt. They go behind the runnable ones, because a put that is
 * running now may still make an item for them. */
static void custom_close(struct core *core, struct object *object, rchan_status status,
                         const char *error) {
    struct custom *custom = object->state;
    if (!record_close(&custom->closed, status, error))
        return;
    DL_CONCAT(custom->runnable, object->wait_queues[BLOCKED]);
    object->wait_queues[BLOCKED] = NULL;
    ensure_task(core, object);
}

static void set_timed_out(struct message *request, bool has_timed_out) {
    union custom_fields fields = {request->raw};
    fields.has_timed_out = has_timed_out;
    request->raw = fields.raw;
}

static void custom_operate(struct core *core, struct object *object, struct message *request) {
    struct custom *custom = object->state;
    if (request->code == OPERATION_PUT || can_have_key(request)) {
        set_timed_out(request, false);
        DL_APPEND(custom->runnable, request);
        ensure_task(core, object);
    } else if (request->code == OPERATION_WINDOW) {
        request->put.window = 0; /* so a pipelined put waits, as an ordinary one does */
        reply_value(core, request, NULL);
    } else if (request->code == QUEUE_CLOSE) {
        custom_close(core, object, queue_fields_of(request).close.status, request->text);
        reply_value(core, request, NULL);
    } else if (request->code == QUEUE_IS_CLOSED) {
        request->raw = (union queue_fields){.answer = {custom->closed.status != RCHAN_OK}}.raw;
        reply_value(core, request, NULL);
    } else if (request->code == QUEUE_LENGTH) {
        owner_fail(core, request, RCHAN_UNSUPPORTED,
                   "a %s is a custom channel, which has no length", custom->type->name);
    } else if (request->code == QUEUE_BIND) {
        bindings_add(core, &custom->bindings, object, custom_close, request);
    } else {
        owner_fail(
            core, request, RCHAN_UNSUPPORTED,
            "a %s is a custom channel, which has no leases and no join, and takes no item back",
            custom->type->name);
    }
}

static void custom_cancel(struct object *object, const struct message *cancel) {
    const struct custom *custom = object->state;
    for (struct message *request = custom->runnable; request; request = request->next)
        if (request->from == cancel->from && request->request == cancel->request)
            set_timed_out(request, true);
}

static void custom_before_free(struct core *core, struct object *object) {
    struct custom *custom = object->state;
    bindings_abandon(core, &custom->bindings);
}

static void custom_destroy(void *state) {
    struct custom *custom = state;
    ASSERT(!custom->has_task && !custom->runnable);
    owner_destroy_later(custom->type->destroy, custom->state);
    rchan_release(custom->closed.error);
    free(custom);
}

static const struct object_kind custom_kind = {
    "custom channel", .operate = custom_operate, .cancel = custom_cancel,
    .before_free = custom_before_free, .destroy = custom_destroy};

/* Creating a channel. That is a remote call on its owner, because it runs the user's `create`. */

static rchan_status create(const rchan_value *args, rchan_value **result, void *type) {
    struct custom *custom = calloc(1, sizeof *custom);
    if (!custom)
        return fail_memory();
    custom->type = type;
    rchan_status status = custom->type->create(args, &custom->state);
    function_end_if_forked(status);
    if (status) {
        free(custom);
        return status;
    }
    struct core *core = owner_lock();
    RCHAN_AUTO rchan_channel *channel =
        owner_create(core, RCHAN_KIND_CHANNEL, &custom_kind, custom);
    owner_send_and_unlock(core);
    if (channel)
        return rchan_pack(result, channel);
    custom_destroy(custom);
    return fail_memory();
}

rchan_status rchan_register_channel_type(const rchan_channel_type *type) {
    if (!type || !type->name || !type->create || !type->put || !type->take || !type->fetch)
        return rchan_fail_with(RCHAN_INVALID,
                               "a channel type needs a name, create, put, take and fetch");
    char function[ERROR_CAPACITY];
    snprintf(function, sizeof function, CREATE_FUNCTION_FORMAT, type->name);
    return rchan_register(function, create, (void *)type);
}

rchan_status rchan_custom_channel_new_items(rchan_channel **out, int owner, const char *type,
                                            const rchan_item *items, size_t count) {
    if (!type)
        return fail_null("the type's name");
    char function[ERROR_CAPACITY];
    snprintf(function, sizeof function, CREATE_FUNCTION_FORMAT, type);
    rchan_status status =
        rchan_remotecall_fetch_items(RCHAN_OUT(out), owner, function, items, count);
    if (status == RCHAN_NOT_FOUND && strstr(rchan_error(), function))
        rchan_fail("process %d has no channel type \"%s\"; call rchan_register_channel_type before "
                   "rchan_init",
                   owner, type);
    return status;
}

/* Reading with a key. */

static rchan_status request_with_key(rchan_channel *channel, rchan_item key, struct message request,
                                     int timeout_ms, enum timeout_policy policy,
                                     struct message **reply) {
    RCHAN_AUTO rchan_value *packed = NULL;
    TRY(rchan_pack_items(&packed, &key, 1));
    request.value = packed;
    return channel_request(channel, request, timeout_ms, policy, reply);
}

static rchan_status read_item(int operation, rchan_channel *channel, rchan_item key, int timeout_ms,
                              const rchan_out *outs, size_t count) {
    struct pattern pattern;
    MESSAGE_AUTO struct message *reply = NULL;
    TRY(pattern_of_outs(&pattern, outs, count));
    struct message request = {.code = operation, .text = pattern.letters};
    enum timeout_policy policy = operation == QUEUE_TAKE ? TIMEOUT_BY_OWNER : TIMEOUT_BY_CALLER;
    TRY(request_with_key(channel, key, request, timeout_ms, policy, &reply));
    return rchan_unpack_outs(reply->value, outs, count);
}

rchan_status rchan_take_key_outs(rchan_channel *channel, rchan_item key, int timeout_ms,
                                 const rchan_out *outs, size_t count) {
    return read_item(QUEUE_TAKE, channel, key, timeout_ms, outs, count);
}

rchan_status rchan_fetch_key_outs(rchan_channel *channel, rchan_item key, int timeout_ms,
                                  const rchan_out *outs, size_t count) {
    return read_item(OPERATION_FETCH, channel, key, timeout_ms, outs, count);
}

rchan_status rchan_wait_key_item(rchan_channel *channel, rchan_item key, int timeout_ms) {
    return request_with_key(channel, key, (struct message){.code = OPERATION_WAIT}, timeout_ms,
                            TIMEOUT_BY_CALLER, NULL);
}

rchan_status rchan_isready_key_item(rchan_channel *channel, rchan_item key, bool *out) {
    MESSAGE_AUTO struct message *reply = NULL;
    if (!out)
        return fail_null("out");
    TRY(request_with_key(channel, key, (struct message){.code = OPERATION_ISREADY}, RCHAN_FOREVER,
                         NEVER_WAITS, &reply));
    *out = reply->readiness.is_ready;
    return RCHAN_OK;
}
