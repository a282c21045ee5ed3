/* The names of files and arrays: matching them, putting them in order by their numbers, and
 * noticing one that is missing. */
#pragma once

#include "loaders/base/string_list.h"

/* Whether an array has the name that was asked for, which may start with a slash, as in HDF5. */
bool name_is(const char *wanted, const char *name);

/* The same, where what was asked for may also be a glob. */
bool name_matches(const char *wanted, const char *name);

/* Ends the present error with the first of the names, and how many more there are. */
void names_append_to_error(const struct texts *names);

/* As text, but with each run of digits taken as a number: part-9 comes before part-10. */
void names_sort(char **names, size_t count);

/* Sorts names that a shell may have expanded from globs: all of them if they are in order as text,
 * and otherwise each run of numbered ones that is. */
void names_sort_globbed(char **names, size_t count);

/* The folder as a glob that matches only itself, to be freed. NULL when out of memory. */
char *names_escape(const char *folder);

/* RCHAN_NOT_FOUND if the paths of a folder's shards hold a plain sequence with a hole.
 * `folder` is escaped, for the way out. */
rchan_status names_check_sequences(char *const *names, size_t count, const char *folder);

bool names_differ_only_in_numbers(char *const *names, size_t count);
