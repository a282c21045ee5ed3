/* Matches and sorts the names of files and arrays, and finds gaps in numbered names. */
#pragma once

#include "loaders/base/string_list.h"

/* Whether `name` equals `wanted`. As in HDF5, `wanted` may have a leading slash. */
bool name_is(const char *wanted, const char *name);

/* Like name_is, but `wanted` may also be a glob. */
bool name_matches(const char *wanted, const char *name);

/* Appends the first few names to this thread's error message, and says how many more there are. */
void names_append_to_error(const struct string_list *names);

/* Compares in natural order, where a run of digits compares as a number: part-9 comes before
 * part-10. Only equal names give 0. */
int names_compare(const char *a, const char *b);

/* Sorts in natural order, except that decimal fractions are ordered by value. Returns a name whose
 * fraction may be a counter instead, which would change the order, or NULL if there is none. */
const char *names_sort(char **names, size_t count);

/* Whether the names are sorted as a shell sorts a glob's matches, in any common locale. */
bool names_are_in_text_order(char *const *names, size_t count);

/* Puts paths that a shell may have expanded from a glob into natural order, without disturbing an
 * order that the user chose. If all the paths are in text order, they are all sorted. Otherwise
 * only each run of numbered paths that is in text order is sorted. */
void names_sort_globbed(char **names, size_t count);

/* Escapes the folder's name, so that as a glob it matches only itself. Returns a string that the
 * caller frees, or NULL if memory has run out. */
char *names_escape(const char *folder);

/* Fails with RCHAN_NOT_FOUND if the paths are numbered consecutively but one number is missing.
 * `folder` must be escaped, because the error suggests a glob in it. */
rchan_status names_check_sequences(char *const *names, size_t count, const char *folder);

/* Fails with RCHAN_NOT_FOUND for a missing file, whose name is made by putting `number` into
 * `sibling` at offset `at`. If `folder` is not NULL, it must be escaped, and the error suggests a
 * glob in it. */
rchan_status names_fail_missing(const char *sibling, int at, uint64_t number, const char *folder);

bool names_differ_only_in_numbers(char *const *names, size_t count);
