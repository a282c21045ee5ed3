/* Reads a range of a source's bytes from the shards that it overlaps, and checks that the files
 * have not changed since the source was opened. */
#include "common/parse.h"
#include "loaders/base/support.h"
#include "loaders/source/source.h"

#include <inttypes.h>

/* In a source of all arrays, a run of small neighbouring arrays is read with one call and sent to a
 * GPU with one copy. An array is small up to SMALL_ARRAY_BYTES. A run is short enough to stay in
 * the CPU's cache, and may include small gaps, such as the headers between the arrays. */
#define SMALL_ARRAY_BYTES (128 * KIB)
#define LONGEST_RUN_BYTES (512 * KIB)
#define WIDEST_GAP_BYTES (4 * KIB)

size_t source_granularity(const rchan_source *source) {
    bool by_rows = source->any_column_major || source->any_encoded;
    return MAX(by_rows ? source->layout.row_bytes : source->layout.element_bytes, 1);
}

static void close_file(struct source_reader *reader) {
    container_close(&reader->container);
    reader->shard = NULL;
}

void source_reader_clear(struct source_reader *reader) {
    close_file(reader);
    context_clear(&reader->context);
}

static rchan_status fail_changed(const struct shard *shard, const char *how) {
    return rchan_fail_with(RCHAN_IO, "%s %s during the load; load it once nothing is writing it",
                           shard->path, how);
}

static rchan_status check_stamp(const struct shard *shard, struct stamp stamp) {
    if (stamps_equal(stamp, shard->stamp))
        return RCHAN_OK;
    return fail_changed(shard, stamp.size < shard->stamp.size ? "shrank" : "changed");
}

static bool is_as_described(const struct stored_array *array, const rchan_source *source,
                            const struct shard *shard) {
    if (array->row_bytes != shard->row_bytes ||
        array->description.shape[0] * array->row_bytes != shard->rows * source->layout.row_bytes ||
        stored_extent(array, 0).by_rows != shard->by_rows)
        return false;
    return source->is_all_arrays || !strcmp(array->element.name, source->element.name);
}

rchan_status source_reader_seek(struct source_reader *reader, const rchan_source *source,
                                const rchan_io_options *settings, const struct shard *shard) {
    struct container *container = &reader->container;
    if (shard == reader->shard)
        return RCHAN_OK;
    if (!reader->shard || strcmp(reader->shard->path, shard->path) != 0) {
        close_file(reader);
        TRY(container_open(container, shard->path, settings));
        if (source->opened_on_other_host && !stamps_equal(container->stamp, shard->stamp))
            return rchan_fail_with(RCHAN_IO,
                                   "%s differs in size or time from the file that the load began "
                                   "with; every host must see the same one",
                                   shard->path);
        TRY(check_stamp(shard, container->stamp));
    }
    reader->shard = shard;
    if (shard->is_plain) {
        container_assume_plain(container, shard->name, shard->offset);
        return RCHAN_OK;
    }
    if (!container->table)
        TRY(container_open_format(container, shard->format, &source->options));
    TRY(container_describe(container, shard->name));
    return is_as_described(&container->array, source, shard) ? RCHAN_OK
                                                             : fail_changed(shard, "changed");
}

/* Call this after a read, with its status, so that rows read while the file was being overwritten
 * are never accepted. If the read failed and the file has changed, the change is reported as the
 * cause. */
static rchan_status check_unchanged(const struct source_reader *reader, rchan_status read) {
    struct stamp stamp;
    TRY(file_stamp(&reader->container.input.file, &stamp));
    TRY(check_stamp(reader->shard, stamp));
    return read;
}

/* The functions from here to read_run serve only a source of all arrays, in which a row is one
 * byte. */
static size_t end_in_file(const struct shard *shard) { return shard->offset + shard->rows; }
static size_t end_in_source(const struct shard *shard) { return shard->first_row + shard->rows; }

static bool is_small(const struct shard *shard) {
    return shard->is_plain && (size_t)shard->rows <= SMALL_ARRAY_BYTES;
}

/* Returns the last shard of the run that starts with `first` and does not pass byte `end` of the
 * source. That is `first` itself if no neighbour can be read with it. */
static const struct shard *run_last(const rchan_source *source, const struct shard *first,
                                    size_t end) {
    const struct shard *last = first;
    for (const struct shard *next = first + 1;
         is_small(first) && next < source->shards + source->shard_count; last = next++) {
        if (!is_small(next) || end_in_source(next) > end || next->offset < end_in_file(last) ||
            next->offset - end_in_file(last) > WIDEST_GAP_BYTES ||
            end_in_file(next) - first->offset > LONGEST_RUN_BYTES ||
            strcmp(next->path, first->path) != 0)
            break;
    }
    return last;
}

static rchan_status read_run(struct source_reader *reader, const struct shard *last, char *to) {
    const struct shard *first = reader->shard;
    struct input *input = &reader->container.input;
    struct read_context *context = &reader->context;
    struct extent extent = {first->offset, end_in_file(last) - first->offset};
    rchan_io_path path = input_choose_posix(input, context, extent);
    char *buffer = NULL;
    size_t delivered = 0;
    TRY(scratch_reserve(&context->rows, LONGEST_RUN_BYTES));
    TRY(input_read_host(input, context, &path, context->rows.data, extent.size, extent.offset));
    TRY(context_reserve(context, to, end_in_source(last) - first->first_row, &buffer));
    for (const struct shard *shard = first; shard <= last; shard++) {
        memcpy(buffer + (shard->first_row - first->first_row),
               context->rows.data + (shard->offset - first->offset), shard->rows);
        delivered += shard->rows;
    }
    context_count(context, path, delivered);
    return RCHAN_OK;
}

/* Writes `size` bytes of a shard whose rows are all one value. */
static rchan_status write_constant(struct read_context *context, const struct shard *shard,
                                   size_t size, char *to) {
    char values[4 * KIB];
    /* This power of two divides a row, and so is whole elements. */
    size_t period = MIN(shard->row_bytes & -shard->row_bytes, sizeof shard->constant);
    for (size_t at = 0; at < MIN(size, sizeof values); at += period)
        memcpy(values + at, shard->constant, period);
    for (size_t at = 0; at < size; at += sizeof values)
        TRY(context_write(context, to + at, values, MIN(size - at, sizeof values)));
    context_count(context, RCHAN_PATH_POSIX_BUFFERED, size);
    return RCHAN_OK;
}

/* Reads rows of a shard that has key cells. They pass through host memory, to be given the keys. */
static rchan_status read_with_keys(struct source_reader *reader, size_t start, size_t size,
                                   char *to) {
    const struct shard *shard = reader->shard;
    struct read_context *context = &reader->context;
    struct read_context on_host = {0};
    size_t most = MAX(LONGEST_RUN_BYTES / shard->row_bytes, 1) * shard->row_bytes;
    TRY(scratch_reserve(&context->rows, most));
    for (size_t at = 0; at < size; at += most) {
        char *rows = context->rows.data;
        size_t part = MIN(size - at, most);
        TRY(container_read(&reader->container, &on_host, start + at, part, rows));
        read_counters_move(&context->counters, &on_host.counters);
        for (char *row = rows; row < rows + part; row += shard->row_bytes)
            for (size_t i = 0; i < shard->cell_count; i++)
                memcpy(row + shard->cells[i].offset, shard->cells[i].value,
                       reader->container.array.element.size);
        TRY(context_write(context, to + at, rows, part));
    }
    return RCHAN_OK;
}

/* Returns how many rows of the shard's array lie in earlier files. */
static int64_t rows_before(const rchan_source *source, const struct shard *shard) {
    if (!source->is_all_arrays)
        return shard->first_row;
    const struct shard *first = shard;
    while (first > source->shards && !strcmp(first[-1].name, shard->name))
        first--;
    return (shard->first_row - first->first_row) / (int64_t)shard->row_bytes;
}

/* If an error says "row N of the file", adds that row's number in the source, unless it is N too.
 */
static rchan_status add_source_row(rchan_status status, const rchan_source *source,
                                   const struct shard *shard) {
    static const char words[] = " of the file";
    if (status != RCHAN_TYPE || !rows_before(source, shard))
        return status;
    const char *message = rchan_error();
    for (const char *at = strstr(message, "row "); at; at = strstr(at + 1, "row ")) {
        uint64_t row = 0;
        const char *end = parse_digits(at + strlen("row "), INT64_MAX, &row);
        if (!end || strncmp(end, words, strlen(words)) != 0)
            continue;
        end += strlen(words);
        return rchan_fail_with(status, "%.*s (row %" PRIu64 " of the source)%s",
                               (int)(end - message), message, row + rows_before(source, shard),
                               end);
    }
    return status;
}

/* Reads from byte `start` to the end of its shard or of a run of small shards, but not past `end`.
 * Sets `*reached` to the next byte to read. */
static rchan_status read_next(size_t *reached, struct source_reader *reader,
                              const rchan_source *source, const rchan_io_options *settings,
                              size_t start, size_t end, char *to) {
    size_t row_bytes = source->layout.row_bytes;
    const struct shard *shard = source_shard_of(source, (int64_t)(start / row_bytes));
    size_t inside = start - shard->first_row * row_bytes;
    if (inside >= shard->rows * row_bytes) { /* skip padding, which a shard always follows */
        *reached = shard[1].first_row;
        return RCHAN_OK;
    }
    if (shard->is_constant) {
        *reached = MIN(end, (shard->first_row + shard->rows) * row_bytes);
        return write_constant(&reader->context, shard, *reached - start, to);
    }
    TRY(source_reader_seek(reader, source, settings, shard));
    bool requires_cufile = reader->context.device.gpu && settings->compat_mode == RCHAN_MODE_OFF;
    const struct shard *last = shard;
    if (source->is_all_arrays && !inside && !requires_cufile)
        last = run_last(source, shard,
                        start + MIN(end - start, context_max_reserve(&reader->context)));
    *reached = MIN(end, (last->first_row + last->rows) * row_bytes);
    if (last != shard)
        return check_unchanged(reader, read_run(reader, last, to));
    rchan_status status = shard->cell_count ? read_with_keys(reader, inside, *reached - start, to)
                                            : container_read(&reader->container, &reader->context,
                                                             inside, *reached - start, to);
    return check_unchanged(reader, add_source_row(status, source, shard));
}

rchan_status source_read(struct source_reader *reader, const rchan_source *source,
                         const rchan_io_options *settings, size_t start, size_t size, char *to) {
    rchan_status status = RCHAN_OK;
    for (size_t at = start; !status && at < start + size;)
        status = read_next(&at, reader, source, settings, at, start + size, to + (at - start));
    if (status)
        close_file(reader);
    return status;
}
