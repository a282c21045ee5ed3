/* Running a tile function on a dataset's tiles, where they live. */
#include "loaders/base/builder.h"
#include "loaders/base/support.h"
#include "loaders/load/dataset.h"
#include "loaders/load/outcome.h"
#include "loaders/load/resident.h"
#include "loaders/load/tile_function.h"

static rchan_status apply_in_array(struct record *results, const rchan_dataset *dataset,
                                   const char *function, const rchan_value *args) {
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < dataset->report.tiles; i++) {
        RCHAN_AUTO rchan_value *result = NULL;
        struct span span = destination_tile(dataset->destination, dataset->job, i);
        if (!(status = tile_function_run(&result, function, args, dataset->job, span, true)))
            BUILDER_ADD(results, NULL, result);
    }
    return status;
}

static rchan_status take_result(struct record *results, rchan_future *call) {
    RCHAN_AUTO rchan_value *outcome = NULL;
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_status status = rchan_fetch(call, &outcome);
    if (!status && !(status = outcome_unpack(&result, outcome)))
        BUILDER_ADD(results, NULL, result);
    return status;
}

static rchan_status apply_to_residents(struct record *results, const rchan_dataset *dataset,
                                       const char *function, const rchan_value *args) {
    size_t count = dataset->report.tiles;
    FREE_AUTO rchan_future **calls = calloc(count + 1, sizeof(rchan_future *));
    if (!calls)
        return fail_allocation();
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = resident_start_function(&calls[i], dataset->tiles[i].resident, function, args);
    for (size_t i = 0; !status && i < count; i++)
        status = take_result(results, calls[i]);
    calls_end(calls, count, status);
    return status == RCHAN_DIED ? prefix_error(status, "tiles are lost, and must be loaded again")
                                : status;
}

rchan_status rchan_dataset_map(rchan_value **out, const rchan_dataset *dataset,
                               const char *function, const rchan_value *args) {
    if (!out || !dataset || !function)
        return rchan_fail_with(RCHAN_INVALID, "the out, the dataset or the tile function is NULL");
    if (dataset->job->into == RCHAN_INTO_NONE)
        return rchan_fail_with(
            RCHAN_INVALID,
            "a load into RCHAN_INTO_NONE keeps no tiles; name the function in its options");
    TRY(dataset_check_one_array(dataset, "a tile function"));
    FREE_AUTO char *error_before = strdup(rchan_error());
    RCHAN_AUTO rchan_value *nil = NULL;
    struct record results = {.is_list = true};
    rchan_status status = rchan_pack(&nil);
    if (!status)
        status = (dataset->destination ? apply_in_array : apply_to_residents)(
            &results, dataset, function, args ? args : nil);
    results.status = status ? status : results.status;
    return restore_error(builder_finish(out, &results), error_before);
}

static rchan_status fold(rchan_value **total, const char *reducer, const rchan_value *results,
                         size_t index) {
    RCHAN_AUTO rchan_value *left = *total;
    RCHAN_AUTO rchan_value *right = NULL;
    *total = NULL;
    rchan_status status = rchan_value_at(results, index, &right);
    return status ? status : rchan_remotecall_fetch(total, rchan_myid(), reducer, left, right);
}

rchan_status rchan_dataset_reduce(rchan_value **out, const rchan_dataset *dataset,
                                  const char *function, const rchan_value *args,
                                  const char *reducer) {
    if (!out || !reducer)
        return rchan_fail_with(RCHAN_INVALID, "the out or the reducer is NULL");
    RCHAN_AUTO rchan_value *results = NULL;
    RCHAN_AUTO rchan_value *total = NULL;
    rchan_status status = rchan_dataset_map(&results, dataset, function, args);
    if (status)
        return status;
    if (!rchan_value_length(results))
        return rchan_fail_with(RCHAN_INVALID, "the dataset has no tiles to reduce");
    status = rchan_value_at(results, 0, &total);
    for (size_t i = 1; !status && i < rchan_value_length(results); i++)
        status = fold(&total, reducer, results, i);
    return status ? status : hand_out(out, total);
}
