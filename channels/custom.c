/* The owner's side of a custom channel.
 *
 * A user's operation cannot run under the core's lock, so requests queue in `untried`, and one
 * errand at a time takes them out and tries them. One that cannot go on is parked, where a timeout
 * finds it. A timeout that comes before its request has had its try waits for the outcome of that
 * try. */
#include "channels/binding.h"
#include "channels/queue.h"
#include "runtime/base/error.h"
#include "runtime/core/members.h"
#include "runtime/core/references.h"
#include "runtime/driver/driver.h"
#include "runtime/values/pattern.h"

#include <rchan/custom_channel.h>

#include <utlist.h>

#define TYPE_PREFIX "rchan.channel."

enum { LINE_WAITING };

/* In a request's numbers, which its reply does not need. */
enum { TIMED_OUT = MESSAGE_NUMBERS - 1 };

struct custom {
    const rchan_channel_type *type;
    void *state;
    struct message *runnable; /* its first may be having its try */
    bool is_served;          /* by an errand, which holds the object */
    rchan_status closed;
    const char *close_error;
    struct binding *bindings;
};

/* Without the lock. */

static rchan_status run(rchan_function *operation, const struct custom *custom,
                        const rchan_value *args, rchan_value **result) {
    error_clear();
    rchan_status status = operation(args, result, custom->state);
    if (!status && *result && handle_type(*result) != HANDLE_VALUE)
        return rchan_fail("an operation of %s gave a result that is not an rchan_value",
                          custom->type->name);
    return status || *result ? status : rchan_pack(result);
}

static rchan_status check_fit(const struct custom *custom, const rchan_value *key,
                              const char *pattern) {
    RCHAN_AUTO rchan_value *item = NULL;
    struct mismatch mismatch;
    rchan_status status = pattern ? run(custom->type->fetch, custom, key, &item) : RCHAN_OK;
    if (!status && !pattern_fits(pattern, item, &mismatch))
        return rchan_fail_with(RCHAN_TYPE, "%s; the item stays in the channel", mismatch.reason);
    return status;
}

static rchan_status attempt(const struct custom *custom, const struct message *request,
                            rchan_value **result) {
    const rchan_channel_type *type = custom->type;
    RCHAN_AUTO rchan_value *nil = NULL;
    rchan_status status = request->value_count ? RCHAN_OK : rchan_pack(&nil);
    const rchan_value *args = request->value_count ? request->values[0] : nil;
    if (status)
        return status;
    if (request->code == OPERATION_PUT)
        return run(type->put, custom, args, result);
    if (request->code == QUEUE_TAKE)
        return (status = check_fit(custom, args, request->text))
                   ? status
                   : run(type->take, custom, args, result);
    if (request->code == OPERATION_ISREADY && type->isready)
        return run(type->isready, custom, args, result);
    return run(request->code != OPERATION_FETCH && type->wait ? type->wait : type->fetch, custom,
               args, result);
}

/* Under the lock. */

/* Those that have waited longest go first. */
static void retry_waiting(struct object *object) {
    struct custom *custom = object->state;
    DL_CONCAT(object->lines[LINE_WAITING], custom->runnable);
    custom->runnable = object->lines[LINE_WAITING];
    object->lines[LINE_WAITING] = NULL;
}

static void conclude(struct core *core, struct object *object, struct message *request,
                     rchan_status status, const rchan_value *result) {
    struct custom *custom = object->state;
    int operation = request->code;
    if (operation == OPERATION_ISREADY && (!status || status == RCHAN_TIMEOUT)) {
        request->numbers[0] = !status;
        reply_value(core, request, NULL);
    } else if (!status) {
        request->numbers[0] = operation == OPERATION_PUT;
        reply_value(core, request,
                    operation == QUEUE_TAKE || operation == OPERATION_FETCH ? result : NULL);
        if (operation == OPERATION_PUT || operation == QUEUE_TAKE)
            retry_waiting(object);
    } else if (status != RCHAN_TIMEOUT) {
        reply_failure(core, request, status, *rchan_error() ? text_copy(rchan_error()) : NULL);
    } else if (custom->closed) {
        reply_ended(core, request, custom->closed, custom->close_error);
    } else if (request->numbers[TIMED_OUT] || peer_is_gone(core, request->from) || core->halted) {
        reply_failure(core, request, RCHAN_TIMEOUT, NULL);
    } else {
        object_park(object, LINE_WAITING, request);
    }
}

static void try_first(struct core *core, struct object *object, struct custom *custom) {
    struct message *request = custom->runnable;
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_status status = RCHAN_TIMEOUT;
    if (!peer_is_gone(core, request->from) && !(custom->closed && request->code == OPERATION_PUT)) {
        core_unlock(core);
        status = attempt(custom, request, &result);
        core_lock(core);
    }
    DL_DELETE(custom->runnable, request);
    conclude(core, object, request, status, result);
}

static void serve(void *argument) {
    struct object *object = argument;
    struct custom *custom = object->state;
    core_lock(&process.core);
    while (custom->runnable)
        try_first(&process.core, object, custom);
    custom->is_served = false;
    rchan_release(object);
    core_unlock(&process.core);
}

static void ensure_served(struct core *core, struct object *object) {
    struct custom *custom = object->state;
    if (custom->is_served || !custom->runnable)
        return;
    if ((custom->is_served = pool_submit(&process.errands, serve, object))) {
        rchan_retain(object); /* the errand needs the lock first */
        return;
    }
    while (custom->runnable) {
        struct message *request = custom->runnable;
        DL_DELETE(custom->runnable, request);
        reply_failure(core, request, RCHAN_LIMIT,
                      text_copy("the channel's owner could not start a thread"));
    }
}

/* What is untried or having its try is ended by `conclude`, and may yet make an item for these. */
static void custom_close(struct core *core, struct object *object, rchan_status status,
                         const char *error) {
    struct custom *custom = object->state;
    if (custom->closed)
        return;
    custom->closed = status;
    custom->close_error = handle_share(error);
    DL_CONCAT(custom->runnable, object->lines[LINE_WAITING]);
    object->lines[LINE_WAITING] = NULL;
    ensure_served(core, object);
}

static void custom_operate(struct core *core, struct object *object, struct message *message) {
    struct custom *custom = object->state;
    if (message->code == OPERATION_PUT || is_reading(message)) {
        DL_APPEND(custom->runnable, message);
        ensure_served(core, object);
    } else if (message->code == QUEUE_CLOSE) {
        custom_close(core, object, message->numbers[0], message->text);
        reply_value(core, message, NULL);
    } else if (message->code == QUEUE_BIND) {
        bindings_add(core, &custom->bindings, object, custom_close, message);
    } else {
        reply_failure(core, message, RCHAN_UNSUPPORTED,
                      text_format("a %s is a custom channel, which has no leases and no join",
                                  custom->type->name));
    }
}

static void custom_cancel(struct object *object, const struct message *cancel) {
    const struct custom *custom = object->state;
    for (struct message *request = custom->runnable; request; request = request->next)
        if (request->from == cancel->from && request->request == cancel->request)
            request->numbers[TIMED_OUT] = true;
}

static void custom_before_free(struct core *core, struct object *object) {
    bindings_abandon(core, &((struct custom *)object->state)->bindings);
}

static void custom_destroy(void *state) {
    struct custom *custom = state;
    process_destroy_later(custom->type->destroy, custom->state);
    rchan_release(custom->close_error);
    free(custom);
}

static const struct object_kind custom_kind = {"custom channel", .operate = custom_operate,
                                               .cancel = custom_cancel, .forget = custom_before_free,
                                               .destroy = custom_destroy};

/* A type is registered as the function that creates its channels. */
static rchan_status create(const rchan_value *args, rchan_value **result, void *type) {
    struct custom *custom = calloc(1, sizeof *custom);
    if (!custom)
        return fail_memory();
    custom->type = type;
    rchan_status status = custom->type->create(args, &custom->state);
    if (status) {
        free(custom);
        return status;
    }
    core_lock(&process.core);
    RCHAN_AUTO struct reference *channel =
        reference_to_new(&process.core, RCHAN_KIND_CHANNEL, &custom_kind, custom);
    core_unlock(&process.core);
    if (channel)
        return rchan_pack(result, (rchan_channel *)channel);
    custom_destroy(custom);
    return fail_memory();
}

rchan_status rchan_register_channel_type(const rchan_channel_type *type) {
    if (!type || !type->name || !type->create || !type->put || !type->take || !type->fetch)
        return rchan_fail_with(RCHAN_INVALID,
                               "a channel type needs a name, create, put, take and fetch");
    RCHAN_AUTO const char *name = text_format(TYPE_PREFIX "%s", type->name);
    return name ? rchan_register(name, create, (void *)type) : fail_memory();
}

rchan_status rchan_custom_channel_new_items(rchan_channel **out, int owner, const char *type,
                                            const rchan_item *items, size_t count) {
    if (!type)
        return fail_null("the type's name");
    RCHAN_AUTO const char *name = text_format(TYPE_PREFIX "%s", type);
    rchan_status status =
        name ? rchan_remotecall_fetch_items(RCHAN_OUT(out), owner, name, items, count)
             : fail_memory();
    if (status == RCHAN_NOT_FOUND && strstr(rchan_error(), name))
        rchan_fail("process %d has no channel type \"%s\"; call rchan_register_channel_type before "
                   "rchan_init",
                   owner, type);
    return status;
}
