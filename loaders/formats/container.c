/* Opens a file through its format, and reads arrays from it; see container.h. */
#include "loaders/formats/container.h"

#include "loaders/base/support.h"
#include "loaders/formats/fortran_order.h"

/* Values are converted in parts of this size, so that they are still in the CPU's cache. */
#define CONVERTED_PART_BYTES (256 * KIB)

rchan_status container_open(struct container *container, const char *path,
                            const rchan_io_options *settings) {
    TRY(input_open(&container->input, path, settings));
    return file_stamp(&container->input.file, &container->stamp);
}

rchan_status container_prefix_error(rchan_status status, const struct container *container) {
    const char *path = container->input.file.path;
    if (status && container->name && strncmp(rchan_error(), path, strlen(path)) != 0)
        return rchan_fail_with(status, "%s[%s]: %s", path, container->name, rchan_error());
    return prefix_error(status, path);
}

static rchan_status open_format(struct container *container, const char *format) {
    rchan_shard_file *file = &container->file;
    TRY(shard_read(file, container->start, MIN(file->size, sizeof container->start), 0));
    TRY(format ? format_named(&container->format, format) : format_of(&container->format, file));
    TRY(format_load(&container->table, container->format));
    file->context = container->format->context;
    return container->table->open ? container->table->open(file) : RCHAN_OK;
}

rchan_status container_open_format(struct container *container, const char *format,
                                   const rchan_source_options *options) {
    rchan_shard_file *file = &container->file;
    *file = (rchan_shard_file){container->input.file.path,
                               container->input.file.descriptor,
                               container->stamp.size,
                               container->start,
                               options,
                               .lists_all = container->lists_all};
    return prefix_error(open_format(container, format), file->path);
}

static rchan_status take_name(const char *name, void *names) {
    return name ? string_list_add(names, name)
                : rchan_fail_with(RCHAN_INVALID, "an array's name is NULL");
}

rchan_status container_list(struct container *container, struct string_list *names) {
    return prefix_error(container->table->list(&container->file, take_name, names),
                        container->file.path);
}

static void select_array(struct container *container, const char *name) {
    if (container->array.is_converted)
        stored_clear(&container->unconverted);
    stored_clear(&container->array);
    container->name = name;
}

static const struct stored_array *array_in_file(const struct container *container) {
    return container->array.is_converted ? &container->unconverted : &container->array;
}

/* The Arrow plugin converts each column itself, and so a table needs nothing more. */
static rchan_status apply_astype(struct container *container) {
    struct stored_array *array = &container->array;
    const rchan_stored_array *description = &array->description;
    const rchan_source_options *options = container->file.options;
    if (!options || !options->conversion_count ||
        (description->columns && container->format->plugin))
        return RCHAN_OK;
    TRY(converter_for(&container->converter, options, container->name, array->element.name));
    if (!container->converter.changes)
        return RCHAN_OK;
    container->unconverted = *array;
    array->element = (struct element){0};
    array->is_converted = true;
    TRY(element_parse(&array->element, container->converter.to.name));
    return measure_row(&array->row_bytes, array->element.size, description->ndim,
                       description->shape);
}

rchan_status container_describe(struct container *container, const char *name) {
    struct stored_array *array = &container->array;
    select_array(container, name);
    rchan_status status = container->table->describe(&container->file, name, &array->description);
    if (!status && array->description.encoded && !container->table->read)
        status =
            rchan_fail_with(RCHAN_INVALID, "it is encoded, but its format has no read function");
    if (!status)
        status = stored_validate(array, container->file.size);
    return container_prefix_error(status ? status : apply_astype(container), container);
}

rchan_status container_list_attributes(struct container *container,
                                       const struct attribute_taker *taker) {
    const struct converter *converter = &container->converter;
    struct attribute unit = {COUNTED_TIME, converter->from.name, .comparison = COMPARE_STRICTLY};
    if (container->array.is_converted && strchr("mM", converter->from.kind) &&
        converter->to.kind == 'i')
        TRY(taker->take(&unit, taker->context));
    if (!container->format->plugin)
        return RCHAN_OK;
    const struct plugin_format *plugin = (const struct plugin_format *)container->table;
    return container_prefix_error(plugin->list_attributes(&container->file, taker), container);
}

size_t container_trailing_bytes(const struct container *container) {
    if (container->table == &npy_format)
        return container->file.size - stored_end(array_in_file(container));
    return container->table == &npz_format ? npz_trailing_bytes(&container->file) : 0;
}

size_t container_bytes_held(const struct container *container) {
    if (!container->table || !container->format->plugin)
        return 0;
    const struct plugin_format *plugin = (const struct plugin_format *)container->table;
    return plugin->bytes_held ? plugin->bytes_held(&container->file) : 0;
}

bool container_is_all_null(const struct container *container) {
    if (!container->format->plugin)
        return false;
    const struct plugin_format *plugin = (const struct plugin_format *)container->table;
    return plugin->is_all_null && plugin->is_all_null(&container->file);
}

char *container_title(const struct container *container) {
    const char *path = container->file.path;
    return container->name ? string_format("%s[%s]", path, container->name) : strdup(path);
}

void container_assume_plain(struct container *container, const char *name, size_t offset) {
    select_array(container, name);
    container->array.description.offset = offset;
}

/* Reads a part of the array into host memory, in the file's dtype but this machine's byte order. */
static rchan_status read_unconverted(struct container *container, struct read_context *context,
                                     rchan_io_path *path, struct extent extent, char *to) {
    const struct stored_array *array = array_in_file(container);
    rchan_range rows = {(int64_t)(extent.start / array->row_bytes),
                        (int64_t)((extent.start + extent.size) / array->row_bytes)};
    if (array->description.encoded)
        TRY(container->table->read(&container->file, rows, to));
    else if (array->description.fortran_order)
        TRY(fortran_order_read(array, &container->input.file, rows, to));
    else
        TRY(input_read_host(&container->input, context, path, to, extent.size,
                            extent.offset + extent.start));
    element_swap(&array->element, to, extent.size / array->element.size);
    return RCHAN_OK;
}

/* Converts the values that were read into the context's buffer. For a GPU, the results are written
 * straight into pinned slots. */
static rchan_status write_converted(const struct container *container, struct read_context *context,
                                    struct extent extent, char *to) {
    const struct converter *converter = &container->converter;
    size_t from_size = converter->from.size;
    size_t to_size = converter->to.size;
    size_t count = extent.size / from_size;
    size_t most = context_max_reserve(context) / to_size;
    for (size_t done = 0, part = 0; done < count; done += part) {
        char one_value[NUMBER_MAX_BYTES]; /* for a slot that is smaller than that */
        char *buffer = one_value;
        char *place = to + done * to_size;
        part = MIN(count - done, MAX(most, 1));
        if (most)
            TRY(context_reserve(context, place, part * to_size, &buffer));
        size_t fitting =
            convert_run(converter, buffer, to_size, context->rows.data + done * from_size, part);
        size_t stop = (done + fitting) * from_size;
        if (fitting < part)
            return convert_fail(
                converter, context->rows.data + stop,
                (int64_t)((extent.start + stop) / container->unconverted.row_bytes));
        if (!most)
            TRY(context_write(context, place, one_value, to_size));
    }
    return RCHAN_OK;
}

/* Reads an array whose bytes the CPU must decode, transpose, swap or convert. For a GPU, that work
 * is done in the context's own buffer and not in a pinned slot, because a slot may be smaller than
 * one row and should not be held during a slow decode. The extent counts the file's bytes. */
static rchan_status read_through_host(struct container *container, struct read_context *context,
                                      rchan_io_path *path, struct extent extent, char *to) {
    const struct stored_array *array = array_in_file(container);
    bool converts = container->array.is_converted;
    if (!converts && !context->device.gpu)
        return extent.size ? read_unconverted(container, context, path, extent, to) : RCHAN_OK;
    size_t granularity = extent.by_rows ? array->row_bytes : array->element.size;
    size_t most = container->input.settings->bounce_buffer_size;
    if (converts && !extent.by_rows && *path != RCHAN_PATH_POSIX_DIRECT)
        most = MIN(most, CONVERTED_PART_BYTES);
    most = MIN(extent.size, MAX(most / granularity, 1) * granularity);
    TRY(scratch_reserve(&context->rows, most));
    struct extent part = extent;
    for (size_t done = 0; done < extent.size; done += part.size) {
        char *place = to + done / array->element.size * container->array.element.size;
        part.start = extent.start + done;
        part.size = MIN(extent.size - done, most);
        TRY(read_unconverted(container, context, path, part, context->rows.data));
        TRY(converts ? write_converted(container, context, part, place)
                     : context_write(context, place, context->rows.data, part.size));
    }
    return RCHAN_OK;
}

rchan_status container_read(struct container *container, struct read_context *context, size_t start,
                            size_t size, char *to) {
    struct extent extent = stored_extent(&container->array, size);
    rchan_io_path path = RCHAN_PATH_POSIX_BUFFERED;
    extent.start = start;
    if (container->array.is_converted) {
        extent.start = start / container->converter.to.size * container->converter.from.size;
        extent.size = size / container->converter.to.size * container->converter.from.size;
    }
    rchan_status status = input_choose(&container->input, context, extent, &path);
    if (!status)
        status = extent.host_reason ? read_through_host(container, context, &path, extent, to)
                                    : input_read(&container->input, context, &path, to, size,
                                                 extent.offset + start);
    if (!status)
        context_count(context, path, size);
    return container_prefix_error(status, container);
}

void container_close(struct container *container) {
    if (container->table && container->table->close)
        container->table->close(&container->file);
    select_array(container, NULL);
    input_close(&container->input);
    *container = (struct container){0};
}
