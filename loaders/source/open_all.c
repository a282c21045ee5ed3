/* Opens a source that has all the arrays of its files, as `rchan load --all` does.
 *
 * The arrays are laid end to end, each starting on a multiple of 256 bytes. The source is that run
 * of bytes: a one-dimensional array of uint8, in which each array's part of each file is one shard.
 * It can therefore be tiled, leased and read like any other source. The arrays keep the order in
 * which the files store them, so that one task reads neighbouring bytes of a file. A table's
 * columns keep the order of its schema, and order.h says how they are read. */
#include "abi/sized.h"
#include "loaders/base/support.h"
#include "loaders/source/catalog.h"
#include "loaders/source/names.h"

enum { ARRAY_ALIGNMENT = 256 };

/* The arrays are loaded into several blocks of memory, because one array that the user keeps holds
 * its whole block. There are only a few blocks, because each can cost a file descriptor. A block is
 * limited to a sixteenth of the total or to 256 MiB, whichever is more, unless a single array is
 * larger. */
#define SMALLEST_BLOCK_LIMIT (256 * MIB)
enum { BLOCK_LIMIT_DIVISOR = 16 };

static bool is_loaded(const struct catalog_entry *entry) { return entry->part_count; }

static int by_file_position(const struct catalog_entry *a, const struct catalog_entry *b) {
    if (a->first_file != b->first_file)
        return a->first_file < b->first_file ? -1 : 1;
    size_t a_offset = is_loaded(a) ? a->parts->offset : 0;
    size_t b_offset = is_loaded(b) ? b->parts->offset : 0;
    return (a_offset > b_offset) - (a_offset < b_offset);
}

/* Appends one file's part of an array as a shard, converting its rows and chunks to bytes. The
 * chunks mark where a tile or a task may end: anywhere in plain bytes, between elements if bytes
 * must be swapped, and otherwise between the format's chunks or rows. */
static rchan_status append_part(rchan_source *source, struct shard part, size_t element_bytes) {
    int64_t row_bytes = (int64_t)part.row_bytes;
    if (!part.rows || !row_bytes)
        return RCHAN_OK;
    for (size_t i = 0; i < part.chunk_count; i++)
        part.chunk_ends[i] *= row_bytes;
    if (part.by_rows)
        part.chunk_rows = MIN(MAX(part.chunk_rows, 1), part.rows) * row_bytes;
    else
        part.chunk_rows = part.is_plain ? 1 : (int64_t)element_bytes;
    part.rows *= row_bytes;
    return source_append(source, part);
}

/* Appends an array and its parts. The source takes ownership of the entry's element and shape. */
static rchan_status append_array(rchan_source *source, struct catalog_entry *entry) {
    struct named_array *array = &source->arrays[source->array_count++];
    *array = (struct named_array){strdup(entry->name), entry->element, entry->shape};
    entry->element = (struct element){0};
    entry->shape = NULL;
    if (!array->name)
        return fail_memory();
    HASH_ADD_KEYPTR(hh, source->arrays_by_name, array->name, strlen(array->name), array);
    if (!array->hh.tbl)
        return fail_memory();
    rchan_layout *layout = &array->layout;
    *layout = (rchan_layout){array->element.name, array->element.size, entry->ndim, array->shape};
    TRY(measure_row(&layout->row_bytes, layout->element_bytes, layout->ndim, layout->shape));
    layout->bytes = layout->row_bytes * (layout->ndim ? layout->shape[0] : 1);
    if (source->shape[0] > INT64_MAX - ARRAY_ALIGNMENT)
        return rchan_fail_with(RCHAN_LIMIT, "the arrays have more than 2^63 bytes in all");
    if (layout->bytes)
        array->start = source->shape[0] = roundup(source->shape[0], ARRAY_ALIGNMENT);
    for (size_t i = 0; i < entry->part_count; i++)
        TRY(append_part(source, entry->parts[i], layout->element_bytes));
    return RCHAN_OK;
}

static rchan_status cut_into_blocks(rchan_source *source) {
    size_t limit = MAX(source->layout.bytes / BLOCK_LIMIT_DIVISOR, SMALLEST_BLOCK_LIMIT);
    size_t block_start = 0;
    for (size_t i = 0; i < source->array_count; i++) {
        const struct named_array *array = &source->arrays[i];
        if (array->start > block_start &&
            array->start + array->layout.bytes - block_start > limit) {
            block_start = array->start;
            TRY(source_add_block(source, (int64_t)block_start));
        }
    }
    return RCHAN_OK;
}

/* Sets the source's warning to name the arrays that cannot be loaded. If no array at all can be
 * loaded, it fails with the first one's reason instead. */
static rchan_status report_left_out(rchan_source *source, const struct catalog *catalog) {
    STRING_LIST_AUTO struct string_list others = {0};
    const char *first = NULL;
    for (const struct catalog_entry *entry = catalog->entries; entry; entry = entry->hh.next) {
        if (entry->left_out && first)
            TRY(string_list_add(&others, entry->name));
        else if (entry->left_out)
            first = entry->left_out;
    }
    if (!source->array_count)
        return first ? rchan_fail_with(RCHAN_UNSUPPORTED, "%s", first)
                     : rchan_fail_with(RCHAN_NOT_FOUND, "%s: it has no %s",
                                       catalog->files->shards.at[0],
                                       catalog->is_table ? "columns" : "arrays");
    if (!first)
        return RCHAN_OK;
    const char *also = !catalog->is_table  ? ", and so are"
                       : others.count == 1 ? ", and so is the column"
                                           : ", and so are the columns";
    rchan_fail("%s. It is left out%s", first, others.count ? also : "");
    names_append_to_error(&others);
    return source_warn(source, "%s", rchan_error());
}

static rchan_status lay_out(rchan_source *source, struct catalog *catalog) {
    STORED_AUTO struct stored_array bytes = {0};
    TRY(element_parse(&bytes.element, "uint8"));
    TRY(source_set_row(source, &bytes.element, 1, bytes.description.shape));
    source->is_all_arrays = true;
    source->any_encoded = catalog->any_encoded;
    source->file_count = catalog->files->shards.count;
    source->arrays = calloc(HASH_COUNT(catalog->entries) + 1, sizeof *source->arrays);
    if (!source->arrays)
        return fail_memory();
    if (!catalog->is_table)
        HASH_SORT(catalog->entries, by_file_position);
    for (struct catalog_entry *entry = catalog->entries; entry; entry = entry->hh.next)
        if (is_loaded(entry))
            TRY(append_array(source, entry));
    for (size_t i = 0; catalog->is_table && i < source->array_count; i++)
        source->column_count += source->arrays[i].layout.bytes > 0;
    TRY(source_finish(source));
    TRY(cut_into_blocks(source));
    return report_left_out(source, catalog);
}

/* If a name in astype or fill matches only an array that was left out, the error says why it was.
 */
static rchan_status check_all_conversions(const rchan_source *source,
                                          const struct catalog *catalog) {
    rchan_status status = source_check_conversions(source, NULL);
    for (size_t i = 0; status == RCHAN_NOT_FOUND && i < source->options.conversion_count; i++) {
        const rchan_conversion *conversion = &source->options.conversions[i];
        for (const struct catalog_entry *entry = catalog->entries; entry; entry = entry->hh.next)
            if (entry->left_out && conversion->name && conversion_matches(conversion, entry->name))
                return rchan_fail_with(status, "%s. '%s' is left out: %s", rchan_error(),
                                       entry->name, entry->left_out);
    }
    return status;
}

static rchan_status open_all(rchan_source **out, const char *const *paths, size_t count,
                             const rchan_source_options *options, const char *const *names,
                             size_t name_count, enum path_order order) {
    if (!out || !paths || !count || (name_count && !names))
        return rchan_fail_with(RCHAN_INVALID,
                               "rchan_source_open_all needs an out, and one or more paths");
    for (size_t i = 0; i < name_count; i++)
        if (!names[i])
            return rchan_fail_with(RCHAN_INVALID, "an array's name is NULL");
    if (options && (options->dataset || options->columns))
        return rchan_fail_with(
            RCHAN_INVALID,
            "%s is for a load of one array; choose among all the arrays with --names",
            options->dataset ? "--dataset" : "--columns");
    struct saved_error saved;
    error_save(&saved);
    SELECTION_AUTO struct selection found = {.wants_names = true, .order = order};
    RCHAN_AUTO rchan_source *source = NULL;
    TRY(source_discover(&source, &found, paths, count, options));
    CATALOG_AUTO struct catalog catalog = {&found, &source->options, names, name_count};
    TRY(catalog_read(&catalog));
    TRY(lay_out(source, &catalog));
    TRY(check_all_conversions(source, &catalog));
    TRY(findings_report(&catalog.findings, source));
    return error_restore(&saved, retain_into(out, source));
}

rchan_status rchan_source_open_all_sized(rchan_source **out, const char *const *paths, size_t count,
                                         const rchan_source_options *options,
                                         const char *const *names, size_t name_count,
                                         size_t options_size) {
    rchan_source_options known;
    TRY(sized_read(&known, sizeof known, options, options_size));
    return open_all(out, paths, count, &known, names, name_count, PATHS_SORTED);
}

rchan_status rchan_source_open_list_sized(rchan_source **out, const char *const *paths,
                                          size_t count, const rchan_source_options *options,
                                          const char *const *names, size_t name_count, int flags,
                                          size_t options_size) {
    rchan_source_options known;
    TRY(sized_read(&known, sizeof known, options, options_size));
    options = &known;
    enum path_order order = flags & RCHAN_LIST_KEEP_ORDER ? PATHS_KEPT : PATHS_SORTED_WITH_WARNING;
    if (flags & ~(RCHAN_LIST_ALL_ARRAYS | RCHAN_LIST_KEEP_ORDER | RCHAN_LIST_ALL_IF_NAMED))
        return rchan_fail_with(RCHAN_INVALID, "rchan_source_open_list has no flags %#x", flags);
    if (flags & RCHAN_LIST_ALL_ARRAYS ||
        (flags & RCHAN_LIST_ALL_IF_NAMED && source_has_names(paths, count, options)))
        return open_all(out, paths, count, options, names, name_count, order);
    if (name_count)
        return rchan_fail_with(RCHAN_INVALID, "names need the flag RCHAN_LIST_ALL_ARRAYS");
    return source_open_one(out, paths, count, options, order);
}

size_t rchan_source_arrays(const rchan_source *source) { return source ? source->array_count : 0; }

const char *rchan_source_array_name(const rchan_source *source, size_t index) {
    return index < rchan_source_arrays(source) ? source->arrays[index].name : NULL;
}

const rchan_layout *rchan_source_array_layout(const rchan_source *source, size_t index) {
    return index < rchan_source_arrays(source) ? &source->arrays[index].layout : NULL;
}

const struct named_array *source_array_named(const rchan_source *source, const char *name) {
    struct named_array *array = NULL;
    HASH_FIND_STR(source->arrays_by_name, name, array);
    return array;
}
