/* A catalog lists the named arrays in a set of files, and works out how the files belong together.
 * Only one thread may use a catalog.
 *
 * The files must be in one of two arrangements. In a sharded data set, every file has the same
 * names, and each array is joined from its parts along axis 0. In a checkpoint, no two files share
 * a name. */
#pragma once

#include "loaders/source/discover.h"
#include "loaders/source/findings.h"

struct catalog_entry {
    size_t file_count, first_file, last_file; /* of the files that have an array of this name */
    size_t first_without; /* the first file that lacks the array, or the number of files */

    /* These are set only if the patterns choose the array. The shape is that of all its parts
     * joined. */
    struct element element;
    int ndim;
    int64_t *shape;
    struct shard *parts; /* their paths and names are borrowed from the catalog */
    size_t part_count;
    struct attribute_list attributes; /* of the first part that has rows */
    char *left_out;                   /* why a chosen array cannot be loaded, or NULL */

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
