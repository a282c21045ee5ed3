#include "channels/parallel/pool.h"

#include "abi/sized.h"
#include "runtime/base/error.h"
#include "runtime/core/members.h"
#include "runtime/driver/request.h"
#include "runtime/calls/calls.h"
#include "runtime/calls/callee.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/member_list.h"
#include "runtime/values/pattern.h"

#include <rchan/channel.h>
#include <rchan/object.h>

static const struct reference *reference_of(const rchan_pool *pool) {
    return (const struct reference *)pool;
}

static void send_return(const rchan_pool *pool, int64_t worker, int64_t ticket,
                        rchan_value *keeper) {
    struct message draft = addressed(
        (struct message){.code = POOL_RETURN, .numbers = {worker, ticket}, .value = keeper},
        reference_of(pool));
    core_lock(&process.core);
    core_queue_copy(&process.core, draft.to, draft);
    core_unlock(&process.core);
}

/* The worker's side. */

static _Thread_local const rchan_value *current_state;

const rchan_value *rchan_pool_state(void) { return current_state; }

static void release_state(void *state) { rchan_release(state); }

static const rchan_object_type state_object_type = {"pool state", NULL, release_state};

/* `carried` is the state itself the first time, and this then makes a keeper for it. */
static rchan_status find_state(const rchan_value **state, rchan_value **new_object,
                               const rchan_value *carried, bool is_kept) {
    RCHAN_AUTO rchan_object *keeper = NULL;
    rchan_status status = is_kept ? rchan_unpack(carried, &keeper)
                                  : rchan_object_new(&keeper, &state_object_type, (void *)carried);
    if (status || is_kept)
        return status ? status : rchan_object_state(keeper, &state_object_type, (void **)state);
    *state = handle_share(carried);
    return rchan_pack(new_object, keeper);
}

enum carriage { NO_STATE, STATE, KEEPER };

static rchan_status run_assigned(const rchan_value *packed, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_pool *pool = NULL;
    RCHAN_AUTO rchan_value *carried = NULL;
    RCHAN_AUTO rchan_value *new_object = NULL;
    RCHAN_AUTO const char *function = NULL;
    RCHAN_AUTO rchan_value *args = NULL;
    int64_t ticket = 0;
    int carriage = NO_STATE;
    rchan_status status =
        rchan_unpack(packed, &pool, &ticket, &carriage, &carried, &function, &args);
    if (status)
        return status;
    const rchan_value *outer = current_state; /* a refused call borrows the thread of a blocked one */
    if (carriage == NO_STATE ||
        !(status = find_state(&current_state, &new_object, carried, carriage == KEEPER)))
        status = function_run(function, args, result);
    current_state = outer;
    send_return(pool, rchan_myid(), ticket, new_object);
    return status;
}

__attribute__((constructor)) static void register_run(void) {
    function_register_wrapper(POOL_FUNCTION, run_assigned);
}

/* The caller's side. */

rchan_status pool_check(const rchan_pool *pool) {
    if (handle_type(pool) != RCHAN_KIND_POOL)
        return rchan_fail_with(RCHAN_INVALID, "the pool is %s",
                               pool ? "another kind of handle" : "NULL");
    return RCHAN_OK;
}

static rchan_status pool_command(const rchan_pool *pool, struct message draft, int timeout_ms,
                             struct message **reply) {
    rchan_status status = pool_check(pool);
    draft.undo = draft.code == POOL_TAKE ? POOL_RETURN : 0;
    return status ? status
                  : proxy_request(reference_of(pool), draft, timeout_ms,
                              draft.code == POOL_TAKE ? TIMEOUT_BY_OWNER : NEVER_WAITS, reply);
}

rchan_status loan_pack_call(rchan_value **out, const rchan_pool *pool, const struct message *loan,
                            const char *function, const rchan_value *args) {
    int carriage = !loan->value ? NO_STATE : loan->numbers[LOAN_IS_KEPT] ? KEEPER : STATE;
    rchan_item items[] = {
        RCHAN_ITEM(pool),     RCHAN_ITEM(loan->numbers[LOAN_TICKET]),
        RCHAN_ITEM(carriage), loan->value ? RCHAN_ITEM(loan->value) : (rchan_item){RCHAN_TAG_NONE},
        RCHAN_ITEM(function), RCHAN_ITEM(args)};
    return rchan_pack_items(out, items, sizeof items / sizeof *items);
}

void assignment_cancel(const rchan_pool *pool, const struct message *loan) {
    send_return(pool, loan->numbers[LOAN_WORKER], loan->numbers[LOAN_TICKET], NULL);
}

/* *sent stays false if the worker has died since the pool lent it. */
static rchan_status send_on_loan(bool *sent, rchan_future **future, const rchan_pool *pool,
                                 const char *function, const rchan_value *args) {
    MESSAGE_AUTO struct message *loan = NULL;
    RCHAN_AUTO rchan_value *packed = NULL;
    rchan_status status = pool_command(pool, (struct message){.code = POOL_TAKE}, RCHAN_FOREVER, &loan);
    if (status)
        return status;
    int worker = (int)loan->numbers[LOAN_WORKER];
    if (!(status = loan_pack_call(&packed, pool, loan, function, args)) &&
        !(status = process_lock())) {
        if (!peer_is_gone(&process.core, worker))
            *sent = !(status = call_send(future, worker, POOL_FUNCTION, packed));
        core_unlock(&process.core);
    }
    if (status)
        assignment_cancel(pool, loan);
    return status;
}

static rchan_status start_call(rchan_future **future, const rchan_pool *pool, const char *function,
                               const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_value *args = NULL;
    rchan_status status = call_pack(&args, function, items, count);
    for (bool sent = false; !status && !sent;)
        status = send_on_loan(&sent, future, pool, function, args);
    return status;
}

rchan_status rchan_pool_remotecall_items(rchan_future **out, rchan_pool *pool, const char *function,
                                         const rchan_item *items, size_t count) {
    return out ? start_call(out, pool, function, items, count) : fail_null("out");
}

rchan_status rchan_pool_remotecall_wait_items(rchan_future **out, rchan_pool *pool,
                                              const char *function, const rchan_item *items,
                                              size_t count) {
    RCHAN_AUTO rchan_future *call = NULL;
    rchan_status status = start_call(&call, pool, function, items, count);
    return status ? status : call_await(out, call);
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
    rchan_status status = pattern_of_outs(&(struct pattern){0}, &out, 1);
    if (status || (status = start_call(&call, pool, function, items, count)) ||
        (status = rchan_fetch(call, &result)))
        return status;
    return call_unpack(out, function, result);
}

/* One that has died was a worker once, and is passed over as if it had died a moment later. */
static rchan_status check_known(int id) {
    struct saved_error saved;
    error_save(&saved);
    rchan_status status = process_lock_for(id);
    if (!status)
        core_unlock(&process.core);
    return error_restore(&saved, status == RCHAN_DIED ? RCHAN_OK : status);
}

rchan_status rchan_pool_new_sized(rchan_pool **out, const rchan_pool_options *options,
                                  size_t options_size) {
    rchan_pool_options known;
    if (sized_read(&known, sizeof known, options, options_size))
        return RCHAN_UNSUPPORTED;
    options = &known;
    if (!out || (options->count && !options->ids))
        return fail_null(out ? "ids" : "out");
    if (options->state && handle_type(options->state) != HANDLE_VALUE)
        return rchan_fail_with(RCHAN_INVALID,
                               "a pool's state must be a value; make one with rchan_pack");
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < options->count; i++)
        status = check_known(options->ids[i]);
    if (status || (status = process_lock()))
        return status;
    struct reference *pool =
        pool_create(&process.core, options->ids, options->count, options->state);
    core_unlock(&process.core);
    if (!pool)
        return fail_memory();
    *out = (rchan_pool *)pool;
    return RCHAN_OK;
}

rchan_status rchan_pool_add(rchan_pool *pool, int id) {
    rchan_status status = check_known(id);
    return status ? status
                  : pool_command(pool, (struct message){.code = POOL_ADD, .numbers = {id}},
                             RCHAN_FOREVER, NULL);
}

rchan_status rchan_pool_workers(rchan_pool *pool, int *ids, size_t capacity, size_t *count) {
    MESSAGE_AUTO struct message *reply = NULL;
    if (!count || (capacity && !ids))
        return fail_null(count ? "ids" : "count");
    rchan_status status =
        pool_command(pool, (struct message){.code = POOL_LIST}, RCHAN_FOREVER, &reply);
    return status ? status : roster_unpack(reply->value, ids, capacity, count);
}

rchan_status rchan_pool_take(rchan_pool *pool, int timeout_ms, int *id) {
    MESSAGE_AUTO struct message *loan = NULL;
    rchan_status status =
        id ? pool_command(pool, (struct message){.code = POOL_TAKE, .numbers = {true}}, timeout_ms,
                      &loan)
           : fail_null("id");
    if (!status)
        *id = (int)loan->numbers[LOAN_WORKER];
    return status;
}

rchan_status rchan_pool_put(rchan_pool *pool, int id) {
    return pool_command(pool, (struct message){.code = POOL_RETURN, .numbers = {id}}, RCHAN_FOREVER,
                    NULL);
}
