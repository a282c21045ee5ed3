/* Builds a dataset's report during a load, and implements the public calls that use the dataset
 * afterwards: reading its rows, and running a tile function on its tiles. */
#include "loaders/load/dataset.h"

#include "loaders/base/builder.h"
#include "loaders/base/support.h"
#include "loaders/base/thread_pool.h"
#include "loaders/load/outcome.h"
#include "loaders/load/resident.h"
#include "loaders/load/tile_function.h"
#include "loaders/source/source.h"

#include <stdio.h>

void dataset_note_paths(rchan_dataset *dataset, struct tile *tile,
                        const struct read_counters *counters) {
    rchan_io_path most = 0;
    for (int path = 0; path < RCHAN_IO_PATHS; path++)
        if (counters->by_path.bytes[path] > counters->by_path.bytes[most])
            most = path;
    tile->report.io = rchan_io_path_name(most);
    tile->report.counters = counters->by_path;
    if (!dataset->io_fallback[0])
        stpcpy(dataset->io_fallback, counters->fallback);
}

void dataset_note_fallback(rchan_dataset *dataset, const char *what, const char *why) {
    if (!dataset->io_fallback[0])
        snprintf(dataset->io_fallback, sizeof dataset->io_fallback, "%s: %s", what, why);
}

rchan_status dataset_check_one_array(const rchan_dataset *dataset, const char *call) {
    if (!dataset->spec->source->is_all_arrays)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID,
                           "%s is for a load of one array; take each of these arrays with "
                           "rchan_dataset_tensor",
                           call);
}

static rchan_status digest_one_tile(void *context, size_t index) {
    rchan_dataset *dataset = context;
    dataset->tiles[index].digested = true;
    return digest_tile(&dataset->tiles[index].digest, dataset->spec,
                       destination_tile(dataset->destination, dataset->spec, index));
}

static rchan_status digest_one_array(void *context, size_t index) {
    rchan_dataset *dataset = context;
    const struct named_array *array = &dataset->spec->source->arrays[index];
    struct region region =
        destination_bytes(dataset->destination, dataset->spec, array->start, array->layout.bytes);
    return digest_elements(&dataset->array_digests[index], dataset->spec, region, &array->element);
}

rchan_status dataset_digest_destination(rchan_dataset *dataset) {
    const rchan_source *source = dataset->spec->source;
    int threads = (int)rchan_cores_available();
    if (!source->is_all_arrays)
        return parallel_for(dataset->report.tiles, threads, digest_one_tile, dataset);
    dataset->array_digests = calloc(source->array_count, sizeof(struct digest));
    if (!dataset->array_digests)
        return fail_memory();
    return parallel_for(source->array_count, threads, digest_one_array, dataset);
}

void tile_reset(struct tile *tile) {
    rchan_release(tile->report.value);
    rchan_release(tile->resident);
    tile->report.worker = 0;
    tile->report.value = NULL;
    tile->resident = NULL;
    tile->digested = false;
}

static void dataset_destroy(void *handle) {
    rchan_dataset *dataset = handle;
    for (size_t i = 0; i < dataset->report.tiles; i++)
        tile_reset(&dataset->tiles[i]);
    free(dataset->array_digests);
    rchan_release(dataset->destination);
    rchan_release(dataset->spec);
}

rchan_status dataset_new(rchan_dataset **out, struct load_spec *spec) {
    const struct tiling *tiling = &spec->tiling;
    TRY(rchan_handle_new((void **)out, sizeof **out + tiling->tiles * sizeof(struct tile),
                         dataset_destroy));
    rchan_dataset *dataset = *out;
    dataset->report.layout =
        source_layout_of(spec->source, rows_count(tiling->rows), dataset->shape);
    dataset->report.device = spec->gpus ? RCHAN_DEVICE_GPU : RCHAN_DEVICE_CPU;
    dataset->report.tiles = tiling->tiles;
    for (size_t i = 0; i < tiling->tiles; i++) {
        rchan_range rows = tiling_rows_of(tiling, i);
        dataset->tiles[i].report = (rchan_tile_report){i, rows.first, rows_count(rows),
                                                       spec_tile_region(spec, i, NULL).size};
    }
    return retain_into(&dataset->spec, spec);
}

void dataset_finish_report(rchan_dataset *dataset) {
    rchan_load_report *report = &dataset->report;
    struct digest whole = {.sums = sums_empty()};
    for (const struct tile *tile = dataset->tiles; tile < dataset->tiles + report->tiles; tile++) {
        report->retried_tiles += tile->retried;
        io_counters_add(&report->io, &tile->report.counters);
        if (tile->digested)
            digest_append(&whole, &tile->digest, tile->report.bytes);
    }
    const rchan_source *source = dataset->spec->source;
    for (size_t i = 0; dataset->array_digests && i < source->array_count; i++)
        digest_append(&whole, &dataset->array_digests[i], source->arrays[i].layout.bytes);
    report->io_fallback = dataset->io_fallback;
    if (dataset->destination && !source->is_all_arrays)
        report->data = dataset->destination->blocks[0]->data;
    report->crc32 = dataset->spec->checksum ? whole.crc32 : 0;
    report->stats = digest_stats(&whole);
}

const rchan_load_report *rchan_dataset_report(const rchan_dataset *dataset) {
    return dataset ? &dataset->report : NULL;
}

const rchan_tile_report *rchan_dataset_tile(const rchan_dataset *dataset, size_t index) {
    return dataset && index < dataset->report.tiles ? &dataset->tiles[index].report : NULL;
}

rchan_status rchan_dataset_read(const rchan_dataset *dataset, rchan_range rows, void *buffer) {
    if (!dataset || !buffer)
        return rchan_fail_with(RCHAN_INVALID, "rchan_dataset_read needs a dataset and a buffer");
    if (dataset->spec->into == RCHAN_INTO_NONE)
        return rchan_fail_with(RCHAN_INVALID, "a load into RCHAN_INTO_NONE keeps no rows to read");
    TRY(dataset_check_one_array(dataset, "rchan_dataset_read"));
    if (rows_check(rows, dataset->shape[0]))
        return RCHAN_INVALID;
    size_t row_bytes = dataset->report.layout.row_bytes;
    size_t start = rows.first * row_bytes;
    size_t size = rows_count(rows) * row_bytes;
    if (dataset->destination)
        return block_read(dataset->destination->blocks[0], start, size, buffer);
    const struct tiling *tiling = &dataset->spec->tiling;
    for (size_t at = start, part = 0; at < start + size; at += part) {
        size_t tile = tiling_tile_of(tiling, tiling->rows.first + (int64_t)(at / row_bytes));
        struct region region = spec_tile_region(dataset->spec, tile, NULL);
        part = MIN(start + size, region.in_load + region.size) - at;
        TRY(resident_read(dataset->tiles[tile].resident, at - region.in_load, part,
                          (char *)buffer + (at - start)));
    }
    return RCHAN_OK;
}

static rchan_status apply_in_array(struct builder *results, const rchan_dataset *dataset,
                                   const char *function, const rchan_value *args) {
    for (size_t i = 0; i < dataset->report.tiles; i++) {
        RCHAN_AUTO rchan_value *result = NULL;
        struct region region = destination_tile(dataset->destination, dataset->spec, i);
        TRY(tile_function_run(&result, function, args, dataset->spec, region, true));
        BUILDER_ADD(results, NULL, result);
    }
    return RCHAN_OK;
}

static rchan_status take_result(struct builder *results, rchan_future *call) {
    RCHAN_AUTO rchan_value *outcome = NULL;
    RCHAN_AUTO rchan_value *result = NULL;
    TRY(rchan_fetch(call, &outcome));
    TRY(outcome_unpack(&result, outcome));
    BUILDER_ADD(results, NULL, result);
    return RCHAN_OK;
}

/* Starts every call before it waits for any, so that the workers run in parallel. */
static rchan_status apply_to_residents(struct builder *results, const rchan_dataset *dataset,
                                       const char *function, const rchan_value *args) {
    size_t count = dataset->report.tiles;
    FREE_AUTO rchan_future **calls = calloc(count + 1, sizeof(rchan_future *));
    if (!calls)
        return fail_memory();
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = resident_start_function(&calls[i], dataset->tiles[i].resident, function, args);
    for (size_t i = 0; !status && i < count; i++)
        status = take_result(results, calls[i]);
    PRESERVE_FAILURE_VALUE();
    calls_end(calls, count, status);
    return status == RCHAN_DIED ? prefix_error(status, "tiles are lost, and must be loaded again")
                                : status;
}

rchan_status rchan_dataset_map(rchan_value **out, const rchan_dataset *dataset,
                               const char *function, const rchan_value *args) {
    if (!out || !dataset || !function)
        return rchan_fail_with(RCHAN_INVALID, "the out, the dataset or the tile function is NULL");
    if (dataset->spec->into == RCHAN_INTO_NONE)
        return rchan_fail_with(
            RCHAN_INVALID,
            "a load into RCHAN_INTO_NONE keeps no tiles; name the function in its options");
    TRY(dataset_check_one_array(dataset, "a tile function"));
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO rchan_value *nil = NULL;
    struct builder results = {.is_list = true};
    TRY(rchan_pack(&nil));
    args = args ? args : nil;
    rchan_status status = dataset->destination
                              ? apply_in_array(&results, dataset, function, args)
                              : apply_to_residents(&results, dataset, function, args);
    PRESERVE_FAILURE_VALUE();
    results.status = status ? status : results.status;
    return error_restore(&saved, builder_finish(out, &results));
}

static rchan_status fold(rchan_value **total, const char *reducer, const rchan_value *results,
                         size_t index) {
    RCHAN_AUTO rchan_value *left = *total;
    RCHAN_AUTO rchan_value *right = NULL;
    *total = NULL;
    TRY(rchan_value_at(results, index, &right));
    return rchan_remotecall_fetch(total, rchan_myid(), reducer, left, right);
}

rchan_status rchan_dataset_reduce(rchan_value **out, const rchan_dataset *dataset,
                                  const char *function, const rchan_value *args,
                                  const char *reducer) {
    if (!out || !reducer)
        return rchan_fail_with(RCHAN_INVALID, "the out or the reducer is NULL");
    RCHAN_AUTO rchan_value *results = NULL;
    RCHAN_AUTO rchan_value *total = NULL;
    TRY(rchan_dataset_map(&results, dataset, function, args));
    if (!rchan_value_length(results))
        return rchan_fail_with(RCHAN_INVALID, "the dataset has no tiles to reduce");
    TRY(rchan_value_at(results, 0, &total));
    for (size_t i = 1; i < rchan_value_length(results); i++)
        TRY(fold(&total, reducer, results, i));
    return retain_into(out, total);
}
