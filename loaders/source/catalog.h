/* A catalog lists the named arrays in a set of files, and works out how the files belong together.
 * Only one thread may use a catalog.
 *
 * The files must be in one of two arrangements. In a sharded data set, every file has the same
 * names, and each array is joined from its parts along axis 0. In a checkpoint, no two files share
 * a name. The files of a table are always joined; see columns.h. */
#pragma once

#include "loaders/source/discover.h"
#include "loaders/source/findings.h"

/* An array that was named exactly must load. One that only matches a glob is left out, with a
 * warning, if it turns out not to be an array of fixed-size elements. */
enum name_match { UNWANTED_ARRAY, MATCHED_ARRAY, NAMED_ARRAY };

struct catalog_entry {
    size_t file_count, first_file, last_file; /* of the files that have an array of this name */
    size_t first_without; /* the first file that lacks the array, or the number of files */

    /* These are set only if the patterns choose the array. The shape is that of all its parts
     * joined. */
    size_t type_file; /* the file that gave the element and the shape of a row */
    struct element element;
    int ndim;
    int64_t *shape;
    struct shard *parts; /* their paths and names are borrowed from the catalog */
    size_t part_count;
    struct attribute_list attributes; /* of the first part that has rows */
    char *left_out;                   /* why a chosen array cannot be loaded, or NULL */

    /* These are set only for a table's column. */
    bool is_matched; /* `match` is set */
    enum name_match match;
    const char *key_dtype; /* if it is a partition key, its dtype before any astype */

    UT_hash_handle hh;
    char name[];
};

/* Set the first four fields, and leave the rest zeroed. */
struct catalog {
    const struct selection *files;
    const rchan_source_options *options;
    const char *const *patterns; /* names or globs that choose arrays; none means all arrays */
    size_t pattern_count;

    struct catalog_entry *entries; /* a hash table, in the order in which names were first seen */
    struct string_list absolute_paths;
    bool is_table;
    struct string_list keys;  /* a table's partition keys */
    bool any_encoded;         /* whether any chosen array is encoded */
    struct findings findings; /* about the chosen arrays */
};

/* Reads each file's header once, and describes the chosen arrays. It checks that the files are in
 * one of the two arrangements, and have every tensor that their index names. Fails with
 * RCHAN_NOT_FOUND if a pattern matches nothing. Call catalog_clear even if this fails. */
rchan_status catalog_read(struct catalog *catalog);

/* If the files are a checkpoint, gives the one that has the array named by `options->dataset`, or
 * fails with RCHAN_NOT_FOUND if none has it. `out` is left unchanged if they are not a checkpoint,
 * or if the name is a glob. */
rchan_status catalog_find_file(const char **out, const struct selection *files,
                               const rchan_source_options *options);

void catalog_clear(struct catalog *catalog);
#define CATALOG_AUTO __attribute__((cleanup(catalog_clear)))

/* The rest of this file is for columns.c. */

/* Returns NULL if no file so far has an array of this name. */
struct catalog_entry *catalog_find(const struct catalog *catalog, const char *name);

/* Records that a file has an array of this name, and gives the name's entry. Files must come in
 * order. */
rchan_status catalog_count_name(struct catalog_entry **out, struct catalog *catalog,
                                const char *name, size_t file);

/* Whether the array's rows have the same shape as those of the entry's parts. */
bool catalog_has_same_rows(const struct catalog_entry *entry, const rchan_stored_array *array);

/* Sets the entry's type and shape from its first part. The element is moved out of `array`. */
rchan_status catalog_set_type(struct catalog_entry *entry, struct stored_array *array);

/* Joins one file's part to the entry. The element may be moved out of `array`. If `array` is NULL,
 * the part has no type yet, and its rows are not counted. */
rchan_status catalog_add_part(struct catalog *catalog, struct catalog_entry *entry,
                              struct shard part, struct stored_array *array);
void catalog_drop_parts(struct catalog_entry *entry);

/* Whether the format refused the object before it found a dtype. That means that the object is
 * something such as variable-length text or a pickle, and not a damaged array. */
static inline bool is_not_an_array(rchan_status status, const struct container *container) {
    return (status == RCHAN_UNSUPPORTED || status == RCHAN_TYPE) &&
           !container->array.description.dtype;
}
