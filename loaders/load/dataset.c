#include "loaders/load/dataset.h"

#include "loaders/base/parallel.h"
#include "loaders/base/support.h"
#include "loaders/load/resident.h"
#include "loaders/source/source.h"

#include <stdio.h>

void dataset_note_paths(rchan_dataset *dataset, struct tile *tile, const struct read_counters *read_counters) {
    rchan_io_path most = 0;
    for (int path = 0; path < RCHAN_IO_PATHS; path++)
        if (read_counters->counters.bytes[path] > read_counters->counters.bytes[most])
            most = path;
    tile->report.io = rchan_io_path_name(most);
    tile->report.counters = read_counters->counters;
    if (!dataset->io_fallback[0])
        stpcpy(dataset->io_fallback, read_counters->fallback);
}

void dataset_note_fallback(rchan_dataset *dataset, const char *what, const char *why) {
    if (!dataset->io_fallback[0])
        snprintf(dataset->io_fallback, sizeof dataset->io_fallback, "%s: %s", what, why);
}

rchan_status dataset_check_one_array(const rchan_dataset *dataset, const char *call) {
    if (!dataset->job->source->is_all_arrays)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID,
                           "%s is for a load of one array; take each of these arrays with "
                           "rchan_dataset_tensor",
                           call);
}

static rchan_status digest_one_tile(void *context, size_t index) {
    rchan_dataset *dataset = context;
    dataset->tiles[index].digested = true;
    return digest_tile(&dataset->tiles[index].digest, dataset->job,
                       destination_tile(dataset->destination, dataset->job, index));
}

static rchan_status digest_one_array(void *context, size_t index) {
    rchan_dataset *dataset = context;
    const struct named_array *array = &dataset->job->source->arrays[index];
    struct span span =
        destination_bytes(dataset->destination, dataset->job, array->start, array->layout.bytes);
    return digest_elements(&dataset->array_digests[index], dataset->job, span, &array->element);
}

rchan_status dataset_digest_destination(rchan_dataset *dataset) {
    const rchan_source *source = dataset->job->source;
    int threads = (int)rchan_cores_available();
    if (!source->is_all_arrays)
        return parallel_for(dataset->report.tiles, threads, digest_one_tile, dataset);
    if (!(dataset->array_digests = calloc(source->array_count, sizeof(struct digest))))
        return fail_allocation();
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
    rchan_release(dataset->job);
}

rchan_status dataset_new(rchan_dataset **out, struct job *job) {
    const struct tiling *tiling = &job->tiling;
    rchan_status status = rchan_handle_new(
        (void **)out, sizeof **out + tiling->tiles * sizeof(struct tile), dataset_destroy);
    if (status)
        return status;
    rchan_dataset *dataset = *out;
    dataset->report.layout =
        source_layout_of(job->source, rows_count(tiling->rows), dataset->shape);
    dataset->report.device = job->gpus ? RCHAN_DEVICE_GPU : RCHAN_DEVICE_CPU;
    dataset->report.tiles = tiling->tiles;
    for (size_t i = 0; i < tiling->tiles; i++) {
        rchan_range rows = tiling_rows_of(tiling, i);
        dataset->tiles[i].report =
            (rchan_tile_report){i, rows.first, rows_count(rows), spec_tile_region(job, i, NULL).size};
    }
    return hand_out(&dataset->job, job);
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
    const rchan_source *source = dataset->job->source;
    for (size_t i = 0; dataset->array_digests && i < source->array_count; i++)
        digest_append(&whole, &dataset->array_digests[i], source->arrays[i].layout.bytes);
    report->io_fallback = dataset->io_fallback;
    if (dataset->destination && !source->is_all_arrays)
        report->data = dataset->destination->blocks[0]->data;
    report->crc32 = dataset->job->checksum ? whole.crc32 : 0;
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
    if (dataset->job->into == RCHAN_INTO_NONE)
        return rchan_fail_with(RCHAN_INVALID, "a load into RCHAN_INTO_NONE keeps no rows to read");
    TRY(dataset_check_one_array(dataset, "rchan_dataset_read"));
    if (rows_check(rows, dataset->shape[0]))
        return RCHAN_INVALID;
    size_t row_bytes = dataset->report.layout.row_bytes;
    size_t start = rows.first * row_bytes;
    size_t size = rows_count(rows) * row_bytes;
    if (dataset->destination)
        return block_read(dataset->destination->blocks[0], start, size, buffer);
    const struct tiling *tiling = &dataset->job->tiling;
    rchan_status status = RCHAN_OK;
    for (size_t at = start, part = 0; !status && at < start + size; at += part) {
        size_t tile = tiling_tile_of(tiling, tiling->rows.first + (int64_t)(at / row_bytes));
        struct span span = spec_tile_region(dataset->job, tile, NULL);
        part = MIN(start + size, span.in_load + span.size) - at;
        status = resident_read(dataset->tiles[tile].resident, at - span.in_load, part,
                               (char *)buffer + (at - start));
    }
    return status;
}
