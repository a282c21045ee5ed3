/* Puts Hive partition keys among the columns of a table's one array; see matrix_keys.h. */
#include "loaders/source/matrix_keys.h"

#include "loaders/base/support.h"
#include "loaders/source/hive.h"

void matrix_keys_clear(struct matrix_keys *keys) {
    free(keys->columns);
    free(keys->chosen);
    string_list_clear(&keys->names);
    free(keys->cells);
}

/* Opens the first file, and gives its columns if it is a table. */
static rchan_status list_own_columns(struct string_list *names, struct container *container,
                                     const rchan_source *source, const struct selection *found) {
    static const rchan_io_options unused;
    TRY(container_open(container, found->shards.at[0], &unused));
    TRY(container_open_format(container, NULL, &source->options));
    return format_is_table(container->format) ? container_list(container, names) : RCHAN_OK;
}

/* A key's place in a row is its number among the columns, so each must be one element wide. */
static rchan_status check_no_lists(const struct matrix_keys *keys, struct container *container) {
    for (size_t i = 0; i < keys->names.count; i++)
        if (!container_describe(container, keys->names.at[i]) &&
            container->array.description.ndim > 1)
            return rchan_fail_with(RCHAN_TYPE,
                                   "%s: the column '%s' is a list, which cannot be joined to a "
                                   "partition column; load the table with --all",
                                   container->file.path, keys->names.at[i]);
    return RCHAN_OK;
}

static rchan_status choose_key(struct matrix_keys *out, const struct selection *found,
                               size_t column) {
    TRY(grow(&out->chosen, out->count, sizeof *out->chosen));
    struct chosen_key *key = &out->chosen[out->count++];
    *key = (struct chosen_key){column};
    TRY(hive_key_dtype(&key->dtype, &found->shards, out->names.at[column]));
    if (key->dtype)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_TYPE,
                           "%s: the partition column '%s' is text, which an array "
                           "cannot hold",
                           found->shards.at[0], out->names.at[column]);
}

static rchan_status replace_keys(struct matrix_keys *keys, rchan_source *source,
                                 const char *substitute) {
    if (!substitute)
        return rchan_fail_with(RCHAN_INVALID,
                               "--columns names only partition columns; add one that the files "
                               "hold, or load them with --all");
    FREE_AUTO char *columns = NULL;
    for (size_t i = 0, next = 0; i < keys->names.count; i++) {
        bool is_key = next < keys->count && keys->chosen[next].column == i;
        next += is_key;
        TRY(string_append(&columns, "%s%s", i ? "," : "", is_key ? substitute : keys->names.at[i]));
    }
    keys->columns = (char *)source->options.columns;
    source->options.columns = columns;
    columns = NULL;
    keys->cells = calloc(keys->count, sizeof *keys->cells);
    return keys->cells ? RCHAN_OK : fail_memory();
}

rchan_status matrix_keys_find(struct matrix_keys *out, rchan_source *source,
                              const struct selection *found) {
    STRING_LIST_AUTO struct string_list keys = {0};
    STRING_LIST_AUTO struct string_list own = {0};
    CONTAINER_AUTO struct container first = {0};
    if (source->options.columns)
        TRY(hive_find_keys(&keys, found));
    if (keys.count)
        TRY(list_own_columns(&own, &first, source, found));
    if (!own.count)
        return RCHAN_OK;
    FREE_AUTO char *text = strdup(source->options.columns);
    const char *substitute = NULL;
    if (!text)
        return fail_memory();
    for (char *rest = text; rest;) {
        const char *name = strsep(&rest, ",");
        TRY(string_list_add(&out->names, name));
        if (string_list_has(&keys, name) && !string_list_has(&own, name))
            TRY(choose_key(out, found, out->names.count - 1));
        else
            substitute = name;
    }
    if (!out->count)
        return RCHAN_OK;
    TRY(check_no_lists(out, &first));
    return replace_keys(out, source, substitute);
}

/* Without an astype a key takes the array's dtype, provided that this does not change its value. */
static rchan_status set_cell(struct key_cell *cell, const char *name, const char *key_dtype,
                             const struct container *container) {
    const char *path = container->file.path;
    const char *dtype = container->array.element.name;
    rchan_conversion conversion = conversion_for(container->file.options, name);
    struct converter converter;
    TRY(converter_init(&converter, key_dtype, conversion.astype ? conversion.astype : dtype));
    TRY(hive_key_value(cell->value, path, name, &converter, container->file.options));
    bool is_counted_date = converter.from.kind == 'M' && converter.to.kind != 'M';
    if (!strcmp(converter.to.name, dtype) &&
        (conversion.astype ||
         (!is_counted_date && hive_key_equals(cell->value, path, name, &converter))))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_TYPE,
                           "this partition column does not fit the %s of the other columns; give "
                           "them all one dtype with --astype",
                           dtype);
}

rchan_status matrix_keys_set_cells(struct shard *shard, struct matrix_keys *keys,
                                   struct container *container) {
    STRING_LIST_AUTO struct string_list own = {0};
    if (keys->count && format_is_table(container->format))
        TRY(container_list(container, &own));
    for (size_t i = 0; i < keys->count; i++) {
        const char *name = keys->names.at[keys->chosen[i].column];
        if (string_list_has(&own, name))
            return rchan_fail_with(RCHAN_TYPE,
                                   "%s: it holds the column '%s', which an earlier file has only "
                                   "in its path; load the table with --all",
                                   container->file.path, name);
        keys->cells[i].offset = (int64_t)(keys->chosen[i].column * container->array.element.size);
        rchan_status status = set_cell(&keys->cells[i], name, keys->chosen[i].dtype, container);
        if (status)
            return rchan_fail_with(status, "%s[%s]: %s", container->file.path, name, rchan_error());
    }
    shard->cells = keys->cells;
    shard->cell_count = keys->count;
    return RCHAN_OK;
}
