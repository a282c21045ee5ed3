/* Opens a file through its format, and reads arrays from it; see container.h. */
#include "loaders/formats/container.h"

#include "loaders/base/support.h"
#include "loaders/formats/fortran_order.h"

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

rchan_status container_describe(struct container *container, const char *name) {
    struct stored_array *array = &container->array;
    stored_clear(array);
    container->name = name;
    rchan_status status = container->table->describe(&container->file, name, &array->description);
    if (!status && array->description.encoded && !container->table->read)
        status =
            rchan_fail_with(RCHAN_INVALID, "it is encoded, but its format has no read function");
    return container_prefix_error(status ? status : stored_validate(array, container->file.size),
                                  container);
}

rchan_status container_list_attributes(struct container *container,
                                       const struct attribute_taker *taker) {
    if (!container->format->plugin)
        return RCHAN_OK;
    const struct plugin_format *plugin = (const struct plugin_format *)container->table;
    return container_prefix_error(plugin->list_attributes(&container->file, taker), container);
}

size_t container_trailing_bytes(const struct container *container) {
    if (container->table == &npy_format)
        return container->file.size - stored_end(&container->array);
    return container->table == &npz_format ? npz_trailing_bytes(&container->file) : 0;
}

char *container_title(const struct container *container) {
    const char *path = container->file.path;
    return container->name ? string_format("%s[%s]", path, container->name) : strdup(path);
}

void container_assume_plain(struct container *container, const char *name, size_t offset) {
    stored_clear(&container->array);
    container->name = name;
    container->array.description.offset = offset;
}

static rchan_status read_rows(struct container *container, size_t start, size_t size, char *to) {
    const struct stored_array *array = &container->array;
    rchan_range rows = {(int64_t)(start / array->row_bytes),
                        (int64_t)((start + size) / array->row_bytes)};
    return array->description.encoded ? container->table->read(&container->file, rows, to)
                                      : fortran_order_read(array, &container->input.file, rows, to);
}

/* Reads an array whose bytes the CPU must decode, transpose or swap. For a GPU, that work is done
 * in the context's own buffer and not in a pinned slot, because a slot may be smaller than one row
 * and should not be held during a slow decode. */
static rchan_status read_through_host(struct container *container, struct read_context *context,
                                      rchan_io_path *path, struct extent extent, char *to) {
    const struct stored_array *array = &container->array;
    size_t granularity = extent.by_rows ? array->row_bytes : array->element.size;
    size_t most = extent.size;
    if (context->device.gpu) {
        most = MIN(most, MAX(container->input.settings->bounce_buffer_size / granularity, 1) *
                             granularity);
        TRY(scratch_reserve(&context->rows, most));
    }
    for (size_t done = 0, part = 0; done < extent.size; done += part) {
        char *buffer = context->device.gpu ? context->rows.data : to + done;
        size_t start = extent.start + done;
        part = MIN(extent.size - done, most);
        TRY(extent.by_rows ? read_rows(container, start, part, buffer)
                           : input_read_host(&container->input, context, path, buffer, part,
                                             extent.offset + start));
        element_swap(&array->element, buffer, part / array->element.size);
        if (context->device.gpu)
            TRY(context_write(context, to + done, buffer, part));
    }
    return RCHAN_OK;
}

rchan_status container_read(struct container *container, struct read_context *context, size_t start,
                            size_t size, char *to) {
    struct extent extent = stored_extent(&container->array, size);
    rchan_io_path path = RCHAN_PATH_POSIX_BUFFERED;
    extent.start = start;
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
    stored_clear(&container->array);
    input_close(&container->input);
    *container = (struct container){0};
}
