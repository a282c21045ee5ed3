/* Making a source from the shards' headers, and sending it to workers. */
#include "loaders/source/source.h"

#include "loaders/base/support.h"
#include "loaders/formats/npy.h"
#include "loaders/source/manifest.h"

#include <fcntl.h>
#include <unistd.h>

static void source_destroy(void *handle) {
    rchan_source *source = handle;
    element_clear(&source->element);
    paths_clear(&source->folders);
    for (size_t i = 0; i < source->shard_count; i++)
        free(source->shards[i].path);
}

static rchan_status source_new(rchan_source **out, size_t shards) {
    return rchan_handle_new((void **)out, sizeof **out + shards * sizeof(struct shard),
                            source_destroy);
}

static rchan_status set_element(rchan_source *source, const char *name, const char *descr,
                                char kind, size_t size) {
    source->element = (struct element){strdup(name), strdup(descr), kind, size, NULL, 0};
    return source->element.name && source->element.descr ? RCHAN_OK : fail_allocation();
}

/* Takes the shard's path, which is NULL if memory ran out. */
static rchan_status append(rchan_source *source, struct shard shard) {
    shard.first_row = source->shape[0];
    source->shards[source->shard_count++] = shard;
    if (__builtin_add_overflow(source->shape[0], shard.rows, &source->shape[0]))
        return rchan_fail_with(RCHAN_LIMIT, "the shards have more than 2^63 rows in all");
    return shard.path ? RCHAN_OK : fail_allocation();
}

static rchan_status finish(rchan_source **out, rchan_source *source) {
    rchan_layout *layout = &source->layout;
    layout->dtype = source->element.name;
    layout->element_bytes = source->element.size;
    layout->shape = source->shape;
    rchan_status status =
        measure_row(&layout->row_bytes, layout->element_bytes, layout->ndim, layout->shape);
    if (status)
        return status;
    layout->bytes = layout->row_bytes * layout->shape[0];
    return hand_out(out, source);
}

static rchan_status adopt_first(rchan_source *source, const struct stored_array *array) {
    const struct element *element = &array->element;
    source->layout.ndim = array->ndim;
    memcpy(source->shape + 1, array->shape + 1, (array->ndim - 1) * sizeof *array->shape);
    return set_element(source, element->name, element->descr, element->kind, element->size);
}

static rchan_status check_match(const rchan_source *source, const struct stored_array *array,
                                const char *path, const char *first_path) {
    if (strcmp(array->element.descr, source->element.descr) != 0)
        return rchan_fail_with(RCHAN_TYPE,
                               "%s: %.500s, but %s is %.500s; all shards must have one dtype", path,
                               array->element.name, first_path, source->element.name);
    int64_t shape[RCHAN_MAX_NDIM];
    int ndim = source_layout_of(source, source->shards[0].rows, shape).ndim;
    if (array->ndim == ndim && !memcmp(array->shape + 1, shape + 1, (ndim - 1) * sizeof *shape))
        return RCHAN_OK;
    return rchan_fail_with(
        RCHAN_TYPE, "%s: shape %s, but %s has %s; shards may differ only in axis 0", path,
        shape_text(array->ndim, array->shape).text, first_path, shape_text(ndim, shape).text);
}

static char *absolute(const char *path) {
    FREE_AUTO char *folder = *path == '/' ? NULL : getcwd(NULL, 0);
    return folder ? string_format("%s/%s", folder, path) : strdup(path);
}

static rchan_status note_folder(rchan_source *source, const char *folder) {
    FREE_AUTO char *path = absolute(folder);
    rchan_status status = path ? manifest_check_whole(folder) : fail_allocation();
    return status ? status : paths_add(&source->folders, path);
}

static rchan_status add_shard(rchan_source *source, const char *path, const char *first_path) {
    FILE_AUTO struct file file = {-1, path};
    STORED_AUTO struct stored_array array = {0};
    struct stamp stamp;
    rchan_status status = file_open(&file, path, O_RDONLY);
    if (status || (status = file_stamp(&file, &stamp)) ||
        (status = npy_describe(&array, &file, stamp.size)))
        return status;
    status = source->shard_count ? check_match(source, &array, path, first_path)
                                 : adopt_first(source, &array);
    source->any_column_major |= array.column_major;
    return status ? status
                  : append(source, (struct shard){absolute(path), 0, array.shape[0], stamp});
}

rchan_status rchan_source_open(rchan_source **out, const char *const *paths, size_t count) {
    if (!out || !paths || !count)
        return rchan_fail_with(RCHAN_INVALID,
                               "rchan_source_open needs an out, and one or more paths");
    PATHS_AUTO struct paths found = {0};
    RCHAN_AUTO rchan_source *source = NULL;
    rchan_status status = discover(&found, paths, count);
    if (status || (status = source_new(&source, found.count)))
        return status;
    for (size_t i = 0; !status && i < count; i++)
        if (path_is_folder(paths[i]))
            status = note_folder(source, paths[i]);
    for (size_t i = 0; !status && i < found.count; i++)
        status = add_shard(source, found.at[i], found.at[0]);
    return status ? status : finish(out, source);
}

const rchan_layout *rchan_source_layout(const rchan_source *source) {
    return source ? &source->layout : NULL;
}

size_t rchan_source_shards(const rchan_source *source) { return source ? source->shard_count : 0; }

rchan_layout source_layout_of(const rchan_source *source, int64_t rows,
                              int64_t shape[static RCHAN_MAX_NDIM]) {
    rchan_layout layout = source->layout;
    layout.shape = memcpy(shape, source->shape, sizeof source->shape);
    layout.bytes = rows * layout.row_bytes;
    shape[0] = rows;
    return layout;
}

static rchan_status pack_shards(rchan_value **out, const rchan_source *source) {
    FREE_AUTO rchan_item *items = calloc(source->shard_count, sizeof *items);
    rchan_status status = items ? RCHAN_OK : fail_allocation();
    size_t count = 0;
    for (; !status && count < source->shard_count; count++) {
        const struct shard *shard = &source->shards[count];
        rchan_value *packed = NULL;
        status = rchan_pack(&packed, shard->path, shard->rows, shard->stamp.size,
                            shard->stamp.modified_ns);
        items[count] = RCHAN_ITEM(packed);
    }
    if (!status)
        status = rchan_list_new(out, items, count);
    while (count)
        rchan_release(items[--count].as.pointer);
    return status;
}

rchan_status source_pack(rchan_value **out, const rchan_source *source) {
    const struct element *element = &source->element;
    RCHAN_AUTO rchan_value *shape = NULL;
    RCHAN_AUTO rchan_value *shards = NULL;
    rchan_item lengths[RCHAN_MAX_NDIM];
    for (int axis = 0; axis < source->layout.ndim; axis++)
        lengths[axis] = RCHAN_ITEM(source->shape[axis]);
    rchan_status status = rchan_list_new(&shape, lengths, source->layout.ndim);
    if (status || (status = pack_shards(&shards, source)))
        return status;
    return rchan_pack(out, element->name, element->descr, element->kind, element->size,
                      source->any_column_major, shape, shards);
}

static rchan_status unpack_shard(rchan_source *source, const rchan_value *shards, size_t index) {
    RCHAN_AUTO const char *path = NULL;
    struct shard shard = {0};
    rchan_status status = rchan_value_at(shards, index, &path, &shard.rows, &shard.stamp.size,
                                         &shard.stamp.modified_ns);
    if (status)
        return status;
    shard.path = strdup(path);
    return append(source, shard);
}

rchan_status source_unpack(rchan_source **out, const rchan_value *value) {
    RCHAN_AUTO const char *name = NULL;
    RCHAN_AUTO const char *descr = NULL;
    RCHAN_AUTO rchan_value *shape = NULL;
    RCHAN_AUTO rchan_value *shards = NULL;
    RCHAN_AUTO rchan_source *source = NULL;
    char kind = 0;
    size_t size = 0;
    bool any_column_major = false;
    rchan_status status =
        rchan_unpack(value, &name, &descr, &kind, &size, &any_column_major, &shape, &shards);
    if (status || (status = source_new(&source, rchan_value_length(shards))))
        return status;
    source->any_column_major = any_column_major;
    source->layout.ndim = (int)MIN(rchan_value_length(shape), RCHAN_MAX_NDIM);
    status = set_element(source, name, descr, kind, size);
    for (int axis = 1; !status && axis < source->layout.ndim; axis++)
        status = rchan_value_at(shape, axis, &source->shape[axis]);
    for (size_t i = 0; !status && i < rchan_value_length(shards); i++)
        status = unpack_shard(source, shards, i);
    return status ? status : finish(out, source);
}
