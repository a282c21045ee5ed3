#include "cli/summary.h"

#include "cli/command.h"
#include "cli/table.h"
#include "report/size.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void print_shape(FILE *out, const rchan_layout *layout) {
    fputs("(", out);
    for (int axis = 0; axis < layout->ndim; axis++)
        fprintf(out, "%s%" PRId64, axis ? ", " : "", layout->shape[axis]);
    fputs(layout->ndim == 1 ? ",)" : ")", out);
}

/* Prints a line whose value may hold names that users chose. */
static void print_field(const char *name, const char *value) {
    printf("%-10s", name);
    print_sanitized(stdout, value);
    putchar('\n');
}

static void print_array(const rchan_layout *layout, size_t shards) {
    printf("shape     ");
    print_shape(stdout, layout);
    putchar('\n');
    print_field("dtype", layout->dtype);
    printf("size      %s\n", size_text(layout->bytes).text);
    printf("shards    %zu\n", shards);
}

static void print_totals(const rchan_source *all) {
    printf("arrays    %zu\n", rchan_source_arrays(all));
    printf("size      %s\n", size_text(bytes_of_arrays(all)).text);
    printf("shards    %zu\n", rchan_source_shards(all));
}

static void add_stats_and_crc(struct table *table, const struct finished_load *load,
                              const char *name) {
    RCHAN_AUTO const rchan_tensor *tensor = NULL;
    if (rchan_dataset_tensor(&tensor, load->dataset, name))
        exit(exit_status(RCHAN_FAILED));
    if (load->options->stats) {
        table_cell(table, "%" PRIu64, tensor->stats.nan);
        table_cell(table, "%.6g", tensor->stats.min);
        table_cell(table, "%.6g", tensor->stats.max);
        table_cell(table, "%.6g", tensor->stats.mean);
    }
    if (load->options->checksum)
        table_cell(table, "%" PRIu32, tensor->crc32);
}

/* Prints a table with a row for each named array. `load` is NULL if nothing was loaded. */
static void list_arrays(const rchan_source *all, const struct finished_load *load) {
    char headings[64];
    snprintf(headings, sizeof headings, "NAME SHAPE DTYPE SIZE%s%s",
             load && load->options->stats ? " NAN MIN MAX MEAN" : "",
             load && load->options->checksum ? " CRC32" : "");
    struct table table;
    table_open(&table, headings);
    for (size_t i = 0; i < rchan_source_arrays(all); i++) {
        const rchan_layout *layout = rchan_source_array_layout(all, i);
        table_cell(&table, "%s", rchan_source_array_name(all, i));
        print_shape(table.cell, layout);
        table_next_cell(&table);
        table_cell(&table, "%s", layout->dtype);
        table_cell(&table, "%s", size_text(layout->bytes).text);
        if (load)
            add_stats_and_crc(&table, load, rchan_source_array_name(all, i));
    }
    table_close(&table, stdout);
}

void print_source(const rchan_source *one, const rchan_source *all) {
    if (all)
        list_arrays(all, NULL);
    if (one)
        print_array(rchan_source_layout(one), rchan_source_shards(one));
    else
        print_totals(all);
    const char *unapplied = rchan_source_unapplied(one ? one : all);
    if (*unapplied)
        print_field("unapplied", unapplied);
}

/* Prints how much one worker read, if it read anything. Returns the next higher id of a worker that
 * read a tile, or 0 if there is none. */
static int print_share(const rchan_dataset *dataset, int worker) {
    size_t tiles = 0;
    size_t bytes = 0;
    int next = 0;
    for (size_t i = 0; rchan_dataset_tile(dataset, i); i++) {
        const rchan_tile_report *tile = rchan_dataset_tile(dataset, i);
        tiles += tile->worker == worker;
        bytes += tile->worker == worker ? tile->bytes : 0;
        if (tile->worker > worker && (!next || tile->worker < next))
            next = tile->worker;
    }
    if (tiles)
        printf("  worker %d: %zu %s, %s\n", worker, tiles, tiles == 1 ? "tile" : "tiles",
               size_text(bytes).text);
    return next;
}

static void print_paths(const rchan_load_report *report) {
    for (int path = 0; path < RCHAN_IO_PATHS; path++) {
        uint64_t operations = report->io.operations[path];
        if (operations)
            printf("io        %s: %s in %" PRIu64 " %s\n", rchan_io_path_name(path),
                   size_text(report->io.bytes[path]).text, operations,
                   operations == 1 ? "operation" : "operations");
    }
    if (report->io_fallback[0])
        print_field("fallback", report->io_fallback);
}

void print_load(const struct finished_load *load) {
    const rchan_load_report *report = rchan_dataset_report(load->dataset);
    const rchan_stats *stats = &report->stats;
    bool is_all = rchan_source_arrays(load->source);
    if (is_all && (load->options->stats || load->options->checksum))
        list_arrays(load->source, load);
    if (is_all)
        print_totals(load->source);
    else
        print_array(&report->layout, rchan_source_shards(load->source));
    printf("device    %s\n", device_name(report->device));
    printf("tiles     %zu\n", report->tiles);
    for (int worker = 1; worker;)
        worker = print_share(load->dataset, worker);
    if (report->retried_tiles)
        printf("retried   %zu, after a worker died\n", report->retried_tiles);
    print_paths(report);
    printf("time      %.3f s, %.2f GB/s\n", load->seconds,
           (double)report->layout.bytes / load->seconds / 1e9);
    if (load->options->stats)
        printf("stats     count %" PRIu64 ", nan %" PRIu64
               ", sum %.10g, min %.10g, max %.10g, mean %.10g\n",
               stats->count, stats->nan, stats->sum, stats->min, stats->max, stats->mean);
    if (load->options->checksum)
        printf("crc32     %" PRIu32 "\n", report->crc32);
    if (load->options->out)
        print_field("wrote", load->options->out);
}
