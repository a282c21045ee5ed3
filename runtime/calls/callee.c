#include "runtime/calls/callee.h"

#include "runtime/base/error.h"
#include "runtime/core/credit.h"
#include "runtime/core/requests.h"
#include "runtime/driver/cancel.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/trace.h"
#include "runtime/driver/driver.h"
#include "runtime/calls/user_object.h"

struct registration {
    struct table_row row;
    struct callable callable;
    char name[];
};

/* Workers that are removed together fail each other's calls, which is no cause for complaint. */
static _Thread_local bool failed_while_leaving;

/* A wrapper whose call is refused is still run, to do its own duties. */
static _Thread_local bool is_refusing;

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
    registration->callable.name = memcpy(registration->name, name, length + 1);
    if (table_add(&registry, registration, registration->name, length))
        return RCHAN_OK;
    free(registration);
    return fail_memory();
}

static rchan_status lock_and_register(const char *name, struct callable callable) {
    pthread_mutex_lock(&registry_mutex);
    rchan_status status = add_registration(name, callable);
    pthread_mutex_unlock(&registry_mutex);
    return status;
}

rchan_status rchan_register(const char *name, rchan_function *function, void *context) {
    if (!name || !function)
        return fail_null(name ? "the function" : "the function's name");
    return lock_and_register(name, (struct callable){function, context});
}

void function_register_wrapper(const char *name, rchan_function *function) {
    lock_and_register(name, (struct callable){function, .is_wrapper = true});
}

static rchan_status find_function(struct callable *out, const char *name) {
    pthread_mutex_lock(&registry_mutex);
    const struct registration *found = table_find(&registry, name, strlen(name));
    pthread_mutex_unlock(&registry_mutex);
    if (!found)
        return rchan_fail_with(RCHAN_NOT_FOUND,
                               "process %d has no function \"%s\"; register it before rchan_init",
                               rchan_myid(), name);
    *out = found->callable;
    return RCHAN_OK;
}

bool function_is_builtin(const char *name) { return name && !strncmp(name, "rchan.", 6); }

rchan_status functions_check(const char *name) {
    return find_function(&(struct callable){0}, name);
}

static rchan_status run_user_function(struct callable callable, const rchan_value *args,
                              rchan_value **result) {
    const char *name = callable.name;
    error_clear();
    rchan_status status =
        rchan_cancelled() ? RCHAN_CANCELLED : callable.function(args, result, callable.context);
    if (!status && *result && handle_type(*result) != HANDLE_VALUE)
        status = rchan_fail("its result is not an rchan_value; make one with rchan_pack");
    failed_while_leaving = status == RCHAN_DIED && process.leaving;
    if (!status)
        return *result ? RCHAN_OK : rchan_pack(result);
    rchan_release(*result);
    *result = NULL;
    if (rchan_cancelled())
        return rchan_fail_with(RCHAN_CANCELLED, "%s was cancelled on process %d", name,
                               process.core.id);
    return rchan_fail("%s failed on process %d: %s", name, process.core.id,
                      *rchan_error() ? rchan_error() : rchan_status_name(status));
}

static rchan_status run_callable(struct callable callable, const rchan_value *args,
                           rchan_value **result) {
    const char *outer = activity_set_function(callable.name);
    bool is_traced = trace_is_on && !callable.is_wrapper;
    if (is_traced)
        trace_call_start(callable.name);
    rchan_status status = callable.is_wrapper ? callable.function(args, result, NULL)
                                              : run_user_function(callable, args, result);
    if (is_traced)
        trace_call_end(callable.name, status, *result);
    activity_resume(outer);
    return status;
}

static rchan_status fail_no_thread(void) {
    return rchan_fail_with(RCHAN_LIMIT,
                           "process %d has no thread for the call: the system's limit, or that of "
                           "%d blocked calls, is reached; try again when some have ended",
                           process.core.id, MAX_BLOCKED_TASKS);
}

static bool find_wrapper(struct callable *out, const char *name) {
    return function_is_builtin(name) && !find_function(out, name) && out->is_wrapper;
}

rchan_status function_run(const char *name, const rchan_value *args, rchan_value **result) {
    struct callable callable;
    rchan_status status = is_refusing ? fail_no_thread() : find_function(&callable, name);
    return status ? status : run_callable(callable, args, result);
}

/* A wrapper that does not run could keep a pool's worker for ever, which a death does not. */
static rchan_status fail_hollow(const struct message *call) {
    RCHAN_AUTO const char *error = describe_dropped_payload(&process.core, call);
    if (find_wrapper(&(struct callable){0}, call->text)) {
        core_lock(&process.core);
        core_halt(&process.core, RCHAN_NO_MEMORY, error ? error : "out of memory");
        core_unlock(&process.core);
    }
    return process_report(RCHAN_NO_MEMORY, error);
}

static rchan_status invoke(const struct message *call, rchan_value **result) {
    if (process.core.halted || !call->text || !call->value)
        return rchan_fail_with(RCHAN_INVALID, "the call cannot be run");
    if (call->dropped_bytes)
        return fail_hollow(call);
    if (call->code != CALL_METHOD)
        return function_run(call->text, call->value, result);
    struct callable method;
    rchan_status status = user_object_find_method(&method, call->target, call->text);
    return status ? status : run_callable(method, call->value, result);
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

static void give_credit(const struct message *call) {
    if (!call->numbers[0])
        return;
    core_lock(&process.core);
    credit_earn(&process.core, call);
    core_unlock(&process.core);
}

static void run(void *argument) {
    rchan_value *result = NULL;
    struct message *call = argument;
    give_credit(call);
    activity_begin_call(call->from);
    cancel_follow(call_cancellation(call));
    rchan_status status = invoke(call, &result);
    cancel_follow(NULL);
    finish(call, call->code == CALL_DETACHED && failed_while_leaving ? RCHAN_OK : status, result);
}

static void refuse(void *argument) {
    struct message *call = argument;
    struct saved_error bystander;
    struct callable wrapper;
    RCHAN_AUTO rchan_value *unused = NULL;
    error_save(&bystander);
    give_credit(call);
    is_refusing = true;
    if (call->dropped_bytes)
        fail_hollow(call);
    else if (find_wrapper(&wrapper, call->text))
        wrapper.function(call->value, &unused, NULL);
    is_refusing = false;
    finish(call, fail_no_thread(), NULL);
    error_restore(&bystander, RCHAN_OK);
}

/* With no thread to be had, a call that nobody waits for stays queued, and so slows its caller. */
void functions_start_call(struct message *call) {
    bool is_errand = call->text && !strncmp(call->text, SYSTEM_FUNCTION_PREFIX, strlen(SYSTEM_FUNCTION_PREFIX));
    if (!pool_submit_or_refuse(is_errand ? &process.errands : &process.calls, run,
                               call->code == CALL_DETACHED ? NULL : refuse, call))
        refuse(call);
}
