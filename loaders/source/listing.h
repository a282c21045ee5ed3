/* What a folder says about which of its files are its data. Each convention by which a folder can
 * say so has a reader, in a file of its own, and members.c asks the readers in turn.
 *
 * A reader that finds its convention sets `authority` and appends the members. Otherwise it leaves
 * both alone, and the next reader is asked. To add a convention, declare its reader here and put it
 * in the table in members.c. */
#pragma once

#include "loaders/source/members.h"

struct listing {
    struct selection *selection;
    enum named_as named_as;
    const char *folder; /* as the files' paths start: it is empty, or ends with a slash */
    char *const *files; /* the folder's files that could be shards, in order, each once */
    size_t count;

    char *authority;            /* what the members belong to, to follow "not part of" */
    struct string_list members; /* their paths, in loading order */
};

rchan_status delta_list(struct listing *listing);
rchan_status huggingface_list(struct listing *listing);
rchan_status spark_list(struct listing *listing);
rchan_status sets_list(struct listing *listing);

/* Stores the authority, which is from string_format and so may be NULL. */
rchan_status listing_set_authority(struct listing *listing, char *authority);

/* Whether the file is named as a copy of another file in its folder, as "x (1).npy" and "Copy of
 * x.npy" are of "x.npy". Only the name's start and `tail` are searched, which points into the path,
 * behind the shard's number. A reader that goes by the form of names leaves such a file out. */
bool listing_is_copy(const char *path, const char *tail);

/* Reports that the member `path` is missing, in the words of this thread's error message. That is
 * an error for a folder, and a warning for a glob that asks for all the files of its kind. */
rchan_status listing_report_missing(const struct listing *listing, const char *path);

/* Adds this thread's error message to the selection's warnings. */
rchan_status listing_warn_of_error(const struct listing *listing);
