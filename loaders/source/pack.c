/* Sending a source to a worker, which then needs to find nothing for itself. */
#include "loaders/base/builder.h"
#include "loaders/base/support.h"
#include "loaders/source/source.h"

/* Nil for NULL. */
static rchan_item optional(const char *text) { return text ? RCHAN_ITEM(text) : (rchan_item){0}; }

static void add_numbers(struct record *list, const int64_t *numbers, size_t count) {
    RCHAN_AUTO rchan_value *bytes = NULL;
    if (!list->status)
        list->status =
            rchan_bytes_new(&bytes, count ? numbers : &(int64_t){0}, count * sizeof *numbers);
    BUILDER_ADD(list, NULL, bytes);
}

static size_t count_numbers(const rchan_value *bytes) {
    return rchan_value_length(bytes) / sizeof(int64_t);
}

/* Bytes in a value need not be aligned. */
static int copy_axes(int64_t out[static RCHAN_MAX_NDIM], const rchan_value *bytes) {
    size_t count = MIN(count_numbers(bytes), RCHAN_MAX_NDIM);
    if (count)
        memcpy(out, rchan_value_bytes(bytes), count * sizeof *out);
    return (int)count;
}

static void add_options(struct record *whole, const rchan_source_options *options) {
    struct record list = {.is_list = true};
    builder_add(&list, NULL, optional(options->format));
    builder_add(&list, NULL, optional(options->dataset));
    builder_add(&list, NULL, optional(options->columns));
    builder_add(&list, NULL, optional(options->dtype));
    add_numbers(&list, options->row_shape, options->row_ndim);
    BUILDER_ADD(&list, NULL, options->offset);
    builder_nest(whole, NULL, &list);
}

static void add_shard(struct record *shards, const struct shard *shard) {
    struct record list = {.is_list = true};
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
    builder_nest(shards, NULL, &list);
}

rchan_status source_pack(rchan_value **out, const rchan_source *source) {
    struct record whole = {.is_list = true};
    struct record shards = {.is_list = true};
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
    return builder_finish(out, &whole);
}

/* The text at an index, or NULL for nil. */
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
    rchan_status status = rchan_value_at(list, 4, &axes);
    if (status || (status = rchan_value_at(list, 5, &options.offset)))
        return status;
    options.row_ndim = copy_axes(row_shape, axes);
    return source_new(out, &options);
}

static rchan_status unpack_shard(rchan_source *source, const rchan_value *shards, size_t index) {
    RCHAN_AUTO const char *path = NULL;
    RCHAN_AUTO const char *format = NULL;
    RCHAN_AUTO const char *name = NULL;
    RCHAN_AUTO rchan_value *named = NULL;
    RCHAN_AUTO rchan_value *ends = NULL;
    struct shard shard = {0};
    rchan_status status =
        rchan_value_at(shards, index, &path, &format, &named, &source->shape[0], &shard.rows,
                       &shard.row_bytes, &shard.offset, &shard.is_plain, &shard.by_rows,
                       &shard.stamp.size, &shard.stamp.modified_ns, &shard.chunk_rows, &ends);
    if (status ||
        (rchan_value_kind(named) == RCHAN_KIND_TEXT && (status = rchan_unpack(named, &name))))
        return status;
    shard.path = (char *)path;
    shard.format = (char *)format;
    shard.name = (char *)name;
    shard.chunk_ends = (int64_t *)rchan_value_bytes(ends); /* which is only copied */
    shard.chunk_count = count_numbers(ends);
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
    rchan_status status = rchan_unpack(value, &options, &dtype, &any_column_major, &any_encoded,
                                       &is_all_arrays, &blocks, &axes, &shards);
    if (status || (status = unpack_options(&source, options)) ||
        (status = element_parse(&row.element, dtype)))
        return status;
    source->any_column_major = any_column_major;
    source->any_encoded = any_encoded;
    source->is_all_arrays = is_all_arrays;
    for (size_t i = 0; i < count_numbers(blocks); i++) {
        int64_t start = 0;
        memcpy(&start, (const char *)rchan_value_bytes(blocks) + i * sizeof start, sizeof start);
        TRY(source_add_block(source, start));
    }
    status = source_set_row(source, &row.element, copy_axes(row.told.shape, axes), row.told.shape);
    for (size_t i = 0; !status && i < rchan_value_length(shards); i++)
        status = unpack_shard(source, shards, i);
    return status || (status = source_finish(source)) ? status : hand_out(out, source);
}
