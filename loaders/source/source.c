/* Builds a source, finds its shards and chunks by row, and packs it for workers; see source.h. */
#include "loaders/source/source.h"

#include "common/text.h"
#include "loaders/base/builder.h"
#include "loaders/base/support.h"

#include <stdarg.h>
#include <stdio.h>

static void source_destroy(void *handle) {
    rchan_source *source = handle;
    element_clear(&source->element);
    string_list_clear(&source->folders);
    free(source->warning);
    free(source->unapplied);
    free((char *)source->options.dataset);
    free((char *)source->options.columns);
    free((char *)source->options.dtype);
    free((char *)source->options.format);
    for (size_t i = 0; i < source->options.conversion_count; i++) {
        free((char *)source->options.conversions[i].name);
        free((char *)source->options.conversions[i].astype);
        free((char *)source->options.conversions[i].fill);
    }
    free((void *)source->options.conversions);
    for (size_t i = 0; i < source->shard_count; i++) {
        free(source->shards[i].path);
        free(source->shards[i].format);
        free(source->shards[i].name);
        free(source->shards[i].chunk_ends);
        free(source->shards[i].cells);
    }
    free(source->shards);
    HASH_CLEAR(hh, source->arrays_by_name);
    for (size_t i = 0; i < source->array_count; i++) {
        free(source->arrays[i].name);
        free(source->arrays[i].shape);
        element_clear(&source->arrays[i].element);
    }
    free(source->arrays);
    free(source->block_starts);
    free(source->column_offsets);
}

static void *copy_of(const void *data, size_t size, bool *failed) {
    void *copy = size ? malloc(size) : NULL;
    *failed |= size && !copy;
    return copy ? memcpy(copy, data, size) : NULL;
}

static char *copy_text(const char *text, bool *failed) {
    return copy_of(text, text ? strlen(text) + 1 : 0, failed);
}

static rchan_status add_conversion(rchan_source *source, rchan_conversion given) {
    rchan_source_options *options = &source->options;
    bool failed = false;
    TRY(grow((void *)&options->conversions, options->conversion_count, sizeof given));
    ((rchan_conversion *)options->conversions)[options->conversion_count++] =
        (rchan_conversion){copy_text(given.name, &failed), copy_text(given.astype, &failed),
                           copy_text(given.fill, &failed)};
    return failed ? fail_memory() : RCHAN_OK;
}

rchan_status source_new(rchan_source **out, const rchan_source_options *options) {
    TRY(rchan_handle_new((void **)out, sizeof **out, source_destroy));
    rchan_source *source = *out;
    bool failed = false;
    source->options = (rchan_source_options){copy_text(options->format, &failed),
                                             copy_text(options->dataset, &failed),
                                             copy_text(options->columns, &failed),
                                             copy_text(options->dtype, &failed),
                                             options->row_ndim,
                                             source->row_shape,
                                             options->offset};
    for (int axis = 0; axis < options->row_ndim; axis++)
        source->row_shape[axis] = options->row_shape[axis];
    for (size_t i = 0; i < options->conversion_count; i++)
        TRY(add_conversion(source, options->conversions[i]));
    return failed ? fail_memory() : RCHAN_OK;
}

rchan_status source_set_row(rchan_source *source, const struct element *element, int ndim,
                            const int64_t *shape) {
    bool failed = false;
    element_clear(&source->element);
    source->element =
        (struct element){copy_text(element->name, &failed), copy_text(element->descr, &failed),
                         element->kind, element->size};
    source->layout.ndim = ndim;
    memcpy(source->shape + 1, shape + 1, (ndim - 1) * sizeof *shape);
    return failed ? fail_memory() : RCHAN_OK;
}

struct shard shard_described(const struct container *container, const char *path) {
    const rchan_stored_array *description = &container->array.description;
    struct extent extent = stored_extent(&container->array, 0);
    return (struct shard){.path = (char *)path,
                          .format = (char *)container->format->table->name,
                          .name = (char *)container->name,
                          .rows = description->shape[0],
                          .stamp = container->stamp,
                          .row_bytes = container->array.row_bytes,
                          .offset = description->offset,
                          .is_plain = !extent.host_reason,
                          .by_rows = extent.by_rows,
                          .chunk_rows = description->encoded ? description->chunk_rows : 0,
                          .chunk_ends = (int64_t *)description->chunk_ends,
                          .chunk_count = description->encoded ? description->chunk_count : 0};
}

rchan_status source_append(rchan_source *source, struct shard shard) {
    bool failed = false;
    if (grow(&source->shards, source->shard_count, sizeof shard))
        return RCHAN_NO_MEMORY;
    source->needs_processes |= shard.by_rows && !strcmp(shard.format, "hdf5");
    shard.path = copy_text(shard.path, &failed);
    shard.format = copy_text(shard.format, &failed);
    shard.name = copy_text(shard.name, &failed);
    shard.chunk_ends = copy_of(shard.chunk_ends, shard.chunk_count * sizeof(int64_t), &failed);
    shard.cells = copy_of(shard.cells, shard.cell_count * sizeof *shard.cells, &failed);
    shard.first_row = source->shape[0];
    source->shards[source->shard_count++] = shard;
    if (__builtin_add_overflow(source->shape[0], shard.rows, &source->shape[0]))
        return rchan_fail_with(RCHAN_LIMIT, "the shards have more than 2^63 rows in all");
    return failed ? fail_memory() : RCHAN_OK;
}

rchan_status source_add_block(rchan_source *source, int64_t first_row) {
    TRY(grow(&source->block_starts, source->later_blocks, sizeof first_row));
    source->block_starts[source->later_blocks++] = first_row;
    return RCHAN_OK;
}

static rchan_status measure_columns(rchan_source *source) {
    int64_t *offsets = source->column_offsets = calloc(source->column_count + 1, sizeof *offsets);
    size_t files = source->shard_count / source->column_count;
    for (size_t i = 0; offsets && i < source->column_count; i++)
        offsets[i + 1] = offsets[i] + (int64_t)source->shards[i * files].row_bytes;
    return offsets ? RCHAN_OK : fail_memory();
}

rchan_status source_finish(rchan_source *source) {
    if (source->column_count)
        TRY(measure_columns(source));
    rchan_layout *layout = &source->layout;
    layout->dtype = source->element.name;
    layout->element_bytes = source->element.size;
    layout->shape = source->shape;
    rchan_status status =
        measure_row(&layout->row_bytes, layout->element_bytes, layout->ndim, layout->shape);
    layout->bytes = layout->row_bytes * layout->shape[0];
    return status;
}

const rchan_layout *rchan_source_layout(const rchan_source *source) {
    return source ? &source->layout : NULL;
}

size_t rchan_source_shards(const rchan_source *source) {
    if (!source)
        return 0;
    return source->is_all_arrays ? source->file_count : source->shard_count;
}

rchan_status source_warn(rchan_source *source, const char *format, ...) {
    FREE_AUTO char *line = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0) {
        line = NULL;
        return fail_memory();
    }
    sanitize(line, ""); /* A newline in a file's name must not start another warning. */
    return string_append(&source->warning, "%s%s", source->warning ? "\n" : "", line);
}

const char *rchan_source_warning(const rchan_source *source) {
    return source && source->warning ? source->warning : "";
}

const char *rchan_source_unapplied(const rchan_source *source) {
    return source && source->unapplied ? source->unapplied : "";
}

rchan_layout source_layout_of(const rchan_source *source, int64_t rows,
                              int64_t shape[static RCHAN_MAX_NDIM]) {
    rchan_layout layout = source->layout;
    layout.shape = memcpy(shape, source->shape, sizeof source->shape);
    layout.bytes = rows * layout.row_bytes;
    shape[0] = rows;
    return layout;
}

size_t source_block_of(const rchan_source *source, int64_t row) {
    return count_up_to(row, source->block_starts, source->later_blocks, sizeof row);
}

rchan_range source_block_rows(const rchan_source *source, size_t block) {
    return (rchan_range){block ? source->block_starts[block - 1] : 0,
                         block < source->later_blocks ? source->block_starts[block]
                                                      : source->shape[0]};
}

/* Taking the last shard that starts at or before the row skips any empty shards. */
const struct shard *source_shard_of(const rchan_source *source, int64_t row) {
    return &source->shards[count_up_to(row, &source->shards->first_row, source->shard_count,
                                       sizeof(struct shard)) -
                           1];
}

rchan_range source_chunk_of(const rchan_source *source, int64_t row) {
    const struct shard *shard = source_shard_of(source, row);
    int64_t inside = row - shard->first_row;
    if (inside >= shard->rows) /* the row is padding between two arrays */
        return (rchan_range){row, row + 1};
    int64_t first = inside - inside % MAX(shard->chunk_rows, 1);
    int64_t end = first + MIN(MAX(shard->chunk_rows, 1), shard->rows - first);
    if (shard->chunk_count) {
        size_t index = count_up_to(inside, shard->chunk_ends, shard->chunk_count, sizeof(int64_t));
        first = index ? shard->chunk_ends[index - 1] : 0;
        end = shard->chunk_ends[index];
    }
    return (rchan_range){shard->first_row + first, shard->first_row + end};
}

/* The rest of this file converts a source to and from a value. The fields are positional, so each
 * add_ function and its unpack_ function must list them in the same order. */

/* Returns an item for the text, or nil if it is NULL. */
static rchan_item optional(const char *text) { return text ? RCHAN_ITEM(text) : (rchan_item){0}; }

static void add_numbers(struct builder *list, const int64_t *numbers, size_t count) {
    RCHAN_AUTO rchan_value *bytes = NULL;
    if (!list->status)
        list->status =
            rchan_bytes_new(&bytes, count ? numbers : &(int64_t){0}, count * sizeof *numbers);
    BUILDER_ADD(list, NULL, bytes);
}

static size_t count_numbers(const rchan_value *bytes) {
    return rchan_value_length(bytes) / sizeof(int64_t);
}

/* Copies a shape out of a value, whose bytes may not be aligned. Returns the number of axes. */
static int copy_axes(int64_t out[static RCHAN_MAX_NDIM], const rchan_value *bytes) {
    size_t count = MIN(count_numbers(bytes), RCHAN_MAX_NDIM);
    if (count)
        memcpy(out, rchan_value_bytes(bytes), count * sizeof *out);
    return (int)count;
}

static void add_options(struct builder *whole, const rchan_source_options *options) {
    struct builder list = {.is_list = true};
    builder_add(&list, NULL, optional(options->format));
    builder_add(&list, NULL, optional(options->dataset));
    builder_add(&list, NULL, optional(options->columns));
    builder_add(&list, NULL, optional(options->dtype));
    add_numbers(&list, options->row_shape, options->row_ndim);
    BUILDER_ADD(&list, NULL, options->offset);
    for (size_t i = 0; i < options->conversion_count; i++) {
        builder_add(&list, NULL, optional(options->conversions[i].name));
        builder_add(&list, NULL, optional(options->conversions[i].astype));
        builder_add(&list, NULL, optional(options->conversions[i].fill));
    }
    builder_nest(whole, NULL, &list);
}

static void add_shard(struct builder *shards, const struct shard *shard) {
    struct builder list = {.is_list = true};
    BUILDER_ADD(&list, NULL, shard->path);
    BUILDER_ADD(&list, NULL, shard->format);
    builder_add(&list, NULL, optional(shard->name));
    BUILDER_ADD(&list, NULL, shard->first_row);
    BUILDER_ADD(&list, NULL, shard->rows);
    BUILDER_ADD(&list, NULL, shard->row_bytes);
    BUILDER_ADD(&list, NULL, shard->offset);
    BUILDER_ADD(&list, NULL, shard->is_plain);
    BUILDER_ADD(&list, NULL, shard->by_rows);
    BUILDER_ADD(&list, NULL, shard->stamp.size);
    BUILDER_ADD(&list, NULL, shard->stamp.modified_ns);
    BUILDER_ADD(&list, NULL, shard->chunk_rows);
    add_numbers(&list, shard->chunk_ends, shard->chunk_count);
    BUILDER_ADD(&list, NULL, shard->is_constant);
    add_numbers(&list, shard->constant, 2);
    add_numbers(&list, (const int64_t *)shard->cells,
                shard->cell_count * sizeof *shard->cells / sizeof(int64_t));
    builder_nest(shards, NULL, &list);
}

rchan_status source_pack(rchan_value **out, const rchan_source *source) {
    struct builder whole = {.is_list = true};
    struct builder shards = {.is_list = true};
    add_options(&whole, &source->options);
    BUILDER_ADD(&whole, NULL, source->element.name);
    BUILDER_ADD(&whole, NULL, source->any_column_major);
    BUILDER_ADD(&whole, NULL, source->any_encoded);
    BUILDER_ADD(&whole, NULL, source->is_all_arrays);
    add_numbers(&whole, source->block_starts, source->later_blocks);
    add_numbers(&whole, source->shape, source->layout.ndim);
    for (size_t i = 0; i < source->shard_count; i++)
        add_shard(&shards, &source->shards[i]);
    builder_nest(&whole, NULL, &shards);
    BUILDER_ADD(&whole, NULL, source->column_count);
    return builder_finish(out, &whole);
}

/* Returns the text at an index, or NULL if the item is nil. The caller releases it. */
static const char *text_at(const rchan_value *list, size_t index) {
    const char *text = NULL;
    RCHAN_AUTO rchan_value *item = NULL;
    if (!rchan_value_at(list, index, &item) && rchan_value_kind(item) == RCHAN_KIND_TEXT)
        rchan_unpack(item, &text);
    return text;
}

static rchan_status unpack_options(rchan_source **out, const rchan_value *list) {
    RCHAN_AUTO const char *format = text_at(list, 0);
    RCHAN_AUTO const char *dataset = text_at(list, 1);
    RCHAN_AUTO const char *columns = text_at(list, 2);
    RCHAN_AUTO const char *dtype = text_at(list, 3);
    RCHAN_AUTO rchan_value *axes = NULL;
    int64_t row_shape[RCHAN_MAX_NDIM];
    rchan_source_options options = {format, dataset, columns, dtype, 0, row_shape};
    TRY(rchan_value_at(list, 4, &axes));
    TRY(rchan_value_at(list, 5, &options.offset));
    options.row_ndim = copy_axes(row_shape, axes);
    TRY(source_new(out, &options));
    for (size_t i = 6; i < rchan_value_length(list); i += 3) {
        RCHAN_AUTO const char *name = text_at(list, i);
        RCHAN_AUTO const char *astype = text_at(list, i + 1);
        RCHAN_AUTO const char *fill = text_at(list, i + 2);
        TRY(add_conversion(*out, (rchan_conversion){name, astype, fill}));
    }
    return RCHAN_OK;
}

static rchan_status unpack_shard(rchan_source *source, const rchan_value *shards, size_t index) {
    RCHAN_AUTO const char *path = NULL;
    RCHAN_AUTO const char *format = NULL;
    RCHAN_AUTO const char *name = NULL;
    RCHAN_AUTO rchan_value *named = NULL;
    RCHAN_AUTO rchan_value *ends = NULL;
    RCHAN_AUTO rchan_value *constant = NULL;
    RCHAN_AUTO rchan_value *cells = NULL;
    struct shard shard = {0};
    TRY(rchan_value_at(shards, index, &path, &format, &named, &source->shape[0], &shard.rows,
                       &shard.row_bytes, &shard.offset, &shard.is_plain, &shard.by_rows,
                       &shard.stamp.size, &shard.stamp.modified_ns, &shard.chunk_rows, &ends,
                       &shard.is_constant, &constant, &cells));
    if (rchan_value_kind(named) == RCHAN_KIND_TEXT)
        TRY(rchan_unpack(named, &name));
    shard.path = (char *)path;
    shard.format = (char *)format;
    shard.name = (char *)name;
    shard.chunk_ends = (int64_t *)rchan_value_bytes(ends); /* unaligned, but only copied */
    shard.chunk_count = count_numbers(ends);
    memcpy(shard.constant, rchan_value_bytes(constant), sizeof shard.constant);
    shard.cells = (struct key_cell *)rchan_value_bytes(cells);
    shard.cell_count = rchan_value_length(cells) / sizeof *shard.cells;
    return source_append(source, shard);
}

rchan_status source_unpack(rchan_source **out, const rchan_value *value) {
    RCHAN_AUTO rchan_value *options = NULL;
    RCHAN_AUTO const char *dtype = NULL;
    RCHAN_AUTO rchan_value *axes = NULL;
    RCHAN_AUTO rchan_value *blocks = NULL;
    RCHAN_AUTO rchan_value *shards = NULL;
    RCHAN_AUTO rchan_source *source = NULL;
    STORED_AUTO struct stored_array row = {0};
    bool any_column_major = false;
    bool any_encoded = false;
    bool is_all_arrays = false;
    size_t column_count = 0;
    TRY(rchan_unpack(value, &options, &dtype, &any_column_major, &any_encoded, &is_all_arrays,
                     &blocks, &axes, &shards, &column_count));
    TRY(unpack_options(&source, options));
    TRY(element_parse(&row.element, dtype));
    source->any_column_major = any_column_major;
    source->any_encoded = any_encoded;
    source->is_all_arrays = is_all_arrays;
    source->column_count = column_count;
    for (size_t i = 0; i < count_numbers(blocks); i++) {
        int64_t start = 0;
        memcpy(&start, (const char *)rchan_value_bytes(blocks) + i * sizeof start, sizeof start);
        TRY(source_add_block(source, start));
    }
    int ndim = copy_axes(row.description.shape, axes);
    TRY(source_set_row(source, &row.element, ndim, row.description.shape));
    for (size_t i = 0; i < rchan_value_length(shards); i++)
        TRY(unpack_shard(source, shards, i));
    TRY(source_finish(source));
    return retain_into(out, source);
}
