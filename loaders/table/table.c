/* Makes tables, and converts them to and from values; see table.h. */
#include "loaders/table/table.h"

#include "loaders/base/builder.h"
#include "loaders/base/support.h"
#include "loaders/source/names.h"
#include "loaders/table/cache.h"

#include <inttypes.h>

/* A packed table may be stored, so a change to its form, or to a packed source's, needs a new
 * number. */
enum { TABLE_FORMAT = 1 };

/* The most files that one reader keeps open. */
enum { MAX_SLOTS = 32 };

static void table_destroy(void *handle) {
    rchan_table *table = handle;
    table_cache_free(table->cache); /* first, because its open files borrow from the sources */
    for (size_t i = 0; i < table->array_count; i++) {
        free(table->arrays[i].name);
        rchan_release(table->arrays[i].source);
    }
    free(table->arrays);
}

rchan_status table_begin(rchan_table **out, size_t count) {
    if (!count)
        return rchan_fail_with(RCHAN_INVALID, "a table needs one or more arrays");
    TRY(rchan_handle_new((void **)out, sizeof **out, table_destroy));
    (*out)->arrays = calloc(count, sizeof(struct table_array));
    return (*out)->arrays ? table_cache_new(&(*out)->cache) : fail_memory();
}

rchan_status table_add_array(rchan_table *table, const char *name, const rchan_source *source,
                             size_t leader) {
    struct table_array *array = &table->arrays[table->array_count++];
    rchan_retain(source);
    *array = (struct table_array){strdup(name), source, leader};
    return array->name ? RCHAN_OK : fail_memory();
}

static int by_array_name(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static rchan_status check_names_differ(const rchan_table *table) {
    FREE_AUTO char **names = calloc(table->array_count, sizeof *names);
    if (!names)
        return fail_memory();
    for (size_t i = 0; i < table->array_count; i++)
        names[i] = table->arrays[i].name;
    qsort(names, table->array_count, sizeof *names, by_array_name);
    for (size_t i = 1; i < table->array_count; i++)
        if (!strcmp(names[i - 1], names[i]))
            return rchan_fail_with(RCHAN_INVALID, "two arrays of the table are named '%s'",
                                   names[i]);
    return RCHAN_OK;
}

static rchan_status check_lengths(const rchan_table *table) {
    STRING_LIST_AUTO struct string_list others = {0};
    for (size_t i = 1; i < table->array_count; i++) {
        const struct table_array *array = &table->arrays[i];
        if (array->source->shape[0] == table->rows)
            continue;
        FREE_AUTO char *text =
            string_format("'%s' has %" PRId64, array->name, array->source->shape[0]);
        TRY(text ? string_list_add(&others, text) : fail_memory());
    }
    if (!others.count)
        return RCHAN_OK;
    rchan_fail("the arrays differ in length: '%s' has %" PRId64 " rows, but", table->arrays->name,
               table->rows);
    names_append_to_error(&others);
    return RCHAN_TYPE;
}

/* Whether the array must be described again, and its decoder started again, after another array of
 * its file has been read. The columns of Parquet and Arrow keep their places. */
static bool loses_its_place(const rchan_source *source) {
    for (const struct shard *shard = source->shards; shard < source->shards + source->shard_count;
         shard++)
        if (!shard->is_plain && !shard->is_constant &&
            !in_word_list(shard->format, "parquet arrow"))
            return true;
    return false;
}

/* Arrays in the same files share a slot, unless that would lose a decoder's place. Past MAX_SLOTS
 * they share one anyway. A slot never serves two leaders, whose options may differ. */
static void assign_slots(rchan_table *table) {
    for (size_t i = 0; i < table->array_count; i++) {
        struct table_array *array = &table->arrays[i];
        const struct table_array *leader = &table->arrays[array->leader];
        bool is_alone = array == leader ||
                        (table->slot_count < MAX_SLOTS &&
                         (loses_its_place(array->source) || loses_its_place(leader->source)));
        array->slot = is_alone ? table->slot_count++ : leader->slot;
    }
}

/* Returns the bytes in the array's largest chunk, or 0 if its rows are not decoded in chunks. */
static size_t largest_chunk_bytes(const rchan_source *source) {
    int64_t rows = 0;
    for (const struct shard *shard = source->shards; shard < source->shards + source->shard_count;
         shard++) {
        rows = MAX(rows, MIN(shard->chunk_rows, shard->rows));
        for (size_t i = 0; i < shard->chunk_count; i++)
            rows = MAX(rows, shard->chunk_ends[i] - (i ? shard->chunk_ends[i - 1] : 0));
    }
    return rows > 1 ? rows * source->layout.row_bytes : 0;
}

static int by_chunk_bytes(const void *a, const void *b) {
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

/* The cache must have room for one chunk of each array at once, or else reading one row would evict
 * the chunks that the next row needs. The arrays with the smallest chunks get their room first, and
 * the rest share what is left. */
static rchan_status limit_cached_chunks(rchan_table *table) {
    size_t count = table->array_count;
    FREE_AUTO size_t *sizes = calloc(count + 1, sizeof *sizes);
    if (!sizes)
        return fail_memory();
    for (size_t i = 0; i < count; i++)
        sizes[i] = largest_chunk_bytes(table->arrays[i].source);
    qsort(sizes, count, sizeof *sizes, by_chunk_bytes);
    size_t room = TABLE_CACHE_BYTES;
    for (size_t i = 0; i < count; room -= sizes[i++]) {
        table->largest_cached_chunk = room / (count - i);
        if (sizes[i] > table->largest_cached_chunk)
            break;
    }
    return RCHAN_OK;
}

rchan_status table_finish(rchan_table *table) {
    table->rows = table->arrays->source->shape[0];
    TRY(check_names_differ(table));
    TRY(check_lengths(table));
    for (size_t i = 0; i < table->array_count; i++) {
        table->row_bytes += table->arrays[i].source->layout.row_bytes;
        table->needs_processes |= table->arrays[i].source->needs_processes;
    }
    assign_slots(table);
    return limit_cached_chunks(table);
}

static rchan_status check_no_scalars(const rchan_source *all) {
    STRING_LIST_AUTO struct string_list scalars = {0};
    for (size_t i = 0; i < all->array_count; i++)
        if (!all->arrays[i].layout.ndim)
            TRY(string_list_add(&scalars, all->arrays[i].name));
    if (!scalars.count)
        return RCHAN_OK;
    rchan_fail("these are scalars, which have no rows:");
    names_append_to_error(&scalars);
    return rchan_fail_with(RCHAN_TYPE, "%s; choose the other arrays with --names", rchan_error());
}

/* The arrays of a source are either in every file or in one each, so their first files tell. */
static bool start_in_one_file(const rchan_source *a, const rchan_source *b) {
    return a->shard_count && b->shard_count && !strcmp(a->shards->path, b->shards->path);
}

static rchan_status add_all_arrays(rchan_table *table, const rchan_source *all) {
    size_t first = table->array_count;
    TRY(check_no_scalars(all));
    for (size_t i = 0; i < all->array_count; i++) {
        RCHAN_AUTO rchan_source *one = NULL;
        TRY(source_of_array(&one, all, i));
        size_t leader = first;
        while (leader < table->array_count && !start_in_one_file(table->arrays[leader].source, one))
            leader++;
        TRY(table_add_array(table, all->arrays[i].name, one, leader));
    }
    return RCHAN_OK;
}

rchan_status rchan_table_new(rchan_table **out, const rchan_source *const *sources,
                             const char *const *names, size_t count) {
    RCHAN_AUTO rchan_table *table = NULL;
    size_t arrays = 0;
    if (!out || !sources)
        return rchan_fail_with(RCHAN_INVALID, "rchan_table_new needs an out and sources");
    for (size_t i = 0; i < count; i++) {
        if (!sources[i] || (names && !names[i] && !sources[i]->is_all_arrays))
            return rchan_fail_with(RCHAN_INVALID, "source %zu of the table, or its name, is NULL",
                                   i);
        arrays += sources[i]->is_all_arrays ? sources[i]->array_count : 1;
    }
    TRY(table_begin(&table, arrays));
    for (size_t i = 0; i < count; i++)
        TRY(sources[i]->is_all_arrays
                ? add_all_arrays(table, sources[i])
                : table_add_array(table, names ? names[i] : "", sources[i], table->array_count));
    rchan_status status = table_finish(table);
    if (status == RCHAN_TYPE && count == 1)
        rchan_fail("%s; choose arrays of one length with --names", rchan_error());
    return status ? status : retain_into(out, table);
}

rchan_status rchan_table_select(rchan_table **out, const rchan_table *const *tables,
                                const size_t *indices, const char *const *names, size_t count) {
    RCHAN_AUTO rchan_table *table = NULL;
    if (!out || !tables || !indices || !names)
        return rchan_fail_with(RCHAN_INVALID,
                               "rchan_table_select needs an out, tables, indices and names");
    TRY(table_begin(&table, count));
    for (size_t i = 0; i < count; i++) {
        if (indices[i] >= rchan_table_arrays(tables[i]) || !names[i])
            return rchan_fail_with(RCHAN_INVALID, "choice %zu names no array, or has no name", i);
        const struct table_array *arrays = tables[i]->arrays;
        size_t leader = 0;
        while (tables[leader] != tables[i] ||
               arrays[indices[leader]].leader != arrays[indices[i]].leader)
            leader++;
        TRY(table_add_array(table, names[i], arrays[indices[i]].source, leader));
    }
    TRY(table_finish(table));
    return retain_into(out, table);
}

size_t rchan_table_arrays(const rchan_table *table) { return table ? table->array_count : 0; }

const char *rchan_table_array_name(const rchan_table *table, size_t index) {
    return index < rchan_table_arrays(table) ? table->arrays[index].name : NULL;
}

const rchan_layout *rchan_table_array_layout(const rchan_table *table, size_t index) {
    return index < rchan_table_arrays(table) ? &table->arrays[index].source->layout : NULL;
}

rchan_range table_chunk_of(const rchan_table *table, int64_t row) {
    rchan_range best = {row, row + 1};
    rchan_range previous = best;
    size_t best_bytes = 0;
    size_t bytes = 0;
    for (size_t i = 0; i < table->array_count; i++) {
        const rchan_source *source = table->arrays[i].source;
        if (!source->layout.row_bytes)
            continue;
        rchan_range chunk = source_chunk_of(source, row);
        if (chunk.first != previous.first || chunk.end != previous.end)
            bytes = 0;
        bytes += source->layout.row_bytes;
        previous = chunk;
        if (bytes > best_bytes) {
            best = chunk;
            best_bytes = bytes;
        }
    }
    return best;
}

/* A packed table is its format's number, and then [name, leader, source] for each array. */

static rchan_status pack_table_array(rchan_value **out, const struct table_array *array,
                                     const rchan_range *rows) {
    RCHAN_AUTO rchan_source *part = NULL;
    RCHAN_AUTO rchan_value *source = NULL;
    if (rows)
        TRY(source_of_rows(&part, array->source, *rows));
    TRY(source_pack(&source, part ? part : array->source));
    return rchan_pack(out, array->name, array->leader, source);
}

rchan_status table_pack_rows(rchan_value **out, const rchan_table *table, const rchan_range *rows) {
    struct builder list = {.is_list = true};
    BUILDER_ADD(&list, NULL, (int)TABLE_FORMAT);
    for (size_t i = 0; !list.status && i < table->array_count; i++) {
        RCHAN_AUTO rchan_value *array = NULL;
        list.status = pack_table_array(&array, &table->arrays[i], rows);
        BUILDER_ADD(&list, NULL, array);
    }
    return builder_finish(out, &list);
}

rchan_status rchan_table_pack(rchan_value **out, const rchan_table *table) {
    if (!out || !table)
        return rchan_fail_with(RCHAN_INVALID, "rchan_table_pack needs an out and a table");
    return table_pack_rows(out, table, NULL);
}

static rchan_status unpack_table_array(rchan_table *table, const rchan_value *list) {
    RCHAN_AUTO const char *name = NULL;
    RCHAN_AUTO rchan_value *packed = NULL;
    RCHAN_AUTO rchan_source *source = NULL;
    size_t leader = 0;
    TRY(rchan_value_at(list, table->array_count + 1, &name, &leader, &packed));
    TRY(source_unpack(&source, packed));
    if (leader > table->array_count || source->is_all_arrays)
        return rchan_fail_with(RCHAN_TYPE, "the value is not a packed table");
    return table_add_array(table, name, source, leader);
}

rchan_status rchan_table_unpack(rchan_table **out, const rchan_value *value) {
    RCHAN_AUTO rchan_table *table = NULL;
    int format = 0;
    if (!out || !value)
        return rchan_fail_with(RCHAN_INVALID, "rchan_table_unpack needs an out and a value");
    TRY(prefix_error(rchan_value_at(value, 0, &format), "the value is not a packed table"));
    if (format != TABLE_FORMAT)
        return rchan_fail_with(RCHAN_UNSUPPORTED,
                               "the table was stored in format %d, and this version of rchan reads "
                               "format %d; open its files again",
                               format, TABLE_FORMAT);
    size_t count = rchan_value_length(value) - 1;
    TRY(table_begin(&table, count));
    while (table->array_count < count)
        TRY(unpack_table_array(table, value));
    TRY(table_finish(table));
    return retain_into(out, table);
}
