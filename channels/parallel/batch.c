#include "channels/parallel/batch.h"

#include "channels/parallel/run_queue.h"
#include "channels/support.h"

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

static rchan_status add_failure(struct batch_run *run, rchan_status status) {
    RCHAN_AUTO rchan_value *error = NULL;
    RCHAN_AUTO rchan_value *failure = NULL;
    TRY(rchan_pack(&error, rchan_error()));
    TRY(rchan_pack(&failure, run->outcomes.length, (int)status));
    TRY(growing_list_append(&run->failures, failure));
    return growing_list_append(&run->outcomes, error);
}

/* Fails only if the outcome cannot be stored. */
static rchan_status run_item(struct batch_run *run, const struct callable *function) {
    rchan_value *result = NULL;
    rchan_status status = list_read(&run->items);
    if (!status)
        status = function_run_found(function, run->items.item, &result);
    status = status ? add_failure(run, status) : growing_list_append(&run->outcomes, result);
    rchan_release(result);
    return status;
}

/* Any item may be a slow one, so the time is checked after each, on the cheaper clock. */
static rchan_status run_items(rchan_value **outcomes, rchan_value **failures, const char *name,
                              const rchan_value *items, bool may_stop) {
    __attribute__((cleanup(batch_run_free))) struct batch_run run = {.items = {items}};
    const struct callable *function = NULL;
    if (rchan_value_kind(items) != RCHAN_KIND_LIST)
        return rchan_fail_with(RCHAN_TYPE, "a batch's items must be a list");
    TRY(function_find(&function, name));
    int64_t stop_ms = clock_coarse_ms() + MAX_BATCH_MS;
    for (size_t count = rchan_value_length(items); run.outcomes.length < count;) {
        TRY(run_item(&run, function));
        if (may_stop && clock_coarse_ms() >= stop_ms)
            break;
    }
    TRY(growing_list_pack(outcomes, &run.outcomes));
    return growing_list_pack(failures, &run.failures);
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
    TRY(rchan_unpack(args, &function, &may_stop, &wants_queue, &items));
    if (wants_queue)
        TRY(run_queue_new(&queue));
    int64_t start = clock_ns();
    TRY(run_items(&outcomes, &failures, function, items, may_stop));
    double seconds = (double)(clock_ns() - start) / 1e9;
    rchan_item parts[] = {RCHAN_ITEM(seconds),
                          queue ? RCHAN_ITEM(queue) : (rchan_item){RCHAN_TAG_NONE},
                          RCHAN_ITEM(failures), RCHAN_ITEM(outcomes)};
    return rchan_pack_items(result, parts, sizeof parts / sizeof *parts);
}

__attribute__((constructor)) static void register_batch_function(void) {
    function_register_wrapper(BATCH_FUNCTION, run_batch);
}
