/* The worker's side of a call through a pool, and then the public calls. pool.h tells the life of
 * such a call. Nothing here holds the core's lock, except to create a pool. */
#include "channels/parallel/pool.h"

#include "abi/sized.h"
#include "channels/support.h"

#include <rchan/channel.h>
#include <rchan/object.h>
#include <rchan/process.h>

/* The form in which a call of POOL_FUNCTION carries the pool's state. */
enum state_form { NO_STATE, STATE_VALUE, STATE_OBJECT };

/* The worker's side. */

/* What a state object holds. */
struct pool_state {
    const rchan_value *value;
    void *cache;
};

static _Thread_local struct pool_state *current_state;

const rchan_value *rchan_pool_state(void) { return current_state ? current_state->value : NULL; }

void **rchan_pool_cache(void) { return current_state ? &current_state->cache : NULL; }

static void release_state(void *argument) {
    struct pool_state *state = argument;
    rchan_release(state->cache);
    rchan_release(state->value);
    free(state);
}

static const rchan_object_type state_object_type = {"pool state", NULL, release_state};

/* Sets current_state from what a call has brought. If that is the state itself, this stores it in a
 * new state object, and packs that in *new_object. */
static rchan_status enter_state(rchan_value **new_object, enum state_form form,
                                const rchan_value *state) {
    RCHAN_AUTO rchan_object *object = NULL;
    if (form == NO_STATE)
        return RCHAN_OK;
    if (form == STATE_OBJECT) {
        TRY(rchan_unpack(state, &object));
        return rchan_object_state(object, &state_object_type, (void **)&current_state);
    }
    struct pool_state *stored = calloc(1, sizeof *stored);
    rchan_status status =
        stored ? rchan_object_new(&object, &state_object_type, stored) : fail_memory();
    if (status) {
        free(stored);
        return status;
    }
    stored->value = retained(state);
    current_state = stored;
    return rchan_pack(new_object, object);
}

static rchan_status run_assigned(const rchan_value *packed, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_pool *pool = NULL;
    RCHAN_AUTO rchan_value *state = NULL;
    RCHAN_AUTO rchan_value *new_object = NULL;
    RCHAN_AUTO const char *function = NULL;
    RCHAN_AUTO rchan_value *args = NULL;
    int64_t serial = 0;
    int form = NO_STATE;
    TRY(rchan_unpack(packed, &pool, &serial, &form, &state, &function, &args));
    /* A call that is refused for lack of a thread runs this on the thread of a blocked call, whose
     * own state must survive. */
    struct pool_state *outer_state = current_state;
    rchan_status status = enter_state(&new_object, form, state);
    if (!status)
        status = function_run(function, args, result);
    current_state = outer_state;
    proxy_notify(pool, (struct message){.code = POOL_RETURN,
                                        .value = new_object,
                                        POOL_FIELDS(.assignment = {rchan_myid(), serial})});
    return status;
}

__attribute__((constructor)) static void register_pool_function(void) {
    function_register_wrapper(POOL_FUNCTION, run_assigned);
}

/* Making a call. */

rchan_status assignment_pack_call(rchan_value **out, const rchan_pool *pool,
                                  const struct message *assignment, const char *function,
                                  const rchan_value *args) {
    union pool_fields fields = pool_fields_of(assignment);
    int form = NO_STATE;
    rchan_item state = {RCHAN_TAG_NONE};
    if (assignment->value) {
        form = fields.assignment.has_state_object ? STATE_OBJECT : STATE_VALUE;
        state = RCHAN_ITEM(assignment->value);
    }
    rchan_item items[] = {RCHAN_ITEM(pool),     RCHAN_ITEM(fields.assignment.serial),
                          RCHAN_ITEM(form),     state,
                          RCHAN_ITEM(function), RCHAN_ITEM(args)};
    return rchan_pack_items(out, items, sizeof items / sizeof *items);
}

static rchan_status take_worker(struct message **assignment, const rchan_pool *pool,
                                bool is_reservation, int timeout_ms) {
    TRY(pool_check(pool));
    struct message take = {
        .code = POOL_TAKE, .undo = POOL_RETURN, POOL_FIELDS(.take = {is_reservation})};
    return proxy_request(pool, take, timeout_ms, TIMEOUT_BY_OWNER, assignment);
}

/* Succeeds, but leaves *was_sent false, if the worker has died since it was assigned. */
static rchan_status try_call(bool *was_sent, rchan_future **future, const rchan_pool *pool,
                             const char *function, const rchan_value *args) {
    MESSAGE_AUTO struct message *assignment = NULL;
    RCHAN_AUTO rchan_value *packed = NULL;
    TRY(take_worker(&assignment, pool, false, RCHAN_FOREVER));
    int worker = (int)pool_fields_of(assignment).assignment.worker;
    rchan_status status = assignment_pack_call(&packed, pool, assignment, function, args);
    if (!status)
        status = call_send(was_sent, future, worker, POOL_FUNCTION, packed);
    if (status)
        proxy_notify(pool, assignment_return(pool_fields_of(assignment)));
    return status;
}

/* If `future` is NULL the call is detached. */
static rchan_status start_call(rchan_future **future, const rchan_pool *pool, const char *function,
                               const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_value *args = NULL;
    if (!function)
        return fail_null("the function's name");
    TRY(rchan_pack_items(&args, items, count));
    for (bool was_sent = false; !was_sent;)
        TRY(try_call(&was_sent, future, pool, function, args));
    return RCHAN_OK;
}

rchan_status rchan_pool_remotecall_items(rchan_future **out, rchan_pool *pool, const char *function,
                                         const rchan_item *items, size_t count) {
    return out ? start_call(out, pool, function, items, count) : fail_null("out");
}

rchan_status rchan_pool_remotecall_wait_items(rchan_future **out, rchan_pool *pool,
                                              const char *function, const rchan_item *items,
                                              size_t count) {
    RCHAN_AUTO rchan_future *call = NULL;
    TRY(start_call(&call, pool, function, items, count));
    TRY(rchan_wait(call, RCHAN_FOREVER));
    if (out)
        *out = retained(call);
    return RCHAN_OK;
}

rchan_status rchan_pool_remote_do_items(rchan_pool *pool, const char *function,
                                        const rchan_item *items, size_t count) {
    return start_call(NULL, pool, function, items, count);
}

rchan_status rchan_pool_remotecall_fetch_items(rchan_out out, rchan_pool *pool,
                                               const char *function, const rchan_item *items,
                                               size_t count) {
    RCHAN_AUTO rchan_future *call = NULL;
    RCHAN_AUTO rchan_value *result = NULL;
    TRY(pattern_of_outs(&(struct pattern){0}, &out, 1)); /* only to check the out */
    TRY(start_call(&call, pool, function, items, count));
    TRY(rchan_fetch(call, &result));
    return call_unpack(out, function, result);
}

/* Creating and changing a pool. */

/* Fails if there has never been such a process. One that has died is not an error, because it could
 * as well have died a moment later. The pool just leaves it out. */
static rchan_status check_known(int id) {
    struct saved_error saved;
    error_save(&saved);
    rchan_status status = process_check(id);
    return error_restore(&saved, status == RCHAN_DIED ? RCHAN_OK : status);
}

rchan_status rchan_pool_new_sized(rchan_pool **out, const rchan_pool_options *options,
                                  size_t options_size) {
    rchan_pool_options known;
    TRY(sized_read(&known, sizeof known, options, options_size));
    if (!out || (known.count && !known.ids))
        return fail_null(out ? "ids" : "out");
    if (known.state && !has_type(known.state, HANDLE_VALUE))
        return rchan_fail_with(RCHAN_INVALID,
                               "a pool's state must be a value; make one with rchan_pack");
    for (size_t i = 0; i < known.count; i++)
        TRY(check_known(known.ids[i]));
    TRY(process_check(rchan_myid())); /* fails unless rchan is running */
    struct core *core = owner_lock();
    rchan_pool *pool = pool_create(core, known.ids, known.count, known.state);
    owner_send_and_unlock(core);
    if (!pool)
        return fail_memory();
    *out = pool;
    return RCHAN_OK;
}

/* Sends a request that the owner answers at once, and waits for that answer. */
static rchan_status pool_command(const rchan_pool *pool, struct message request,
                                 struct message **reply) {
    TRY(pool_check(pool));
    return proxy_request(pool, request, RCHAN_FOREVER, NEVER_WAITS, reply);
}

rchan_status rchan_pool_add(rchan_pool *pool, int id) {
    TRY(check_known(id));
    return pool_command(pool, (struct message){.code = POOL_ADD, POOL_FIELDS(.add = {id})}, NULL);
}

rchan_status rchan_pool_workers(rchan_pool *pool, int *ids, size_t capacity, size_t *count) {
    MESSAGE_AUTO struct message *reply = NULL;
    if (!count || (capacity && !ids))
        return fail_null(count ? "ids" : "count");
    TRY(pool_command(pool, (struct message){.code = POOL_LIST}, &reply));
    size_t length = rchan_value_length(reply->value);
    for (size_t i = 0; i < length && i < capacity; i++)
        TRY(rchan_value_at(reply->value, i, &ids[i]));
    *count = length;
    return RCHAN_OK;
}

rchan_status rchan_pool_take(rchan_pool *pool, int timeout_ms, int *id) {
    MESSAGE_AUTO struct message *assignment = NULL;
    if (!id)
        return fail_null("id");
    TRY(take_worker(&assignment, pool, true, timeout_ms));
    *id = (int)pool_fields_of(assignment).assignment.worker;
    return RCHAN_OK;
}

rchan_status rchan_pool_put(rchan_pool *pool, int id) {
    struct message give_back = {.code = POOL_RETURN, POOL_FIELDS(.assignment = {id})};
    return pool_command(pool, give_back, NULL);
}
