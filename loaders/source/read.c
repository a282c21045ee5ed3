/* Reading a range of a source from the shards that it overlaps. */
#include "loaders/base/support.h"
#include "loaders/source/source.h"

/* Neighbouring arrays that are each this small are read with one call, and sent to a GPU with one
 * copy. A run of them stays in the CPU's cache, and may skip the headers between them. */
#define SMALL_ARRAY_BYTES (128 * KIB)
#define LONGEST_RUN_BYTES (512 * KIB)
#define WIDEST_GAP_BYTES (4 * KIB)

size_t source_granularity(const rchan_source *source) {
    bool by_rows = source->any_column_major || source->any_encoded;
    return MAX(by_rows ? source->layout.row_bytes : source->layout.element_bytes, 1);
}

static void leave_file(struct source_reader *reader) {
    container_close(&reader->container);
    reader->shard = NULL;
}

void source_reader_clear(struct source_reader *reader) {
    leave_file(reader);
    context_clear(&reader->read_context);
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
        array->told.shape[0] * array->row_bytes != shard->rows * source->layout.row_bytes ||
        stored_extent(array, 0).by_rows != shard->by_rows)
        return false;
    return source->is_all_arrays || !strcmp(array->element.name, source->element.name);
}

rchan_status source_reader_seek(struct source_reader *reader, const rchan_source *source,
                                const rchan_io_options *settings, const struct shard *shard) {
    struct container *container = &reader->container;
    rchan_status status = RCHAN_OK;
    if (shard == reader->shard)
        return RCHAN_OK;
    if (!reader->shard || strcmp(reader->shard->path, shard->path) != 0) {
        leave_file(reader);
        if ((status = container_open(container, shard->path, settings)))
            return status;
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
        TRY(container_enter(container, shard->format, &source->options));
    TRY(container_describe(container, shard->name));
    return is_as_described(&container->array, source, shard) ? RCHAN_OK
                                                            : fail_changed(shard, "changed");
}

/* Follows a read, so that rows that were being overwritten are never taken for good ones. If the
 * file has changed, that is also the better account of a read that failed. */
static rchan_status check_unchanged(const struct source_reader *reader, rchan_status read) {
    struct stamp stamp;
    TRY(file_stamp(&reader->container.input.file, &stamp));
    TRY(check_stamp(reader->shard, stamp));
    return read;
}

/* The run functions are for a source of all arrays, whose rows are bytes. */
static size_t end_in_file(const struct shard *shard) { return shard->offset + shard->rows; }
static size_t end_in_source(const struct shard *shard) { return shard->first_row + shard->rows; }

static bool is_small(const struct shard *shard) {
    return shard->is_plain && (size_t)shard->rows <= SMALL_ARRAY_BYTES;
}

/* The last shard of the run that starts with `first`, and ends by `end`. It is `first` itself if no
 * neighbour can be read with it. */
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
    struct read_context *read_context = &reader->read_context;
    struct extent extent = {first->offset, end_in_file(last) - first->offset};
    rchan_io_path path = input_choose_posix(input, read_context, extent);
    char *room = NULL;
    size_t delivered = 0;
    TRY(scratch_reserve(&read_context->rows, LONGEST_RUN_BYTES));
    TRY(input_read_host(input, read_context, &path, read_context->rows.data, extent.size, extent.offset));
    TRY(context_reserve(read_context, to, end_in_source(last) - first->first_row, &room));
    for (const struct shard *shard = first; shard <= last; shard++) {
        memcpy(room + (shard->first_row - first->first_row),
               read_context->rows.data + (shard->offset - first->offset), shard->rows);
        delivered += shard->rows;
    }
    context_count(read_context, path, delivered);
    return RCHAN_OK;
}

/* Reads from the shard at `start`, or from a run that starts with it, and says how far that got. */
static rchan_status read_next(size_t *reached, struct source_reader *reader,
                              const rchan_source *source, const rchan_io_options *settings,
                              size_t start, size_t end, char *to) {
    size_t row_bytes = source->layout.row_bytes;
    const struct shard *shard = source_shard_of(source, (int64_t)(start / row_bytes));
    size_t inside = start - shard->first_row * row_bytes;
    if (inside >= shard->rows * row_bytes) { /* padding always has a shard after it */
        *reached = shard[1].first_row;
        return RCHAN_OK;
    }
    TRY(source_reader_seek(reader, source, settings, shard));
    bool requires_cufile = reader->read_context.site.gpu && settings->compat_mode == RCHAN_MODE_OFF;
    const struct shard *last = shard;
    if (source->is_all_arrays && !inside && !requires_cufile)
        last = run_last(source, shard, start + MIN(end - start, context_max_reserve(&reader->read_context)));
    *reached = MIN(end, (last->first_row + last->rows) * row_bytes);
    if (last != shard)
        return check_unchanged(reader, read_run(reader, last, to));
    return check_unchanged(
        reader, container_read(&reader->container, &reader->read_context, inside, *reached - start, to));
}

rchan_status source_read(struct source_reader *reader, const rchan_source *source,
                         const rchan_io_options *settings, size_t start, size_t size, char *to) {
    rchan_status status = RCHAN_OK;
    for (size_t at = start; !status && at < start + size;)
        status = read_next(&at, reader, source, settings, at, start + size, to + (at - start));
    if (status)
        leave_file(reader);
    return status;
}
