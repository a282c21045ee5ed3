/* The callee's side of a remote call: the registry of functions, and running a call.
 *
 * 1. The core passes an arriving MESSAGE_CALL to the driver, whose callback ends in call_start.
 * 2. A thread from a thread pool returns the call's credit, finds the function and runs it, with no
 *    lock held.
 * 3. The same thread gives the outcome to the core, which replies or writes the call's future.
 *
 * If no thread can be had for a call that its caller may be waiting for, the call is refused with
 * RCHAN_LIMIT. The registry has a mutex of its own, and its entries are never removed. */
#include "runtime/calls/calls.h"

#include "runtime/core/credit.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/fork.h"
#include "runtime/driver/trace.h"

#include <unistd.h>

struct registration {
    struct table_row row;
    struct callable callable;
    char name[];
};

/* Is set if this thread's call failed because a process died while this one was leaving. Workers
 * that are removed together make each other's calls fail, which is not worth printing. */
static _Thread_local bool failed_while_leaving;

/* Is set while a wrapper runs for a refused call. function_run then fails and runs nothing. */
static _Thread_local bool is_refusing;

/* A thread usually runs the same function again. */
static _Thread_local const struct registration *last_found;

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

/* With the registry's mutex held. A name such as "resize(script)" gets an entry of its own at its
 * first call, because a callable's name must never be freed. */
static const struct registration *find_registration(const char *name) {
    const struct registration *found = table_find(&registry, name, strlen(name));
    const char *suffix = found ? NULL : strrchr(name, '(');
    if (!suffix)
        return found;
    found = table_find(&registry, suffix, strlen(suffix));
    if (found && !add_registration(name, found->callable))
        return table_find(&registry, name, strlen(name));
    return found;
}

rchan_status function_find(const struct callable **out, const char *name) {
    const struct registration *found = last_found;
    if (!found || strcmp(found->name, name) != 0) {
        pthread_mutex_lock(&registry_mutex);
        last_found = found = find_registration(name);
        pthread_mutex_unlock(&registry_mutex);
    }
    if (!found)
        return rchan_fail_with(RCHAN_NOT_FOUND,
                               "process %d has no function \"%s\"; register it before rchan_init",
                               rchan_myid(), name);
    *out = &found->callable;
    return RCHAN_OK;
}

bool function_is_builtin(const char *name) { return name && !strncmp(name, "rchan.", 6); }

rchan_status function_check(const char *name) {
    return function_find(&(const struct callable *){0}, name);
}

/* Exit handlers and the other streams are the parent's, so the child leaves them alone. After
 * _Fork, stdout may be locked by a thread that the child does not have. */
void function_end_if_forked(rchan_status status) {
    if (!fork_is_child())
        return;
    if (!ftrylockfile(stdout))
        fflush(stdout);
    _exit(status ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Flushes what a function has pipelined. The function's own failure comes before the flush's. */
static rchan_status flush_after(rchan_status status) {
    if (!status)
        return flush_and_finish();
    PRESERVE_ERROR();
    flush_and_finish();
    return status;
}

/* Runs a user's function, and puts its name and this process into any error. */
static rchan_status run_user_function(struct callable callable, const rchan_value *args,
                                      rchan_value **result) {
    const char *name = callable.name;
    error_clear();
    rchan_status status =
        rchan_cancelled() ? RCHAN_CANCELLED : callable.function(args, result, callable.context);
    function_end_if_forked(status);
    RCHAN_AUTO rchan_value *error_value = status ? rchan_error_take_value() : NULL;
    if (has_pipelined_puts() && !threadpool_is_own(NULL))
        status = flush_after(status);
    if (!status && *result && handle_type(*result) != HANDLE_VALUE)
        status = rchan_fail("its result is not an rchan_value; make one with rchan_pack");
    if (!status)
        return *result ? RCHAN_OK : rchan_pack(result);
    failed_while_leaving = status == RCHAN_DIED && driver_is_leaving();
    rchan_release(*result);
    *result = NULL;
    if (rchan_cancelled())
        return rchan_fail_with(RCHAN_CANCELLED, "%s was cancelled on process %d", name,
                               rchan_myid());
    return rchan_fail_with_value(error_value, "%s failed on process %d: %s", name, rchan_myid(),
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
    activity_set_function(outer);
    return status;
}

static rchan_status fail_no_thread(void) {
    return rchan_fail_with(RCHAN_LIMIT,
                           "process %d has no thread for the call: the system's limit, or that of "
                           "%d blocked calls, is reached; try again when some have ended",
                           rchan_myid(), MAX_BLOCKED_TASKS);
}

/* Returns NULL unless the name is a wrapper's. */
static const struct callable *find_wrapper(const char *name) {
    const struct callable *found = NULL;
    if (function_is_builtin(name))
        function_find(&found, name);
    return found && found->is_wrapper ? found : NULL;
}

rchan_status function_run(const char *name, const rchan_value *args, rchan_value **result) {
    const struct callable *function = NULL;
    TRY(is_refusing ? fail_no_thread() : function_find(&function, name));
    return run_callable(*function, args, result);
}

rchan_status function_run_found(const struct callable *function, const rchan_value *args,
                                rchan_value **result) {
    return run_callable(*function, args, result);
}

/* Fails a call whose arguments were dropped for lack of memory. A wrapper cannot clean up without
 * its arguments, and a pool would then count this worker as busy for ever. So in that case the
 * process halts, and the pool hears of a death. */
static rchan_status fail_dropped_arguments(const struct message *call) {
    bool is_wrapper = find_wrapper(call->text);
    RCHAN_AUTO const char *error = describe_dropped_payload(call);
    error_set(RCHAN_NO_MEMORY, error);
    if (is_wrapper)
        driver_halt(RCHAN_NO_MEMORY);
    return RCHAN_NO_MEMORY;
}

static rchan_status invoke(const struct message *call, rchan_value **result) {
    if (driver_has_halted() || !call->text || !call->value)
        return rchan_fail_with(RCHAN_INVALID, "the call cannot be run");
    if (call->dropped_bytes)
        return fail_dropped_arguments(call);
    if (call->code != CALL_METHOD)
        return function_run(call->text, call->value, result);
    struct callable method;
    TRY(user_object_find_method(&method, call->target, call->text));
    return run_callable(method, call->value, result);
}

/* Takes ownership of `result`, which after a failure is the failure's value. The arguments are
 * released first, so that whoever sees the call end knows that they have been. */
static void finish(struct message *call, rchan_status status, rchan_value *result) {
    message_reset(call, 0);
    const char *error = status ? text_copy(rchan_error()) : NULL;
    struct core *core = driver_lock();
    call_finish(core, call, status, result, error);
    core_send_and_unlock(core);
}

static void return_credit(const struct message *call) {
    if (!call->call.credit_bytes)
        return;
    struct core *core = driver_lock();
    credit_earn(core, call);
    core_send_and_unlock(core);
}

static void run(void *argument) {
    rchan_value *result = NULL;
    struct message *call = argument;
    return_credit(call);
    activity_begin_call(call->from);
    cancel_follow(call_cancellation(call));
    rchan_status status = invoke(call, &result);
    cancel_follow(NULL);
    if (status) {
        rchan_value *error_value = rchan_error_take_value();
        rchan_release(result);
        result = error_value;
    } else {
        error_set_value(NULL);
    }
    bool is_excused = status && call->code == CALL_DETACHED && failed_while_leaving;
    finish(call, is_excused ? RCHAN_OK : status, result);
}

/* This runs on a thread that is busy with something else, so it preserves that thread's error. */
static void refuse(void *argument) {
    struct message *call = argument;
    RCHAN_AUTO rchan_value *unused = NULL;
    PRESERVE_ERROR();
    return_credit(call);
    const struct callable *wrapper = find_wrapper(call->text);
    is_refusing = true;
    if (call->dropped_bytes)
        fail_dropped_arguments(call);
    else if (wrapper)
        wrapper->function(call->value, &unused, NULL);
    is_refusing = false;
    finish(call, fail_no_thread(), NULL);
}

/* A detached call is never refused for lack of a thread. It stays queued, which slows its
 * caller. */
void call_start(struct message *call) {
    bool is_system =
        call->text && !strncmp(call->text, SYSTEM_FUNCTION_PREFIX, strlen(SYSTEM_FUNCTION_PREFIX));
    if (!threadpool_submit(driver_pool(is_system ? SYSTEM_POOL : CALL_POOL), run,
                           call->code == CALL_DETACHED ? NULL : refuse, call))
        refuse(call);
}
