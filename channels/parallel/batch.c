#include "channels/parallel/batch.h"

#include "runtime/base/thread.h"
#include "runtime/calls/callee.h"
#include "runtime/values/row.h"

/* A batch that has met slow items gives the rest back, for idle workers to share. */
static const int PATIENCE_MS = (int)(4 * BATCH_SECONDS * 1000);

static rchan_status run_item(rchan_value **outcome, const char *function, const rchan_value *items,
                             size_t index) {
    RCHAN_AUTO rchan_value *item = NULL;
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_status status = rchan_value_at(items, index, &item);
    if (status || (status = function_run(function, item, &result)))
        return rchan_pack(outcome, (int)status, rchan_error());
    return rchan_pack(outcome, (int)RCHAN_OK, result);
}

static rchan_status run_batch(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO const char *function = NULL;
    RCHAN_AUTO rchan_value *items = NULL;
    RCHAN_AUTO struct row *outcomes = NULL;
    RCHAN_AUTO rchan_value *list = NULL;
    bool may_stop = false;
    rchan_status status = rchan_unpack(args, &function, &items, &may_stop);
    if (status || (status = row_new(&outcomes, rchan_value_length(items))))
        return status;
    int64_t start = deadline_after(0);
    int64_t deadline = deadline_after(may_stop ? PATIENCE_MS : RCHAN_FOREVER);
    for (size_t i = 0; !status && i < outcomes->count && (!i || deadline_remaining_ms(deadline));
         i++)
        status = run_item(&outcomes->at[i], function, items, i);
    if (status || (status = list_builder_finish(&list, outcomes)))
        return status;
    return rchan_pack(result, (double)(deadline_after(0) - start) / 1e9, list);
}

__attribute__((constructor)) static void register_batch(void) {
    function_register_wrapper(BATCH_FUNCTION, run_batch);
}
