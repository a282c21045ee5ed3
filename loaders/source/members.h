/* Chooses the shards of a folder that says which files belong to it, as a Delta table, a Hugging
 * Face dataset, Spark's output and a set of files named like x-1-of-4 do. A stray is a file that
 * could be a shard, but does not belong. */
#pragma once

#include "loaders/source/discover.h"

/* How the user named some files. The first two leave the choice of files to rchan, so strays are
 * passed over. With the others the user has chosen, so strays are loaded. Both give a warning.
 * The first three ask for all the shards, so a missing one is reported. */
enum named_as {
    NAMED_AS_FOLDER,
    NAMED_AS_CONTENTS, /* a glob that ends in a component of only stars */
    NAMED_AS_SUFFIX,   /* a glob that ends in a component of stars and a suffix */
    NAMED_AS_PATTERN,  /* any other glob, or a list that a shell may have expanded from one */
    NAMED_AS_LIST,     /* one file, or a list in an order that the user chose */
};

/* If the folder says which files belong to it, appends those to `members` in loading order, and
 * warns about the other `files`. `files` are those that could be shards, in order. It fails if a
 * member is missing, or if the folder holds two versions of its data. */
rchan_status members_of_folder(struct string_list *members, struct selection *selection,
                               const char *folder, const struct string_list *files);

/* Does the same for the files of a glob or a list, which may be in many folders, and removes from
 * `files` those that are passed over. A missing member is at most a warning, unless the files are
 * those of a folder's partitions. */
rchan_status members_check(struct string_list *files, struct selection *selection,
                           enum named_as named_as);
