#include "runtime/process/functions.h"

#include "runtime/base/error.h"
#include "runtime/core/future.h"
#include "runtime/process/process.h"
#include "runtime/process/user_object.h"

struct registration {
    struct table_row row;
    struct callable callable;
    char name[];
};

static struct table registry;
static pthread_mutex_t registry_mutex = PTHREAD_MUTEX_INITIALIZER;

static rchan_status add_registration(const char *name, struct callable callable) {
    size_t length = strlen(name);
    if (table_find(&registry, name, length))
        return rchan_fail_with(RCHAN_INVALID, "a function named \"%s\" is registered already",
                               name);
    struct registration *registration = malloc(sizeof *registration + length + 1);
    if (!registration)
        return fail_memory();
    registration->callable = callable;
    memcpy(registration->name, name, length + 1);
    if (table_add(&registry, registration, registration->name, length))
        return RCHAN_OK;
    free(registration);
    return fail_memory();
}

rchan_status rchan_register(const char *name, rchan_function *function, void *context) {
    if (!name || !function)
        return fail_null(name ? "the function" : "the function's name");
    pthread_mutex_lock(&registry_mutex);
    rchan_status status = add_registration(name, (struct callable){function, context});
    pthread_mutex_unlock(&registry_mutex);
    return status;
}

static rchan_status find_function(struct callable *out, const char *name) {
    pthread_mutex_lock(&registry_mutex);
    const struct registration *found = table_find(&registry, name, strlen(name));
    pthread_mutex_unlock(&registry_mutex);
    if (!found)
        return rchan_fail_with(RCHAN_NOT_FOUND,
                               "process %d has no function \"%s\"; register it before rchan_init",
                               process.core.id, name);
    *out = found->callable;
    return RCHAN_OK;
}

static rchan_status invoke(const struct message *call, rchan_value **result) {
    if (process.core.halted || !call->text || !call->value)
        return rchan_fail_with(RCHAN_INVALID, "the call cannot be run");
    struct callable callable;
    rchan_status status = call->code == CALL_METHOD
                              ? user_object_find_method(&callable, call->target, call->text)
                              : find_function(&callable, call->text);
    if (status)
        return status;
    error_clear();
    status = callable.function(call->value, result, callable.context);
    if (!status && *result && handle_type(*result) != HANDLE_VALUE)
        status = rchan_fail("its result is not an rchan_value; make one with rchan_pack");
    if (status == RCHAN_DIED && process.leaving && call->code == CALL_DETACHED)
        return RCHAN_OK; /* others are leaving too, which is no cause for complaint */
    if (status)
        return rchan_fail("%s failed on process %d: %s", call->text, process.core.id,
                          *rchan_error() ? rchan_error() : rchan_status_name(status));
    return *result ? RCHAN_OK : rchan_pack(result);
}

/* The arguments are released first, so that whoever sees the call end sees them released. */
static void finish(struct message *call, rchan_status status, rchan_value *result) {
    message_reset(call, 0);
    if (status) {
        rchan_release(result);
        result = NULL;
    }
    const char *error = status ? text_copy(rchan_error()) : NULL;
    core_lock(&process.core);
    call_finish(&process.core, call, status, result, error);
    core_unlock(&process.core);
}

static void run(void *argument) {
    rchan_value *result = NULL;
    rchan_status status = invoke(argument, &result);
    finish(argument, status, result);
}

void functions_start_call(struct message *call) {
    if (pool_submit(&process.calls, run, call))
        return;
    struct saved_error bystander;
    error_save(&bystander);
    finish(call,
           rchan_fail_with(RCHAN_LIMIT, "process %d could not start a thread for the call",
                           process.core.id),
           NULL);
    error_restore(&bystander, RCHAN_OK);
}
