/* Opens a source of one array. It reads each file's header, makes a shard of each array that the
 * options choose, and checks that all the shards have the same dtype and row shape. */
#include "abi/sized.h"
#include "loaders/base/support.h"
#include "loaders/source/catalog.h"
#include "loaders/source/discover.h"
#include "loaders/source/hive.h"
#include "loaders/source/matrix_keys.h"
#include "loaders/source/names.h"
#include "loaders/source/source.h"
#include "loaders/source/write.h"

/* The source so far, and the reference shard, which every later shard must match. That is the first
 * shard whose row width is known. */
struct open_state {
    rchan_source *source;
    char *reference; /* its file and array, for error messages */
    char *reference_columns;
    int64_t reference_rows;
    bool reference_width_unknown;
    struct attribute_list attributes; /* of the first shard that has rows */
    struct findings findings;
    struct matrix_keys keys;
};

static void open_state_clear(struct open_state *state) {
    attribute_list_clear(&state->attributes);
    findings_clear(&state->findings);
    matrix_keys_clear(&state->keys);
    rchan_release(state->source);
    free(state->reference);
    free(state->reference_columns);
}

/* A table with no rows cannot say how long the lists in its list column would be. */
static bool width_is_unknown(const struct stored_array *array) {
    return array->description.columns && !array->description.shape[0] && !array->row_bytes;
}

static rchan_status set_reference(struct open_state *state, const struct container *container) {
    const struct stored_array *array = &container->array;
    free(state->reference);
    state->reference = container_title(container);
    state->reference_rows = array->description.shape[0];
    state->reference_width_unknown = width_is_unknown(array);
    if (!state->reference)
        return fail_memory();
    return source_set_row(state->source, &array->element, array->description.ndim,
                          array->description.shape);
}

static rchan_status check_columns(struct open_state *state, const char *columns) {
    if (columns && !state->reference_columns) {
        state->reference_columns = strdup(columns);
        if (!state->reference_columns)
            return fail_memory();
    }
    if (!columns || !strcmp(columns, state->reference_columns))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_TYPE,
                           "its columns are %.300s, but an earlier shard's are %.300s; name those "
                           "to load, in order, with --columns",
                           columns, state->reference_columns);
}

static rchan_status check_match(const struct open_state *state, const struct stored_array *array) {
    const rchan_source *source = state->source;
    const rchan_stored_array *description = &array->description;
    if (strcmp(array->element.name, source->element.name) != 0)
        return rchan_fail_with(RCHAN_TYPE,
                               "%.500s, but %s is %.500s; all shards must have one dtype%s",
                               array->element.name, state->reference, source->element.name,
                               astype_advice(&array->element, &source->element));
    int64_t shape[RCHAN_MAX_NDIM];
    int ndim = source_layout_of(source, state->reference_rows, shape).ndim;
    if (width_is_unknown(array) || state->reference_width_unknown ||
        (description->ndim == ndim &&
         !memcmp(description->shape + 1, shape + 1, (ndim - 1) * sizeof *shape)))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_TYPE, "shape %s, but %s has %s; shards may differ only in axis 0",
                           shape_text(description->ndim, description->shape).text, state->reference,
                           shape_text(ndim, shape).text);
}

/* Checks the array that the container has selected, and appends it to the source. */
static rchan_status add_shard(struct open_state *state, struct container *container) {
    rchan_source *source = state->source;
    const rchan_stored_array *description = &container->array.description;
    FREE_AUTO char *title = container_title(container);
    FREE_AUTO char *path = path_absolute(container->file.path);
    if (!title || !path)
        return fail_memory();
    if (!description->ndim)
        return rchan_fail_with(RCHAN_TYPE, "%s: its shape is (), which has no rows; %s", title,
                               container->name ? "load it with --all"
                                               : "save it with at least one axis");
    if (source->options.columns && !description->columns)
        return rchan_fail_with(RCHAN_INVALID,
                               "%s: it is %s, which has no named columns; leave out --columns",
                               title, container->format->table->name);
    TRY(prefix_error(check_columns(state, description->columns), title));
    if (state->reference)
        TRY(prefix_error(check_match(state, &container->array), title));
    if (!state->reference || state->reference_width_unknown)
        TRY(set_reference(state, container));
    source->any_column_major |= description->fortran_order;
    source->any_encoded |= description->encoded;
    struct shard shard = shard_described(container, path);
    TRY(matrix_keys_set_cells(&shard, &state->keys, container));
    return source_append(source, shard);
}

static rchan_status add_array(struct open_state *state, struct container *container,
                              const char *name) {
    TRY(container_describe(container, name));
    TRY(add_shard(state, container));
    return findings_add_shard(&state->findings, &state->attributes, container);
}

static rchan_status fail_dataset_name(const char *path, const char *wanted,
                                      const struct string_list *names) {
    if (!names->count)
        return rchan_fail_with(RCHAN_NOT_FOUND, "%s: it has no array with rows", path);
    if (wanted)
        rchan_fail("%s: it has no array '%s'; choose with --dataset from", path, wanted);
    else
        rchan_fail("%s: it has %zu arrays; load them all with --all, or choose one with --dataset, "
                   "or several with a pattern such as "
                   "--dataset 'shard_*', from",
                   path, names->count);
    names_append_to_error(names);
    return wanted ? RCHAN_NOT_FOUND : RCHAN_INVALID;
}

/* Adds the arrays of a file that match the `dataset` option, or its only array if there is no such
 * option. The option is first tried as an exact name, which avoids listing a large file. */
static rchan_status add_named_arrays(struct open_state *state, struct container *container) {
    const char *wanted = state->source->options.dataset;
    rchan_status status = wanted ? add_array(state, container, wanted) : RCHAN_NOT_FOUND;
    STRING_LIST_AUTO struct string_list names = {0};
    if (status != RCHAN_NOT_FOUND)
        return status;
    TRY(container_list(container, &names));
    names_sort(names.at, names.count);
    size_t before = state->source->shard_count;
    for (size_t i = 0; i < names.count; i++)
        if (wanted ? name_matches(wanted, names.at[i]) : names.count == 1)
            TRY(add_array(state, container, names.at[i]));
    if (state->source->shard_count == before)
        return fail_dataset_name(container->file.path, wanted, &names);
    return RCHAN_OK;
}

static rchan_status add_file(struct open_state *state, const char *path) {
    static const rchan_io_options unused;
    const rchan_source_options *options = &state->source->options;
    CONTAINER_AUTO struct container container = {0};
    TRY(container_open(&container, path, &unused));
    TRY(container_open_format(&container, NULL, options));
    if (format_is_table(container.format) && !options->dataset)
        return add_array(state, &container, NULL);
    if (format_is_table(container.format) && options->columns)
        return rchan_fail_with(RCHAN_INVALID, "%s: give --dataset or --columns, but not both",
                               path);
    if (container.table->list)
        return add_named_arrays(state, &container);
    if (options->dataset)
        return rchan_fail_with(RCHAN_INVALID,
                               "%s: it is %s, which has no named arrays; leave out --dataset", path,
                               container.format->table->name);
    return add_array(state, &container, NULL);
}

static rchan_status add_searched_folder(rchan_source *source, const char *folder) {
    FREE_AUTO char *path = path_absolute(folder);
    TRY(path ? manifest_check_whole(folder) : fail_memory());
    return string_list_add(&source->folders, path);
}

rchan_status source_check_options(const struct format **wanted,
                                  const rchan_source_options *options) {
    STORED_AUTO struct stored_array trial = {0};
    if (options->row_ndim < 0 || options->row_ndim >= RCHAN_MAX_NDIM ||
        (options->row_ndim && !options->row_shape))
        return rchan_fail_with(RCHAN_INVALID, "the row shape must have 0 to %d axes",
                               RCHAN_MAX_NDIM - 1);
    for (int axis = 0; axis < options->row_ndim; axis++)
        if (options->row_shape[axis] < 0)
            return rchan_fail_with(RCHAN_INVALID, "axis %d of the row shape is negative", axis);
    if (options->dtype && element_parse(&trial.element, options->dtype))
        return RCHAN_INVALID;
    TRY(conversions_check(options));
    const char *format = options->format  ? options->format
                         : options->dtype ? raw_format.name
                                          : NULL;
    return format ? format_named(wanted, format) : RCHAN_OK;
}

rchan_status source_discover(rchan_source **out, struct selection *found, const char *const *paths,
                             size_t count, const rchan_source_options *options) {
    static const rchan_source_options defaults;
    options = options ? options : &defaults;
    TRY(source_check_options(&found->wanted, options));
    found->wants_names |= options->dataset != NULL;
    found->wants_raw = options->format && found->wanted->table == &raw_format;
    TRY(discover(found, paths, count));
    TRY(source_new(out, options));
    for (size_t i = 0; i < count; i++)
        if (path_is_folder(paths[i]))
            TRY(add_searched_folder(*out, paths[i]));
    for (size_t i = 0; i < found->warnings.count; i++)
        TRY(source_warn(*out, "%s", found->warnings.at[i]));
    return RCHAN_OK;
}

/* Adds every file. If one lacks the named array, that is an error unless the files are a
 * checkpoint, in which exactly one file has it. That file is then added, if it did not come earlier
 * in the list. */
static rchan_status add_files(struct open_state *state, const struct selection *found) {
    const rchan_source_options *options = &state->source->options;
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < found->shards.count; i++)
        status = add_file(state, found->shards.at[i]);
    if (status != RCHAN_NOT_FOUND || !options->dataset || found->shards.count == 1)
        return status;
    struct saved_error first;
    error_save(&first);
    const char *file = NULL;
    if (catalog_find_file(&file, found, options) == RCHAN_NOT_FOUND)
        return RCHAN_NOT_FOUND;
    if (!file)
        return rchan_fail_with(status, "%s", first.message);
    return state->source->shard_count ? RCHAN_OK : add_file(state, file);
}

/* Refuses to join the tensors of a checkpoint into one array, unless a glob asks for that. Files
 * that only look like a model's weights get a warning instead, because they may be data that
 * happens to lie beside a config.json. */
static rchan_status check_join(rchan_source *source, const struct selection *found) {
    const char *wanted = source->options.dataset;
    if (source->shard_count < 2 || (wanted && !name_is(wanted, source->shards[0].name)))
        return RCHAN_OK;
    const char *one = basename(source->shards[0].path);
    const char *other = basename(source->shards[1].path);
    if (found->indexes.count == 1 && wanted)
        return rchan_fail_with(RCHAN_TYPE,
                               "'%s' is in both %s and %s, but no two files of a checkpoint may "
                               "share a tensor",
                               wanted, one, other);
    if (found->indexes.count == 1)
        return rchan_fail_with(
            RCHAN_INVALID,
            "%s is the index of a checkpoint, and not of one array; load all its "
            "tensors with --all, or choose one with --dataset",
            found->indexes.at[0]);
    if (!found->is_model)
        return RCHAN_OK;
    return source_warn(source,
                       "%s and %s were joined, though they may be two versions of a model's "
                       "weights; if so, give one of them as the source",
                       one, other);
}

rchan_status source_open_one(rchan_source **out, const char *const *paths, size_t count,
                             const rchan_source_options *options, enum path_order order) {
    if (!out || !paths || !count)
        return rchan_fail_with(RCHAN_INVALID,
                               "rchan_source_open needs an out, and one or more paths");
    struct saved_error saved;
    error_save(&saved);
    SELECTION_AUTO struct selection found = {.order = order};
    __attribute__((cleanup(open_state_clear))) struct open_state state = {0};
    TRY(source_discover(&state.source, &found, paths, count, options));
    state.findings.compares_names = !state.source->options.dataset;
    TRY(matrix_keys_find(&state.keys, state.source, &found));
    TRY(add_files(&state, &found));
    TRY(check_join(state.source, &found));
    if (state.reference_columns && !state.source->options.columns && !state.source->options.dataset)
        TRY(hive_note_unapplied(&state.findings, &found, state.reference_columns));
    TRY(findings_report(&state.findings, state.source));
    TRY(source_finish(state.source));
    TRY(source_check_conversions(state.source, state.keys.columns ? state.keys.columns
                                                                  : state.reference_columns));
    return error_restore(&saved, retain_into(out, state.source));
}

rchan_status rchan_source_open_with_sized(rchan_source **out, const char *const *paths,
                                          size_t count, const rchan_source_options *options,
                                          size_t options_size) {
    rchan_source_options known;
    TRY(sized_read(&known, sizeof known, options, options_size));
    return source_open_one(out, paths, count, &known, PATHS_SORTED);
}

rchan_status rchan_source_open(rchan_source **out, const char *const *paths, size_t count) {
    return rchan_source_open_with(out, paths, count, NULL);
}
