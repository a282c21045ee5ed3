/* Making a source of one array: which arrays of each file are shards, and whether they fit
 * together. */
#include "loaders/base/support.h"
#include "loaders/source/catalog.h"
#include "loaders/source/discover.h"
#include "loaders/source/manifest.h"
#include "loaders/source/names.h"
#include "loaders/source/source.h"

/* The source so far, and the shard that the others must match. */
struct survey {
    rchan_source *source;
    char *model, *reference_columns;
    int64_t reference_rows;
    bool reference_width_unknown;
};

static void open_state_clear(const struct survey *survey) {
    rchan_release(survey->source);
    free(survey->model);
    free(survey->reference_columns);
}

static char *title_of(const struct container *container) {
    const char *path = container->file.path;
    return container->name ? string_format("%s[%s]", path, container->name) : strdup(path);
}

/* An empty table cannot tell how long its lists would be. */
static bool width_is_unknown(const struct stored_array *array) {
    return array->told.columns && !array->told.shape[0] && !array->row_bytes;
}

static rchan_status adopt(struct survey *survey, const struct container *container) {
    const struct stored_array *array = &container->array;
    free(survey->model);
    survey->model = title_of(container);
    survey->reference_rows = array->told.shape[0];
    survey->reference_width_unknown = width_is_unknown(array);
    if (!survey->model)
        return fail_allocation();
    return source_set_row(survey->source, &array->element, array->told.ndim, array->told.shape);
}

static rchan_status check_columns(struct survey *survey, const char *columns) {
    if (columns && !survey->reference_columns && !(survey->reference_columns = strdup(columns)))
        return fail_allocation();
    if (!columns || !strcmp(columns, survey->reference_columns))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_TYPE,
                           "its columns are %.300s, but an earlier shard's are %.300s; name those "
                           "to load, in order, with --columns",
                           columns, survey->reference_columns);
}

static rchan_status check_match(const struct survey *survey, const struct stored_array *array) {
    const rchan_source *source = survey->source;
    const rchan_stored_array *told = &array->told;
    if (strcmp(array->element.name, source->element.name) != 0)
        return rchan_fail_with(RCHAN_TYPE,
                               "%.500s, but %s is %.500s; all shards must have one dtype",
                               array->element.name, survey->model, source->element.name);
    int64_t shape[RCHAN_MAX_NDIM];
    int ndim = source_layout_of(source, survey->reference_rows, shape).ndim;
    if (width_is_unknown(array) || survey->reference_width_unknown ||
        (told->ndim == ndim && !memcmp(told->shape + 1, shape + 1, (ndim - 1) * sizeof *shape)))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_TYPE, "shape %s, but %s has %s; shards may differ only in axis 0",
                           shape_text(told->ndim, told->shape).text, survey->model,
                           shape_text(ndim, shape).text);
}

/* For the array that the container has described. */
static rchan_status add_shard(struct survey *survey, const struct container *container) {
    rchan_source *source = survey->source;
    const rchan_stored_array *told = &container->array.told;
    FREE_AUTO char *title = title_of(container);
    FREE_AUTO char *path = path_absolute(container->file.path);
    if (!title || !path)
        return fail_allocation();
    if (!told->ndim)
        return rchan_fail_with(RCHAN_TYPE, "%s: its shape is (), which has no rows; %s", title,
                               container->name ? "load it with --all"
                                               : "save it with at least one axis");
    if (source->options.columns && !told->columns)
        return rchan_fail_with(RCHAN_INVALID,
                               "%s: it is %s, which has no named columns; leave out --columns",
                               title, container->format->table->name);
    rchan_status status = check_columns(survey, told->columns);
    if (status || (survey->model && (status = check_match(survey, &container->array))))
        return prefix_error(status, title);
    if ((!survey->model || survey->reference_width_unknown) && (status = adopt(survey, container)))
        return status;
    source->any_column_major |= told->fortran_order;
    source->any_encoded |= told->encoded;
    return source_append(source, shard_described(container, path));
}

static rchan_status add_array(struct survey *survey, struct container *container,
                              const char *name) {
    rchan_status status = container_describe(container, name);
    return status ? status : add_shard(survey, container);
}

static rchan_status fail_dataset_name(const char *path, const char *wanted, const struct texts *names) {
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

/* A name that exists is taken as it is, and spares a large file the listing. */
static rchan_status add_named_arrays(struct survey *survey, struct container *container) {
    const char *wanted = survey->source->options.dataset;
    rchan_status status = wanted ? add_array(survey, container, wanted) : RCHAN_NOT_FOUND;
    STRING_LIST_AUTO struct texts names = {0};
    if (status != RCHAN_NOT_FOUND || (status = container_list(container, &names)))
        return status;
    names_sort(names.at, names.count);
    size_t before = survey->source->shard_count;
    for (size_t i = 0; !status && i < names.count; i++)
        if (wanted ? name_matches(wanted, names.at[i]) : names.count == 1)
            status = add_array(survey, container, names.at[i]);
    if (!status && survey->source->shard_count == before)
        return fail_dataset_name(container->file.path, wanted, &names);
    return status;
}

static rchan_status add_file(struct survey *survey, const char *path) {
    static const rchan_io_options unused;
    const rchan_source_options *options = &survey->source->options;
    CONTAINER_AUTO struct container container = {0};
    rchan_status status = container_open(&container, path, &unused);
    if (status || (status = container_enter(&container, NULL, options)))
        return status;
    if (container.table->list)
        return add_named_arrays(survey, &container);
    if (options->dataset)
        return rchan_fail_with(RCHAN_INVALID,
                               "%s: it is %s, which has no named arrays; leave out --dataset", path,
                               container.format->table->name);
    return add_array(survey, &container, NULL);
}

static rchan_status add_searched_folder(rchan_source *source, const char *folder) {
    FREE_AUTO char *path = path_absolute(folder);
    rchan_status status = path ? manifest_check_whole(folder) : fail_allocation();
    return status ? status : string_list_add(&source->folders, path);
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
    const char *format = options->format  ? options->format
                         : options->dtype ? raw_format.name
                                          : NULL;
    return format ? format_named(wanted, format) : RCHAN_OK;
}

rchan_status source_discover(rchan_source **out, struct choice *found, const char *const *paths,
                             size_t count, const rchan_source_options *options) {
    static const rchan_source_options defaults;
    options = options ? options : &defaults;
    TRY(source_check_options(&found->wanted, options));
    found->wants_names |= options->dataset != NULL;
    TRY(discover(found, paths, count));
    TRY(source_new(out, options));
    for (size_t i = 0; i < count; i++)
        if (path_is_folder(paths[i]))
            TRY(add_searched_folder(*out, paths[i]));
    (*out)->warning = choice_warning(found);
    return RCHAN_OK;
}

/* A file may lack the named array only in a checkpoint, where just one file has it. So if one does
 * lack it, at most that one has been added. */
static rchan_status add_files(struct survey *survey, const struct choice *found) {
    const rchan_source_options *options = &survey->source->options;
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < found->shards.count; i++)
        status = add_file(survey, found->shards.at[i]);
    if (status != RCHAN_NOT_FOUND || !options->dataset || found->shards.count == 1)
        return status;
    FREE_AUTO char *error = strdup(rchan_error());
    const char *holder = NULL;
    if (catalog_find_file(&holder, found, options) == RCHAN_NOT_FOUND || !error)
        return RCHAN_NOT_FOUND;
    if (!holder)
        return rchan_fail_with(status, "%s", error);
    return survey->source->shard_count ? RCHAN_OK : add_file(survey, holder);
}

/* The tensors of a checkpoint are not parts of one array, unless a pattern says that they are. With
 * no index, the files may after all be data beside a config.json. */
static rchan_status check_join(rchan_source *source, const struct choice *found) {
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
    if (found->is_model && !source->warning)
        source->warning = string_format("%s and %s were joined, though they may be two versions of "
                                        "a model's weights; if so, give one of them as the source",
                                        one, other);
    return RCHAN_OK;
}

rchan_status rchan_source_open_with(rchan_source **out, const char *const *paths, size_t count,
                                    const rchan_source_options *options) {
    if (!out || !paths || !count)
        return rchan_fail_with(RCHAN_INVALID,
                               "rchan_source_open needs an out, and one or more paths");
    FREE_AUTO char *error_before = strdup(rchan_error());
    SELECTION_AUTO struct choice found = {0};
    __attribute__((cleanup(open_state_clear))) struct survey survey = {0};
    TRY(source_discover(&survey.source, &found, paths, count, options));
    TRY(add_files(&survey, &found));
    TRY(check_join(survey.source, &found));
    TRY(source_finish(survey.source));
    return restore_error(hand_out(out, survey.source), error_before);
}

rchan_status rchan_source_open(rchan_source **out, const char *const *paths, size_t count) {
    return rchan_source_open_with(out, paths, count, NULL);
}
