#include "report/describe.h"

#include "common/errors.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_KEYS = 20 };

/* A map that is being built. It owns the values that are added to it, and remembers the first
 * failure, so that callers check only the status of `finish`. */
struct map {
    rchan_entry entries[MAX_KEYS];
    size_t count;
    rchan_status status;
};

#define ADD(map, key, item) ((map)->entries[(map)->count++] = (rchan_entry){key, RCHAN_ITEM(item)})

/* Makes the map value, and releases the values that the builder owns. */
static rchan_status finish(rchan_value **out, const struct map *map) {
    rchan_status status = map->status ? map->status : rchan_map_new(out, map->entries, map->count);
    for (size_t i = 0; i < map->count; i++)
        if (map->entries[i].item.tag == RCHAN_TAG_VALUE)
            rchan_release(map->entries[i].item.as.pointer);
    return status;
}

static void add_map(struct map *whole, const char *key, struct map part) {
    rchan_value *value = NULL;
    rchan_status status = finish(&value, &part);
    whole->status = whole->status ? whole->status : status;
    ADD(whole, key, value);
}

size_t bytes_of_arrays(const rchan_source *source) {
    size_t bytes = 0;
    for (size_t i = 0; i < rchan_source_arrays(source); i++)
        bytes += rchan_source_array_layout(source, i)->bytes;
    return bytes;
}

static struct map describe_array(const rchan_layout *layout) {
    rchan_item lengths[RCHAN_MAX_NDIM];
    for (int axis = 0; axis < layout->ndim; axis++)
        lengths[axis] = RCHAN_ITEM(layout->shape[axis]);
    rchan_value *shape = NULL;
    struct map map = {.status = rchan_list_new(&shape, lengths, layout->ndim)};
    ADD(&map, "shape", shape);
    ADD(&map, "dtype", layout->dtype);
    ADD(&map, "bytes", layout->bytes);
    return map;
}

static struct map describe_paths(const uint64_t counts[static RCHAN_IO_PATHS]) {
    struct map map = {0};
    for (int path = 0; path < RCHAN_IO_PATHS; path++)
        if (counts[path])
            ADD(&map, rchan_io_path_name(path), counts[path]);
    return map;
}

static struct map describe_stats(const rchan_stats *stats) {
    struct map map = {0};
    ADD(&map, "count", stats->count);
    ADD(&map, "nan", stats->nan);
    ADD(&map, "sum", stats->sum);
    ADD(&map, "min", stats->min);
    ADD(&map, "max", stats->max);
    ADD(&map, "mean", stats->mean);
    return map;
}

static void add_stats_and_crc(struct map *map, const rchan_load_options *options, uint32_t crc32,
                              const rchan_stats *stats) {
    if (options->stats)
        add_map(map, "stats", describe_stats(stats));
    if (options->checksum)
        ADD(map, "crc32", crc32);
}

/* `load` is NULL for a source that has not been loaded. */
static rchan_status describe_named_array(rchan_value **out, const rchan_source *source,
                                         size_t index, const struct finished_load *load) {
    struct map map = describe_array(rchan_source_array_layout(source, index));
    RCHAN_AUTO const rchan_tensor *tensor = NULL;
    if (load && !map.status)
        map.status =
            rchan_dataset_tensor(&tensor, load->dataset, rchan_source_array_name(source, index));
    if (tensor)
        add_stats_and_crc(&map, load->options, tensor->crc32, &tensor->stats);
    return finish(out, &map);
}

static void add_arrays(struct map *map, const rchan_source *source,
                       const struct finished_load *load) {
    size_t count = rchan_source_arrays(source);
    rchan_entry *entries = calloc(count, sizeof *entries);
    rchan_value *arrays = NULL;
    rchan_status status = entries ? map->status : rchan_fail_with(RCHAN_NO_MEMORY, "out of memory");
    for (size_t i = 0; entries && !status && i < count; i++) {
        rchan_value *array = NULL;
        status = describe_named_array(&array, source, i, load);
        entries[i] = (rchan_entry){rchan_source_array_name(source, i), RCHAN_ITEM(array)};
    }
    map->status = status ? status : rchan_map_new(&arrays, entries, count);
    for (size_t i = 0; entries && i < count; i++)
        rchan_release(entries[i].item.as.pointer);
    free(entries);
    ADD(map, "arrays", arrays);
}

static rchan_status list_lines(rchan_value **out, const char *text) {
    size_t most = 1;
    for (const char *at = text; *at; at++)
        most += *at == '\n';
    rchan_item *items = calloc(most, sizeof *items);
    rchan_status status = items ? RCHAN_OK : fail_memory();
    size_t count = 0;
    while (items && !status && count < most) {
        rchan_value *line = NULL;
        size_t length = strcspn(text, "\n");
        status = rchan_text_new(&line, text, length);
        items[count++] = RCHAN_ITEM(line);
        text += length + 1;
    }
    if (!status)
        status = rchan_list_new(out, items, count);
    while (count)
        rchan_release(items[--count].as.pointer);
    free(items);
    return status;
}

static void add_warnings(struct map *map, const rchan_source *source) {
    const char *unapplied = rchan_source_unapplied(source);
    rchan_value *value = NULL;
    if (*rchan_source_warning(source) && !map->status) {
        map->status = list_lines(&value, rchan_source_warning(source));
        ADD(map, "warnings", value);
    }
    if (*unapplied)
        ADD(map, "unapplied", unapplied);
}

/* `layout` describes the source as one array, and `all` as a set of named arrays. Either may be
 * NULL, but not both. */
static struct map describe_contents(const rchan_layout *layout, size_t shards,
                                    const rchan_source *all, const struct finished_load *load) {
    struct map map = layout ? describe_array(layout) : (struct map){0};
    if (!layout)
        ADD(&map, "bytes", bytes_of_arrays(all));
    ADD(&map, "shards", shards);
    if (all)
        add_arrays(&map, all, load);
    return map;
}

rchan_status describe_source(rchan_value **out, const rchan_source *one, const rchan_source *all) {
    struct map map = describe_contents(rchan_source_layout(one),
                                       rchan_source_shards(one ? one : all), all, NULL);
    add_warnings(&map, one ? one : all);
    return finish(out, &map);
}

rchan_status describe_load(rchan_value **out, const struct finished_load *load) {
    const rchan_load_report *report = rchan_dataset_report(load->dataset);
    const rchan_source *all = rchan_source_arrays(load->source) ? load->source : NULL;
    struct map map = describe_contents(all ? NULL : &report->layout,
                                       rchan_source_shards(load->source), all, load);
    ADD(&map, "tiles", report->tiles);
    ADD(&map, "workers", report->workers);
    ADD(&map, "device", device_name(report->device));
    ADD(&map, "seconds", load->seconds);
    ADD(&map, "retried_tiles", report->retried_tiles);
    add_map(&map, "io", describe_paths(report->io.bytes));
    add_map(&map, "io_operations", describe_paths(report->io.operations));
    if (report->io_fallback[0])
        ADD(&map, "io_fallback", report->io_fallback);
    add_stats_and_crc(&map, load->options, report->crc32, &report->stats);
    add_warnings(&map, load->source);
    return finish(out, &map);
}
