#include "channels/parallel/batch.h"

#include "channels/parallel/run_queue.h"
#include "channels/support.h"

#include <rchan/process.h>

/* What a batch has done so far. */
struct batch_run {
    struct list_reader items;
    struct growing_list outcomes, failures;
};

static void batch_run_free(struct batch_run *run) {
    rchan_release(run->items.item);
    growing_list_free(&run->outcomes);
    growing_list_free(&run->failures);
}

/* Records this thread's error as the failure of an item. */
static rchan_status add_failure(struct batch_run *run, size_t position, rchan_status status) {
    RCHAN_AUTO rchan_value *value = rchan_error_take_value();
    RCHAN_AUTO rchan_value *failure = NULL;
    if (!value)
        TRY(rchan_pack(&value));
    TRY(rchan_pack(&failure, position, (int)status, rchan_error(), value));
    return growing_list_append(&run->failures, failure);
}

static rchan_status fail_next_item(struct batch_run *run, rchan_status status) {
    RCHAN_AUTO rchan_value *nil = NULL;
    TRY(add_failure(run, run->outcomes.length, status));
    TRY(rchan_pack(&nil));
    return growing_list_append(&run->outcomes, nil);
}

/* Fails only if the outcome cannot be stored. */
static rchan_status run_item(struct batch_run *run, const struct callable *function) {
    rchan_value *result = NULL;
    rchan_status status = list_read(&run->items);
    if (!status)
        status = function_run_found(function, run->items.item, &result);
    status = status ? fail_next_item(run, status) : growing_list_append(&run->outcomes, result);
    rchan_release(result);
    return status;
}

/* Any item may be a slow one, so the time is checked after each, on the cheaper clock. */
static rchan_status run_each(rchan_value **outcomes, struct batch_run *run, const char *name,
                             bool may_stop) {
    const struct callable *function = NULL;
    TRY(function_find(&function, name));
    int64_t stop_ms = clock_coarse_ms() + MAX_BATCH_MS;
    for (size_t count = rchan_value_length(run->items.list); run->outcomes.length < count;) {
        TRY(run_item(run, function));
        if (may_stop && clock_coarse_ms() >= stop_ms)
            break;
    }
    return growing_list_pack(outcomes, &run->outcomes);
}

static rchan_status fail_all_items(rchan_value **outcomes, struct batch_run *run,
                                   rchan_status status) {
    RCHAN_AUTO rchan_value *value = rchan_error_take_value();
    while (run->outcomes.length < rchan_value_length(run->items.list)) {
        rchan_fail_with_value(value, "%s", rchan_error());
        TRY(fail_next_item(run, status));
    }
    return growing_list_pack(outcomes, &run->outcomes);
}

/* Words each failure as that of a function which was called for its item alone. */
static rchan_status read_whole_result(rchan_value **outcomes, struct batch_run *run,
                                      const char *name, const rchan_value *result) {
    RCHAN_AUTO rchan_value *failures = NULL;
    TRY(rchan_unpack(result, &failures, outcomes));
    if (rchan_value_kind(failures) != RCHAN_KIND_LIST || !rchan_value_length(*outcomes))
        return rchan_fail("it needs two lists, and at least one entry in the second");
    for (size_t i = 0; i < rchan_value_length(failures); i++) {
        RCHAN_AUTO const char *message = NULL;
        RCHAN_AUTO rchan_value *value = NULL;
        size_t position = 0;
        TRY(rchan_value_at(failures, i, &position, &message, &value));
        rchan_fail_with_value(value, "%s failed on process %d: %s", name, rchan_myid(), message);
        TRY(add_failure(run, position, RCHAN_FAILED));
    }
    return RCHAN_OK;
}

static rchan_status run_whole(rchan_value **outcomes, struct batch_run *run, const char *name,
                              bool may_stop) {
    RCHAN_AUTO rchan_value *args = NULL;
    RCHAN_AUTO rchan_value *result = NULL;
    const struct callable *function = NULL;
    TRY(function_find(&function, name));
    TRY(rchan_pack(&args, may_stop ? (int)MAX_BATCH_MS : 0, run->items.list));
    rchan_status status = function_run_found(function, args, &result);
    if (status)
        return fail_all_items(outcomes, run, status);
    if (read_whole_result(outcomes, run, name, result))
        return rchan_fail_with(RCHAN_INVALID, "the result of %s is not that of a batch: %s", name,
                               rchan_error());
    return RCHAN_OK;
}

static rchan_status run_batch(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO const char *function = NULL;
    RCHAN_AUTO rchan_value *items = NULL;
    RCHAN_AUTO rchan_value *outcomes = NULL;
    RCHAN_AUTO rchan_value *failures = NULL;
    RCHAN_AUTO rchan_object *queue = NULL;
    bool is_whole = false;
    bool may_stop = false;
    bool wants_queue = false;
    TRY(rchan_unpack(args, &function, &is_whole, &may_stop, &wants_queue, &items));
    if (rchan_value_kind(items) != RCHAN_KIND_LIST)
        return rchan_fail_with(RCHAN_TYPE, "a batch's items must be a list");
    if (wants_queue)
        TRY(run_queue_new(&queue));
    int64_t start = clock_ns();
    __attribute__((cleanup(batch_run_free))) struct batch_run run = {.items = {items}};
    TRY((is_whole ? run_whole : run_each)(&outcomes, &run, function, may_stop));
    TRY(growing_list_pack(&failures, &run.failures));
    double seconds = (double)(clock_ns() - start) / 1e9;
    rchan_item parts[] = {RCHAN_ITEM(seconds),
                          queue ? RCHAN_ITEM(queue) : (rchan_item){RCHAN_TAG_NONE},
                          RCHAN_ITEM(failures), RCHAN_ITEM(outcomes)};
    return rchan_pack_items(result, parts, sizeof parts / sizeof *parts);
}

__attribute__((constructor)) static void register_batch_function(void) {
    function_register_wrapper(BATCH_FUNCTION, run_batch);
}
