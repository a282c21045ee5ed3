/* A source of all the arrays of some files.
 *
 * The arrays are laid end to end, each on a multiple of 256 bytes, and the source is that run of
 * bytes: an array of uint8 whose shards are the arrays' parts. It is therefore tiled, leased and
 * read as any other source is. They are laid in the order that the files store them, so that a
 * task reads neighbours. */
#include "loaders/base/support.h"
#include "loaders/source/catalog.h"
#include "loaders/source/names.h"

enum { ARRAY_ALIGNMENT = 256 };

/* An array keeps its whole block alive, so there are several blocks. Each can cost a descriptor,
 * so there are few. A block is larger than these say only if one array is. */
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

/* Here the source's rows are bytes. A part that is not plain can be cut only between its chunks or
 * its rows or, if its bytes only need swapping, between its elements. */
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

/* Takes the entry's element and shape. */
static rchan_status append_array(rchan_source *source, struct catalog_entry *entry) {
    struct named_array *array = &source->arrays[source->array_count++];
    *array = (struct named_array){strdup(entry->name), entry->element, entry->shape};
    entry->element = (struct element){0};
    entry->shape = NULL;
    if (!array->name)
        return fail_allocation();
    HASH_ADD_KEYPTR(hh, source->arrays_by_name, array->name, strlen(array->name), array);
    if (!array->hh.tbl)
        return fail_allocation();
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

/* Warns of the arrays that were left out. If no other is there, that is the error. */
static rchan_status report_left_out(rchan_source *source, const struct catalog *catalog) {
    STRING_LIST_AUTO struct texts others = {0};
    const char *first = NULL;
    for (const struct catalog_entry *entry = catalog->entries; entry; entry = entry->hh.next) {
        if (entry->left_out && first)
            TRY(string_list_add(&others, entry->name));
        else if (entry->left_out)
            first = entry->left_out;
    }
    if (!source->array_count)
        return first ? rchan_fail_with(RCHAN_UNSUPPORTED, "%s", first)
                     : rchan_fail_with(RCHAN_NOT_FOUND, "%s: it has no arrays",
                                       catalog->files->shards.at[0]);
    if (!first)
        return RCHAN_OK;
    rchan_fail("%s%s%s. It is left out%s", source->warning ? source->warning : "",
               source->warning ? ". " : "", first, others.count ? ", and so are" : "");
    names_append_to_error(&others);
    free(source->warning);
    return (source->warning = strdup(rchan_error())) ? RCHAN_OK : fail_allocation();
}

static rchan_status lay_out(rchan_source *source, struct catalog *catalog) {
    STORED_AUTO struct stored_array bytes = {0};
    TRY(element_parse(&bytes.element, "uint8"));
    TRY(source_set_row(source, &bytes.element, 1, bytes.told.shape));
    source->is_all_arrays = true;
    source->any_encoded = catalog->any_encoded;
    source->file_count = catalog->files->shards.count;
    if (!(source->arrays = calloc(HASH_COUNT(catalog->entries) + 1, sizeof *source->arrays)))
        return fail_allocation();
    HASH_SORT(catalog->entries, by_file_position);
    for (struct catalog_entry *entry = catalog->entries; entry; entry = entry->hh.next)
        if (is_loaded(entry))
            TRY(append_array(source, entry));
    TRY(source_finish(source));
    TRY(cut_into_blocks(source));
    return report_left_out(source, catalog);
}

rchan_status rchan_source_open_all(rchan_source **out, const char *const *paths, size_t count,
                                   const rchan_source_options *options, const char *const *names,
                                   size_t name_count) {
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
    FREE_AUTO char *error_before = strdup(rchan_error());
    SELECTION_AUTO struct choice found = {.wants_names = true};
    RCHAN_AUTO rchan_source *source = NULL;
    TRY(source_discover(&source, &found, paths, count, options));
    CATALOG_AUTO struct catalog catalog = {&found, &source->options, names, name_count};
    TRY(catalog_read(&catalog));
    TRY(lay_out(source, &catalog));
    return restore_error(hand_out(out, source), error_before);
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
