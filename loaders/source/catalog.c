/* Lists the named arrays in a set of files, and checks that they fit together; see catalog.h. */
#include "loaders/source/catalog.h"

#include "loaders/base/support.h"
#include "loaders/base/thread_pool.h"
#include "loaders/source/columns.h"
#include "loaders/source/hive.h"
#include "loaders/source/names.h"

#define ARRANGEMENTS                                                                             \
    "either every file has the same arrays, which are joined, or no two files share one, as in " \
    "a checkpoint"

void catalog_drop_parts(struct catalog_entry *entry) {
    while (entry->part_count)
        free(entry->parts[--entry->part_count].chunk_ends);
}

void catalog_clear(struct catalog *catalog) {
    struct catalog_entry *entry = catalog->entries;
    HASH_CLEAR(hh, catalog->entries);
    for (struct catalog_entry *next = NULL; entry; entry = next) {
        next = entry->hh.next;
        catalog_drop_parts(entry);
        element_clear(&entry->element);
        free(entry->shape);
        free(entry->parts);
        attribute_list_clear(&entry->attributes);
        free(entry->left_out);
        free(entry);
    }
    string_list_clear(&catalog->absolute_paths);
    string_list_clear(&catalog->keys);
    findings_clear(&catalog->findings);
}

struct catalog_entry *catalog_find(const struct catalog *catalog, const char *name) {
    struct catalog_entry *entry = NULL;
    HASH_FIND_STR(catalog->entries, name, entry);
    return entry;
}

static const char *path_of(const struct catalog *catalog, size_t file) {
    return catalog->files->shards.at[file];
}

rchan_status catalog_count_name(struct catalog_entry **out, struct catalog *catalog,
                                const char *name, size_t file) {
    struct catalog_entry *entry = catalog_find(catalog, name);
    if (!entry) {
        entry = calloc(1, sizeof *entry + strlen(name) + 1);
        if (!entry)
            return fail_memory();
        stpcpy(entry->name, name);
        entry->first_file = file;
        HASH_ADD_STR(catalog->entries, name, entry);
        if (!entry->hh.tbl) {
            free(entry);
            return fail_memory();
        }
    }
    entry->file_count++;
    entry->last_file = file;
    entry->first_without += entry->first_without == file;
    *out = entry;
    return RCHAN_OK;
}

rchan_status catalog_set_type(struct catalog_entry *entry, struct stored_array *array) {
    entry->type_file = entry->last_file;
    entry->ndim = array->description.ndim;
    entry->shape = calloc(entry->ndim + 1, sizeof *entry->shape);
    if (!entry->shape)
        return fail_memory();
    memcpy(entry->shape, array->description.shape, entry->ndim * sizeof *entry->shape);
    entry->element = array->element;
    array->element = (struct element){0};
    return RCHAN_OK;
}

bool catalog_has_same_rows(const struct catalog_entry *entry, const rchan_stored_array *array) {
    return array->ndim == entry->ndim &&
           !memcmp(array->shape + 1, entry->shape + 1, (array->ndim - 1) * sizeof *array->shape);
}

static rchan_status join_rows(struct catalog_entry *entry, const struct stored_array *array,
                              const char *first_path) {
    const rchan_stored_array *description = &array->description;
    if (strcmp(array->element.name, entry->element.name) != 0)
        return rchan_fail_with(RCHAN_TYPE,
                               "%.500s, but in %s it is %.500s; all shards must have one dtype%s",
                               array->element.name, first_path, entry->element.name,
                               astype_advice(&array->element, &entry->element));
    if (!description->ndim || !entry->ndim)
        return rchan_fail_with(RCHAN_TYPE,
                               "%s has it too, but an array of shape () has no axis to be joined "
                               "along; choose the others with --names",
                               first_path);
    if (!catalog_has_same_rows(entry, description))
        return rchan_fail_with(
            RCHAN_TYPE,
            "shape %s, but in %s its rows have shape %s; shards may differ only in axis 0",
            shape_text(description->ndim, description->shape).text, first_path,
            shape_text(entry->ndim - 1, entry->shape + 1).text);
    if (__builtin_add_overflow(entry->shape[0], description->shape[0], &entry->shape[0]))
        return rchan_fail_with(RCHAN_LIMIT, "the shards have more than 2^63 rows in all");
    return RCHAN_OK;
}

rchan_status catalog_add_part(struct catalog *catalog, struct catalog_entry *entry,
                              struct shard part, struct stored_array *array) {
    const int64_t *chunk_ends = part.chunk_ends;
    TRY(grow(&entry->parts, entry->part_count, sizeof part));
    if (array)
        TRY(entry->shape ? join_rows(entry, array, path_of(catalog, entry->type_file))
                         : catalog_set_type(entry, array));
    part.chunk_ends = NULL;
    if (part.chunk_count) {
        part.chunk_ends = calloc(part.chunk_count, sizeof *chunk_ends);
        if (!part.chunk_ends)
            return fail_memory();
        memcpy(part.chunk_ends, chunk_ends, part.chunk_count * sizeof *chunk_ends);
    }
    entry->parts[entry->part_count++] = part;
    catalog->any_encoded |= !array || array->description.encoded;
    return RCHAN_OK;
}

static enum name_match match_name(const struct catalog *catalog, const char *name) {
    enum name_match match = catalog->pattern_count ? UNWANTED_ARRAY : MATCHED_ARRAY;
    for (size_t i = 0; i < catalog->pattern_count; i++) {
        if (name_is(catalog->patterns[i], name))
            return NAMED_ARRAY;
        if (name_matches(catalog->patterns[i], name))
            match = MATCHED_ARRAY;
    }
    return match;
}

static rchan_status add_array(struct catalog *catalog, struct container *container,
                              const char *name, size_t file) {
    struct catalog_entry *entry = NULL;
    TRY(catalog_count_name(&entry, catalog, name, file));
    if (catalog->files->is_model && entry->file_count > 1)
        return rchan_fail_with(RCHAN_TYPE,
                               "'%s' is in both %s and %s, which look like two versions of a "
                               "model's weights; give one of them as the source",
                               name, path_of(catalog, entry->first_file), path_of(catalog, file));
    enum name_match match = match_name(catalog, name);
    if (match == UNWANTED_ARRAY || entry->left_out)
        return RCHAN_OK;
    rchan_status status = container_describe(container, entry->name);
    if (match == MATCHED_ARRAY && !entry->part_count && is_not_an_array(status, container)) {
        entry->left_out = strdup(rchan_error());
        return entry->left_out ? RCHAN_OK : fail_memory();
    }
    if (match == MATCHED_ARRAY && (status == RCHAN_UNSUPPORTED || status == RCHAN_NOT_FOUND))
        rchan_fail("%s; to do without it, choose the others with --names", rchan_error());
    TRY(status);
    struct shard part = shard_described(container, catalog->absolute_paths.at[file]);
    TRY(container_prefix_error(catalog_add_part(catalog, entry, part, &container->array),
                               container));
    return findings_add_shard(&catalog->findings, &entry->attributes, container);
}

static rchan_status open_listed_file(struct container *container, const struct catalog *catalog,
                                     size_t file) {
    static const rchan_io_options unused;
    container->lists_all = true;
    TRY(container_open(container, path_of(catalog, file), &unused));
    return container_open_format(container, NULL, catalog->options);
}

/* The first file decides whether the source is a table. */
static rchan_status check_kind(struct catalog *catalog, const struct format *format, size_t file) {
    if (!file) {
        catalog->is_table = format_is_table(format);
        return catalog->is_table ? hive_find_keys(&catalog->keys, catalog->files) : RCHAN_OK;
    }
    if (catalog->is_table == format_is_table(format))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_TYPE, "%s is a table, but %s is not; load them separately",
                           path_of(catalog, catalog->is_table ? 0 : file),
                           path_of(catalog, catalog->is_table ? file : 0));
}

/* The container is either zeroed or has the file open already. */
static rchan_status add_file(struct catalog *catalog, struct container *container, size_t file) {
    const char *path = path_of(catalog, file);
    STRING_LIST_AUTO struct string_list names = {0};
    FREE_AUTO char *absolute = path_absolute(path);
    TRY(absolute ? string_list_add(&catalog->absolute_paths, absolute) : fail_memory());
    if (!container->table)
        TRY(open_listed_file(container, catalog, file));
    TRY(check_kind(catalog, container->format, file));
    if (catalog->is_table)
        return columns_add_file(catalog, container, file, false);
    if (!container->table->list)
        return rchan_fail_with(
            RCHAN_INVALID,
            "%s: it is %s, which holds one array with no name; load it without --all", path,
            container->format->table->name);
    TRY(container_list(container, &names));
    for (size_t i = 0; i < names.count; i++)
        TRY(add_array(catalog, container, names.at[i], file));
    return RCHAN_OK;
}

static rchan_status open_and_add_file(struct catalog *catalog, size_t file) {
    CONTAINER_AUTO struct container container = {0};
    return add_file(catalog, &container, file);
}

/* A table's headers are slow to parse, so several threads open this many files at a time. */
enum { FILES_OPENED_TOGETHER = 16 };

struct opened_files {
    const struct catalog *catalog;
    size_t first;
    struct container *containers;
};

/* A file that fails here is opened again by add_file, so that errors come in the files' order. */
static rchan_status open_next_file(void *context, size_t index) {
    const struct opened_files *opened = context;
    struct container *container = &opened->containers[index];
    container_close(container);
    if (open_listed_file(container, opened->catalog, opened->first + index))
        container_close(container);
    else if (format_is_table(container->format))
        columns_prepare(opened->catalog, container);
    return RCHAN_OK;
}

static rchan_status add_later_tables(struct catalog *catalog) {
    size_t files = catalog->files->shards.count;
    FREE_AUTO struct container *containers = calloc(FILES_OPENED_TOGETHER, sizeof *containers);
    struct opened_files opened = {catalog, 1, containers};
    int threads = (int)rchan_cores_available();
    rchan_status status = containers ? RCHAN_OK : fail_memory();
    for (; !status && opened.first < files; opened.first += FILES_OPENED_TOGETHER) {
        size_t count = MIN(files - opened.first, FILES_OPENED_TOGETHER);
        status = parallel_for(count, threads, open_next_file, &opened);
        for (size_t i = 0; !status && i < count; i++)
            status = add_file(catalog, &containers[i], opened.first + i);
    }
    for (size_t i = 0; containers && i < MIN(files - 1, FILES_OPENED_TOGETHER); i++)
        container_close(&containers[i]);
    return status;
}

/* If none of a table's files has rows, the first gives the columns. */
static rchan_status add_rest_of_table(struct catalog *catalog) {
    CONTAINER_AUTO struct container container = {0};
    TRY(add_later_tables(catalog));
    if (!catalog->entries) {
        TRY(open_listed_file(&container, catalog, 0));
        return columns_add_file(catalog, &container, 0, true);
    }
    for (struct catalog_entry *entry = catalog->entries; entry; entry = entry->hh.next) {
        if (entry->part_count && !entry->shape && !container.table)
            TRY(open_listed_file(&container, catalog, entry->first_file));
        TRY(columns_finish(catalog, entry, &container));
    }
    return RCHAN_OK;
}

static bool is_chosen(const struct catalog_entry *entry) {
    return entry->part_count || entry->left_out;
}

/* Returns an array that is in more than one file, or NULL. */
static const struct catalog_entry *find_shared(const struct catalog *catalog) {
    const struct catalog_entry *entry = catalog->entries;
    while (entry && entry->file_count == 1)
        entry = entry->hh.next;
    return entry;
}

/* If any name is in two files, every chosen array must be in all the files. Arrays that were not
 * chosen may be missing from some. */
static rchan_status check_arrangement(const struct catalog *catalog) {
    const struct catalog_entry *shared = find_shared(catalog);
    if (!shared || catalog->is_table)
        return RCHAN_OK;
    const char *one = path_of(catalog, shared->first_file);
    const char *other = path_of(catalog, shared->last_file);
    if (catalog->files->indexes.count)
        return rchan_fail_with(RCHAN_TYPE,
                               "'%s' is in both %s and %s, but no two files of a checkpoint may "
                               "share a tensor",
                               shared->name, one, other);
    for (const struct catalog_entry *entry = catalog->entries; entry; entry = entry->hh.next)
        if (entry->part_count && entry->file_count < catalog->files->shards.count)
            return rchan_fail_with(
                RCHAN_TYPE, "'%s' is in both %s and %s, but '%s' is not in %s; " ARRANGEMENTS,
                shared->name, one, other, entry->name, path_of(catalog, entry->first_without));
    return RCHAN_OK;
}

static rchan_status check_index(const struct catalog *catalog) {
    const struct selection *files = catalog->files;
    for (size_t i = 0; i < files->indexed_tensors.count; i++)
        if (!catalog_find(catalog, files->indexed_tensors.at[i]))
            return rchan_fail_with(RCHAN_NOT_FOUND,
                                   "%s names the tensor '%s', but none of its files has it",
                                   files->indexes.count == 1 ? files->indexes.at[0] : "an index",
                                   files->indexed_tensors.at[i]);
    return RCHAN_OK;
}

static rchan_status fail_no_match(const struct catalog *catalog, const char *pattern,
                                  const char *flag) {
    STRING_LIST_AUTO struct string_list names = {0};
    for (const struct catalog_entry *entry = catalog->entries; entry; entry = entry->hh.next)
        TRY(string_list_add(&names, entry->name));
    if (!catalog->is_table)
        names_sort(names.at, names.count);
    rchan_fail("%s%s no %s '%s'; choose with %s from", path_of(catalog, 0),
               catalog->files->shards.count == 1 ? " has" : " and the files with it have",
               catalog->is_table ? "column" : "array", pattern, flag);
    names_append_to_error(&names);
    return RCHAN_NOT_FOUND;
}

static rchan_status check_pattern(const struct catalog *catalog, const char *pattern) {
    if (catalog_find(catalog, pattern))
        return RCHAN_OK;
    for (const struct catalog_entry *entry = catalog->entries; entry; entry = entry->hh.next)
        if (is_chosen(entry) && name_matches(pattern, entry->name))
            return RCHAN_OK;
    return fail_no_match(catalog, pattern, "--names");
}

static rchan_status add_files(struct catalog *catalog) {
    TRY(open_and_add_file(catalog, 0));
    if (catalog->is_table)
        return add_rest_of_table(catalog);
    for (size_t file = 1; file < catalog->files->shards.count; file++)
        TRY(open_and_add_file(catalog, file));
    return check_index(catalog);
}

rchan_status catalog_read(struct catalog *catalog) {
    catalog->findings.has_many_arrays = true;
    TRY(add_files(catalog));
    for (size_t i = 0; catalog->entries && i < catalog->pattern_count; i++)
        TRY(check_pattern(catalog, catalog->patterns[i]));
    return check_arrangement(catalog);
}

rchan_status catalog_find_file(const char **out, const struct selection *files,
                               const rchan_source_options *options) {
    static const char *const no_name[] = {""};
    CATALOG_AUTO struct catalog catalog = {files, options, no_name, 1};
    TRY(add_files(&catalog));
    if (!catalog.entries || catalog.is_table || find_shared(&catalog))
        return RCHAN_OK;
    const char *wanted = options->dataset;
    const struct catalog_entry *entry = catalog_find(&catalog, wanted);
    if (!entry && *wanted == '/')
        entry = catalog_find(&catalog, wanted + 1);
    if (entry)
        *out = path_of(&catalog, entry->first_file);
    return entry || strpbrk(wanted, "*?[") ? RCHAN_OK
                                           : fail_no_match(&catalog, wanted, "--dataset");
}
