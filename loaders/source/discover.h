/* Turns the files, folders and globs that a user names into an ordered list of shard files. Files
 * are chosen by their names, and by what their folder says about them. No shard is opened. */
#pragma once

#include "loaders/base/string_list.h"
#include "loaders/formats/formats.h"
#include "loaders/source/delta_log.h"

/* What becomes of paths that are in text order but not in the order of their numbers. */
enum path_order { PATHS_SORTED, PATHS_SORTED_WITH_WARNING, PATHS_KEPT };

/* The files that were found. Set the first four fields, and leave the rest zeroed. */
struct selection {
    const struct format *wanted; /* the format that the options ask for, or NULL */
    bool wants_names;            /* named arrays are wanted, so a .npy file ranks low */
    bool wants_raw;              /* the format was named as raw, so a Zarr chunk may be read */
    enum path_order order;
    const char *const *sources; /* as the user gave them; borrowed */
    size_t source_count;
    struct string_list shards; /* the paths of the shards, in loading order */
    struct string_list others; /* files that were skipped although they may hold data */
    /* checkpoint indexes, and the tensors that they name */
    struct string_list indexes, indexed_tensors;
    /* the shards look like a model's weights, but have no index and are not numbered parts */
    bool is_model;
    struct string_list warnings;
    /* there is a warning of this kind already, and one is enough */
    bool has_two_jobs, has_missing_member, has_removed_file;
    struct delta_log delta_log; /* the last that was read, which a table's partitions share */
};

void selection_clear(struct selection *selection);
#define SELECTION_AUTO __attribute__((cleanup(selection_clear)))

/* Fills in the selection, which has at least one shard on success. Call selection_clear even if
 * this fails. */
rchan_status discover(struct selection *selection, const char *const *sources, size_t count);

bool path_is_folder(const char *path);

/* Returns a string that the caller frees, or NULL if memory has run out. */
char *path_absolute(const char *path);

/* Whether the path has a name that a search of its folder would take for a .npy shard. */
bool path_is_npy_shard(const char *path);

/* Appends the path of each entry of the folder that `wanted` accepts, in no particular order. */
rchan_status paths_add_folder(struct string_list *paths, const char *folder,
                              bool (*wanted)(const char *path));
