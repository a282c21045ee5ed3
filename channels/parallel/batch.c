#include "channels/parallel/batch.h"

#include "channels/parallel/run_queue.h"
#include "channels/support.h"

/* Fails only if the outcome cannot be stored. */
static rchan_status run_item(struct growing_list *outcomes, struct growing_list *failures,
                             const struct callable *function, const rchan_value *items) {
    RCHAN_AUTO rchan_value *item = NULL;
    RCHAN_AUTO rchan_value *outcome = NULL;
    size_t position = outcomes->length;
    rchan_status status = rchan_value_at(items, position, &item);
    if (!status)
        status = function_run_found(function, item, &outcome);
    if (status) {
        RCHAN_AUTO rchan_value *failure = NULL;
        TRY(rchan_pack(&outcome, rchan_error()));
        TRY(rchan_pack(&failure, position, (int)status));
        TRY(growing_list_append(failures, failure));
    }
    return growing_list_append(outcomes, outcome);
}

/* Any item may be a slow one, so the time is checked after each, on the cheaper clock. */
static rchan_status run_items(rchan_value **outcome_list, rchan_value **failure_list,
                              const char *name, const rchan_value *items, bool may_stop) {
    GROWING_LIST_AUTO struct growing_list outcomes = {0};
    GROWING_LIST_AUTO struct growing_list failures = {0};
    const struct callable *function = NULL;
    TRY(function_find(&function, name));
    int64_t stop_ms = clock_coarse_ms() + MAX_BATCH_MS;
    for (size_t count = rchan_value_length(items); outcomes.length < count;) {
        TRY(run_item(&outcomes, &failures, function, items));
        if (may_stop && clock_coarse_ms() >= stop_ms)
            break;
    }
    TRY(growing_list_pack(outcome_list, &outcomes));
    return growing_list_pack(failure_list, &failures);
}

static rchan_status run_batch(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO const char *function = NULL;
    RCHAN_AUTO rchan_value *items = NULL;
    RCHAN_AUTO rchan_value *outcomes = NULL;
    RCHAN_AUTO rchan_value *failures = NULL;
    RCHAN_AUTO rchan_object *queue = NULL;
    bool may_stop = false;
    bool wants_queue = false;
    TRY(rchan_unpack(args, &function, &items, &may_stop, &wants_queue));
    if (wants_queue)
        TRY(run_queue_new(&queue));
    int64_t start = clock_ns();
    TRY(run_items(&outcomes, &failures, function, items, may_stop));
    double seconds = (double)(clock_ns() - start) / 1e9;
    rchan_item parts[] = {RCHAN_ITEM(seconds), RCHAN_ITEM(outcomes), RCHAN_ITEM(failures),
                          queue ? RCHAN_ITEM(queue) : (rchan_item){RCHAN_TAG_NONE}};
    return rchan_pack_items(result, parts, sizeof parts / sizeof *parts);
}

__attribute__((constructor)) static void register_batch_function(void) {
    function_register_wrapper(BATCH_FUNCTION, run_batch);
}
