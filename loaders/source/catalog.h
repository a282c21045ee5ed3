/* Which named arrays each file of a source holds, and how the files therefore belong together.
 *
 * There are two arrangements. In a sharded data set every file has the same names, and each array
 * is joined from its parts. In a checkpoint no two files share a name. One thread uses a catalog.
 */
#pragma once

#include "loaders/source/choice.h"
#include "loaders/source/source.h"

struct catalog_entry {
    size_t file_count, first_file, last_file;
    size_t first_without; /* the first file that lacks it, or the number of files */

    /* Only an array that was chosen has these. Its shape is that of all its parts together. */
    struct element element;
    int ndim;
    int64_t *shape;
    struct shard *parts; /* they borrow their paths and names from the catalog */
    size_t part_count;
    char *left_out; /* why a chosen array is not loaded after all, or NULL */

    UT_hash_handle hh;
    char name[];
};

/* It starts zeroed, but for the first four fields. */
struct catalog {
    const struct choice *files;
    const rchan_source_options *options;
    const char *const *patterns; /* the names or globs that choose arrays; with none, all are */
    size_t pattern_count;

    struct catalog_entry *entries; /* a hash table, in the order that they were met */
    struct texts absolute_paths;
    bool any_encoded; /* of the chosen arrays */
};

/* Reads each file's header once, describes the chosen arrays, and checks that the files are in one
 * of the two arrangements and hold all that their index names. RCHAN_NOT_FOUND if a pattern
 * matches nothing. Clear the catalog whatever this returns. */
rchan_status catalog_read(struct catalog *catalog);

/* Finds the one file of a checkpoint that has the array which the options name. `out` is left as it
 * is if the files are not a checkpoint. */
rchan_status catalog_find_file(const char **out, const struct choice *files,
                               const rchan_source_options *options);

void catalog_clear(struct catalog *catalog);
#define CATALOG_AUTO __attribute__((cleanup(catalog_clear)))
