#include "loaders/source/source.h"

#include "loaders/base/support.h"

static void source_destroy(void *handle) {
    rchan_source *source = handle;
    element_clear(&source->element);
    string_list_clear(&source->folders);
    free(source->warning);
    free((char *)source->options.dataset);
    free((char *)source->options.columns);
    free((char *)source->options.dtype);
    free((char *)source->options.format);
    for (size_t i = 0; i < source->shard_count; i++) {
        free(source->shards[i].path);
        free(source->shards[i].format);
        free(source->shards[i].name);
        free(source->shards[i].chunk_ends);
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
}

static void *copy_of(const void *data, size_t size, bool *failed) {
    void *copy = size ? malloc(size) : NULL;
    *failed |= size && !copy;
    return copy ? memcpy(copy, data, size) : NULL;
}

static char *copy_text(const char *text, bool *failed) {
    return copy_of(text, text ? strlen(text) + 1 : 0, failed);
}

rchan_status source_new(rchan_source **out, const rchan_source_options *options) {
    rchan_status status = rchan_handle_new((void **)out, sizeof **out, source_destroy);
    if (status)
        return status;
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
    return failed ? fail_allocation() : RCHAN_OK;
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
    return failed ? fail_allocation() : RCHAN_OK;
}

struct shard shard_described(const struct container *container, const char *path) {
    const rchan_stored_array *told = &container->array.told;
    struct extent extent = stored_extent(&container->array, 0);
    return (struct shard){.path = (char *)path,
                          .format = (char *)container->format->table->name,
                          .name = (char *)container->name,
                          .rows = told->shape[0],
                          .stamp = container->stamp,
                          .row_bytes = container->array.row_bytes,
                          .offset = told->offset,
                          .is_plain = !extent.host_reason,
                          .by_rows = extent.by_rows,
                          .chunk_rows = told->encoded ? told->chunk_rows : 0,
                          .chunk_ends = (int64_t *)told->chunk_ends,
                          .chunk_count = told->encoded ? told->chunk_count : 0};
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
    shard.first_row = source->shape[0];
    source->shards[source->shard_count++] = shard;
    if (__builtin_add_overflow(source->shape[0], shard.rows, &source->shape[0]))
        return rchan_fail_with(RCHAN_LIMIT, "the shards have more than 2^63 rows in all");
    return failed ? fail_allocation() : RCHAN_OK;
}

rchan_status source_add_block(rchan_source *source, int64_t first_row) {
    TRY(grow(&source->block_starts, source->later_blocks, sizeof first_row));
    source->block_starts[source->later_blocks++] = first_row;
    return RCHAN_OK;
}

rchan_status source_finish(rchan_source *source) {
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

const char *rchan_source_warning(const rchan_source *source) {
    return source && source->warning ? source->warning : "";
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

/* The last shard that starts at or before the row, which passes over empty ones. */
const struct shard *source_shard_of(const rchan_source *source, int64_t row) {
    return &source->shards[count_up_to(row, &source->shards->first_row, source->shard_count,
                                       sizeof(struct shard)) -
                           1];
}

rchan_range source_chunk_of(const rchan_source *source, int64_t row) {
    const struct shard *shard = source_shard_of(source, row);
    int64_t inside = row - shard->first_row;
    if (inside >= shard->rows) /* it is padding */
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
