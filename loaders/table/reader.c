/* Reads rows of a table on one thread; see reader.h. It goes through all the arrays a file or a row
 * group at a time, so that each file is opened once. */
#include "loaders/table/reader.h"

#include <sys/stat.h>

/* Picked rows are read with one call if the gap between them costs less than another call. Such a
 * run is short enough to stay in the CPU's cache. */
#define WIDEST_PICK_GAP_BYTES (4 * KIB)
#define LONGEST_PICK_RUN_BYTES (256 * KIB)

/* A table is read into host memory through the page cache. The only setting that matters is the
 * size of the buffer in which values are converted. */
static const rchan_io_options table_settings = {.bounce_buffer_size = 512 * KIB};

/* One array, and the open file through which it is being read. */
struct array_reader {
    const rchan_table *table;
    size_t index;
    const rchan_source *source;
    size_t row_bytes;
    struct source_reader *file;
};

static struct array_reader array_reader_of(const rchan_table *table, struct open_files *files,
                                           size_t index) {
    const struct table_array *array = &table->arrays[index];
    return (struct array_reader){table, index, array->source, array->source->layout.row_bytes,
                                 &files->slots[array->slot]};
}

static rchan_status fail_changed_since_open(const struct shard *shard) {
    return rchan_fail_with(RCHAN_IO, "%s has changed since it was opened; open it again",
                           shard->path);
}

/* Closes the file after a failure. If the file has changed, that is reported as the cause. */
static rchan_status close_if_failed(rchan_status status, const struct array_reader *array,
                                    const struct shard *shard) {
    struct stat info;
    if (!status)
        return RCHAN_OK;
    source_reader_clear(array->file);
    if (!stat(shard->path, &info) && !stamps_equal(stamp_of(&info), shard->stamp))
        return fail_changed_since_open(shard);
    return status;
}

/* The rows must be in the shard. A format may open the file again by its path, which can name
 * another file by now. So a file that was opened without its format is opened and checked again. */
static rchan_status read_from_file(const struct array_reader *array, const struct shard *shard,
                                   rchan_range rows, char *to) {
    if (!shard->is_plain && array->file->shard && !array->file->container.table)
        source_reader_clear(array->file);
    return close_if_failed(source_read(array->file, array->source, &table_settings,
                                       rows.first * array->row_bytes,
                                       (rows.end - rows.first) * array->row_bytes, to),
                           array, shard);
}

static bool fits_in_cache(const struct array_reader *array, rchan_range chunk) {
    int64_t rows = chunk.end - chunk.first;
    return rows > 1 && rows * array->row_bytes <= array->table->largest_cached_chunk;
}

/* Gives the chunk from the cache, decoding it if needed. The caller releases it even on failure. */
static rchan_status get_decoded(struct cached_chunk **out, const struct array_reader *array,
                                const struct shard *shard, rchan_range chunk) {
    struct table_cache *cache = array->table->cache;
    bool is_new = false;
    TRY(table_cache_get(out, &is_new, cache, (struct chunk_key){array->index, chunk.first},
                        (chunk.end - chunk.first) * array->row_bytes));
    if (!is_new)
        return RCHAN_OK;
    rchan_status status = read_from_file(array, shard, chunk, (*out)->data);
    table_cache_filled(cache, *out, !status);
    return status;
}

/* Reads from `rows->first` as far as one way of reading serves, and sets `rows->end` to there. */
static rchan_status read_leading_rows(const struct array_reader *array, rchan_range *rows,
                                      rchan_range tile, char *to) {
    const struct shard *shard = source_shard_of(array->source, rows->first);
    rows->end = MIN(rows->end, shard->first_row + shard->rows);
    if (!shard_has_chunks(shard))
        return read_from_file(array, shard, *rows, to);
    rchan_range chunk = source_chunk_of(array->source, rows->first);
    if (chunk.first >= tile.first && chunk.end <= tile.end) {
        rchan_range last = source_chunk_of(array->source, rows->end - 1);
        rows->end = last.end > tile.end ? last.first : rows->end;
        return read_from_file(array, shard, *rows, to);
    }
    rows->end = MIN(rows->end, chunk.end);
    if (!fits_in_cache(array, chunk))
        return read_from_file(array, shard, *rows, to);
    RCHAN_AUTO struct cached_chunk *decoded = NULL;
    TRY(get_decoded(&decoded, array, shard, chunk));
    memcpy(to, decoded->data + (rows->first - chunk.first) * array->row_bytes,
           (rows->end - rows->first) * array->row_bytes);
    return RCHAN_OK;
}

/* Returns where the first of the files or row groups that have this row ends. Only the arrays that
 * share a slot matter, because any other keeps its own file open. */
static int64_t shared_part_end(const rchan_table *table, int64_t row) {
    int64_t end = table->rows;
    for (size_t i = 0; table->slot_count < table->array_count && i < table->array_count; i++) {
        const rchan_source *source = table->arrays[i].source;
        if (table->arrays[i].leader != i)
            continue;
        const struct shard *shard = source_shard_of(source, row);
        end = MIN(end, shard->chunk_count ? source_chunk_of(source, row).end
                                          : shard->first_row + shard->rows);
    }
    return end;
}

rchan_status table_read_rows(const rchan_table *table, struct open_files *files, rchan_range rows,
                             rchan_range tile, void *const *buffers, size_t place) {
    files->next_row = rows.end;
    for (int64_t first = rows.first, end = 0; first < rows.end; first = end) {
        end = MIN(rows.end, shared_part_end(table, first));
        for (size_t i = 0; i < table->array_count; i++) {
            struct array_reader array = array_reader_of(table, files, i);
            for (rchan_range part = {first, end}; array.row_bytes && part.first < end;
                 part = (rchan_range){part.end, end}) {
                size_t offset = (place + (part.first - rows.first)) * array.row_bytes;
                TRY(read_leading_rows(&array, &part, tile, (char *)buffers[i] + offset));
            }
        }
    }
    return RCHAN_OK;
}

/* Returns the first pick whose row is `row` or later, or else `end`. */
static const struct pick *picks_from(const struct pick *first, const struct pick *end,
                                     int64_t row) {
    return first + count_up_to(row - 1, &first->row, end - first, sizeof *first);
}

/* Copies picks out of some consecutive rows, which start with `first_row` at `from`. */
static void copy_picks(const struct pick *pick, const struct pick *end, const char *from,
                       int64_t first_row, size_t row_bytes, char *buffer) {
    for (; pick < end; pick++)
        memcpy(buffer + pick->place * row_bytes, from + (pick->row - first_row) * row_bytes,
               row_bytes);
}

static const struct pick *pick_run_end(const struct pick *first, const struct pick *end,
                                       size_t row_bytes) {
    const struct pick *next = first + 1;
    while (next < end && (next->row == next[-1].row ||
                          ((next->row - next[-1].row - 1) * row_bytes <= WIDEST_PICK_GAP_BYTES &&
                           (next->row - first->row + 1) * row_bytes <= LONGEST_PICK_RUN_BYTES)))
        next++;
    return next;
}

/* Reads picks that are all in the shard. Plain bytes are read without source_read, so that the file
 * is checked for changes once, and not after each run. */
static rchan_status read_pick_runs(const struct array_reader *array, const struct shard *shard,
                                   struct scratch *scratch, const struct pick *pick,
                                   const struct pick *end, char *buffer) {
    const struct file *file = &array->file->container.input.file;
    size_t row_bytes = array->row_bytes;
    struct stamp stamp;
    if (shard->is_plain)
        TRY(source_reader_seek(array->file, array->source, &table_settings, shard));
    for (const struct pick *next = NULL; pick < end; pick = next) {
        next = pick_run_end(pick, end, row_bytes);
        rchan_range rows = {pick->row, next[-1].row + 1};
        size_t size = (rows.end - rows.first) * row_bytes;
        bool is_one_row = size == row_bytes;
        TRY(scratch_reserve(scratch, is_one_row ? 0 : LONGEST_PICK_RUN_BYTES));
        char *to = is_one_row ? buffer + pick->place * row_bytes : scratch->data;
        TRY(shard->is_plain ? file_read(file, to, size,
                                        shard->offset + (rows.first - shard->first_row) * row_bytes)
                            : read_from_file(array, shard, rows, to));
        copy_picks(pick + is_one_row, next, to, rows.first, row_bytes, buffer);
    }
    if (!shard->is_plain)
        return RCHAN_OK;
    TRY(file_stamp(file, &stamp));
    return stamps_equal(stamp, shard->stamp) ? RCHAN_OK : fail_changed_since_open(shard);
}

static rchan_status read_array_picks(const struct array_reader *array, struct scratch *scratch,
                                     const struct pick *pick, const struct pick *end,
                                     char *buffer) {
    for (const struct pick *next = NULL; array->row_bytes && pick < end; pick = next) {
        const struct shard *shard = source_shard_of(array->source, pick->row);
        rchan_range chunk = source_chunk_of(array->source, pick->row);
        next = picks_from(pick, end,
                          shard_has_chunks(shard) ? chunk.end : shard->first_row + shard->rows);
        if (fits_in_cache(array, chunk)) {
            RCHAN_AUTO struct cached_chunk *decoded = NULL;
            TRY(get_decoded(&decoded, array, shard, chunk));
            copy_picks(pick, next, decoded->data, chunk.first, array->row_bytes, buffer);
        } else {
            TRY(close_if_failed(read_pick_runs(array, shard, scratch, pick, next, buffer), array,
                                shard));
        }
    }
    return RCHAN_OK;
}

rchan_status table_read_picks(const rchan_table *table, struct open_files *files,
                              const struct pick *first, const struct pick *end,
                              void *const *buffers) {
    for (const struct pick *next = NULL; first < end; first = next) {
        next = picks_from(first, end, shared_part_end(table, first->row));
        files->next_row = next[-1].row + 1;
        for (size_t i = 0; i < table->array_count; i++) {
            struct array_reader array = array_reader_of(table, files, i);
            TRY(read_array_picks(&array, &files->rows, first, next, buffers[i]));
        }
    }
    return RCHAN_OK;
}

struct table_reader {
    const rchan_table *table;
    struct open_files *files;
};

static void table_reader_destroy(void *handle) {
    struct table_reader *reader = handle;
    open_files_free(reader->files);
    rchan_release(reader->table);
}

rchan_status table_reader_new(struct table_reader **out, const rchan_table *table) {
    RCHAN_AUTO struct table_reader *reader = NULL;
    TRY(rchan_handle_new((void **)&reader, sizeof *reader, table_reader_destroy));
    rchan_retain(table);
    reader->table = table;
    TRY(open_files_new(&reader->files, table->slot_count));
    return retain_into(out, reader);
}

rchan_status table_reader_read(struct table_reader *reader, rchan_range rows, rchan_range tile,
                               void *const *buffers) {
    return table_read_rows(reader->table, reader->files, rows, tile, buffers, 0);
}

size_t table_reader_bytes(const struct table_reader *reader) {
    size_t bytes = 0;
    for (size_t i = 0; i < reader->files->count; i++)
        bytes += container_bytes_held(&reader->files->slots[i].container);
    return bytes;
}
