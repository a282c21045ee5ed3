/* Adds the columns and partition keys of a table's files to a catalog; see columns.h. */
#include "loaders/source/columns.h"

#include "loaders/base/support.h"
#include "loaders/source/hive.h"
#include "loaders/source/names.h"

/* A pattern that is some column's exact name chooses only that column, even if it looks like a
 * glob. The answer is kept, because a table can have thousands of columns, patterns and files. */
static enum name_match match_column(const struct catalog *catalog, struct catalog_entry *entry) {
    if (entry->is_matched)
        return entry->match;
    entry->is_matched = true;
    entry->match = catalog->pattern_count ? UNWANTED_ARRAY : MATCHED_ARRAY;
    for (size_t i = 0; entry->match != NAMED_ARRAY && i < catalog->pattern_count; i++) {
        const char *pattern = catalog->patterns[i];
        if (!strcmp(pattern, entry->name))
            entry->match = NAMED_ARRAY;
        else if (name_matches(pattern, entry->name) && !catalog_find(catalog, pattern))
            entry->match = name_is(pattern, entry->name) ? NAMED_ARRAY : MATCHED_ARRAY;
    }
    return entry->match;
}

static bool is_column_wanted(const struct catalog *catalog, struct catalog_entry *entry) {
    return match_column(catalog, entry) != UNWANTED_ARRAY && !entry->left_out;
}

/* Leaves a column out of every file, for the reason in this thread's error message. Fails with
 * `status` instead if the column was named. */
static rchan_status leave_out(struct catalog_entry *entry, rchan_status status) {
    if (entry->match == NAMED_ARRAY)
        return status;
    catalog_drop_parts(entry);
    entry->left_out = strdup(rchan_error());
    return entry->left_out ? RCHAN_OK : fail_memory();
}

static rchan_status add_column(struct catalog *catalog, struct catalog_entry *entry,
                               struct container *container, size_t file) {
    rchan_status status = container_describe(container, entry->name);
    struct shard part = shard_described(container, catalog->absolute_paths.at[file]);
    if (part.rows && container_is_all_null(container)) {
        part.is_constant = true;
        part.row_bytes = 0;
        return catalog_add_part(catalog, entry, part, NULL);
    }
    if (is_not_an_array(status, container))
        return leave_out(entry, status);
    TRY(status);
    if (entry->shape && !catalog_has_same_rows(entry, &container->array.description))
        return leave_out(
            entry,
            rchan_fail_with(RCHAN_TYPE,
                            "%s: the rows of the column '%s' have shape %s, but in %s they have %s",
                            container->file.path, entry->name,
                            shape_text(container->array.description.ndim - 1,
                                       container->array.description.shape + 1)
                                .text,
                            catalog->files->shards.at[entry->type_file],
                            shape_text(entry->ndim - 1, entry->shape + 1).text));
    TRY(container_prefix_error(catalog_add_part(catalog, entry, part, &container->array),
                               container));
    return findings_add_shard(&catalog->findings, &entry->attributes, container);
}

/* `part` has the file's rows and chunks. */
static rchan_status add_key_part(struct catalog *catalog, struct catalog_entry *entry,
                                 struct shard part, const char *path) {
    struct converter converter;
    TRY(converter_for(&converter, catalog->options, entry->name, entry->key_dtype));
    TRY(hive_key_value(part.constant, path, entry->name, &converter, catalog->options));
    STORED_AUTO struct stored_array array = {
        .description = {converter.to.name, 1, {part.rows}, .encoded = true}};
    TRY(stored_validate(&array, 0));
    part.name = entry->name;
    part.row_bytes = array.row_bytes;
    part.is_constant = true;
    return catalog_add_part(catalog, entry, part, &array);
}

static rchan_status add_key(struct catalog *catalog, struct catalog_entry *entry,
                            const struct container *container, size_t file) {
    const char *path = catalog->files->shards.at[file];
    if (!entry->key_dtype)
        TRY(hive_key_dtype(&entry->key_dtype, &catalog->files->shards, entry->name));
    if (!entry->key_dtype)
        return leave_out(
            entry,
            rchan_fail_with(RCHAN_TYPE,
                            "%s: the partition column '%s' is text, which an array cannot hold",
                            path, entry->name));
    struct shard part = shard_described(container, catalog->absolute_paths.at[file]);
    rchan_status status = add_key_part(catalog, entry, part, path);
    return status ? rchan_fail_with(status, "%s[%s]: %s", path, entry->name, rchan_error())
                  : RCHAN_OK;
}

/* Counts the file's names, and gives the keys that it does not hold as columns. */
static rchan_status count_columns(struct string_list *keys, struct catalog *catalog,
                                  const struct string_list *names, size_t file) {
    struct catalog_entry *entry = NULL;
    for (size_t i = 0; i < names->count; i++)
        TRY(catalog_count_name(&entry, catalog, names->at[i], file));
    for (size_t i = 0; i < catalog->keys.count; i++) {
        entry = catalog_find(catalog, catalog->keys.at[i]);
        if (entry && entry->last_file == file)
            continue;
        TRY(catalog_count_name(&entry, catalog, catalog->keys.at[i], file));
        TRY(string_list_add(keys, entry->name));
    }
    return RCHAN_OK;
}

static rchan_status check_in_every_file(const struct catalog *catalog,
                                        const struct catalog_entry *entry, size_t file) {
    size_t first_file = catalog->entries->first_file;
    if (!entry->part_count || (entry->first_file == first_file && entry->last_file == file))
        return RCHAN_OK;
    char *const *paths = catalog->files->shards.at;
    return rchan_fail_with(RCHAN_NOT_FOUND,
                           "%s has no column '%s', but %s has; choose those that every file has "
                           "with --names",
                           paths[entry->last_file == file ? first_file : file], entry->name,
                           paths[entry->last_file]);
}

void columns_prepare(const struct catalog *catalog, struct container *container) {
    for (const struct catalog_entry *entry = catalog->entries; entry; entry = entry->hh.next)
        if (entry->part_count && !entry->key_dtype)
            container_describe(container, entry->name);
}

rchan_status columns_add_file(struct catalog *catalog, struct container *container, size_t file,
                              bool may_be_empty) {
    STRING_LIST_AUTO struct string_list names = {0};
    STRING_LIST_AUTO struct string_list keys = {0};
    TRY(container_list(container, &names));
    container_describe(container, ""); /* gives the file's rows and chunks even if it fails */
    if (!container->array.description.shape[0] && !may_be_empty)
        return RCHAN_OK;
    TRY(count_columns(&keys, catalog, &names, file));
    for (size_t i = 0; i < keys.count; i++) {
        struct catalog_entry *entry = catalog_find(catalog, keys.at[i]);
        if (is_column_wanted(catalog, entry))
            TRY(add_key(catalog, entry, container, file));
    }
    for (struct catalog_entry *entry = catalog->entries; entry; entry = entry->hh.next) {
        if (is_column_wanted(catalog, entry) && entry->last_file == file &&
            !string_list_has(&keys, entry->name))
            TRY(add_column(catalog, entry, container, file));
        TRY(check_in_every_file(catalog, entry, file));
    }
    return RCHAN_OK;
}

static rchan_status fill_with_nulls(struct shard *part, struct catalog_entry *entry,
                                    const rchan_source_options *options) {
    struct converter converter;
    TRY(converter_init(&converter, entry->element.name, NULL));
    for (size_t at = 0; at < sizeof part->constant; at += converter.to.size)
        TRY(conversion_null((char *)part->constant + at, &converter.to, entry->name, options,
                            "every row"));
    if (__builtin_add_overflow(entry->shape[0], part->rows, &entry->shape[0]))
        return rchan_fail_with(RCHAN_LIMIT, "the shards have more than 2^63 rows in all");
    return measure_row(&part->row_bytes, converter.to.size, entry->ndim, entry->shape);
}

rchan_status columns_finish(const struct catalog *catalog, struct catalog_entry *entry,
                            struct container *container) {
    if (entry->part_count && !entry->shape) {
        rchan_status status = container_describe(container, entry->name);
        if (is_not_an_array(status, container))
            return leave_out(entry, status);
        TRY(status);
        TRY(catalog_set_type(entry, &container->array));
        entry->shape[0] = 0;
    }
    for (size_t i = 0; i < entry->part_count; i++) {
        struct shard *part = &entry->parts[i];
        rchan_status status = part->is_constant && !part->row_bytes
                                  ? fill_with_nulls(part, entry, catalog->options)
                                  : RCHAN_OK;
        if (status)
            return rchan_fail_with(status, "%s[%s]: %s", part->path, entry->name, rchan_error());
    }
    return RCHAN_OK;
}
