/* Looks into the flags that the user gave for a launcher, so that a launcher can leave out those of
 * its own that would contradict them. Any thread may call these functions.
 *
 * `flags` is words with blanks between them, or NULL. `pattern` is for fnmatch with FNM_EXTMATCH,
 * as in "@(-n*|--ntasks)". It must match a whole word, or the part of one before its first "=". */
#pragma once

#include <rchan/status.h>

#include <stdbool.h>

bool flags_have(const char *flags, const char *pattern);

/* Returns the number that the last such flag has, as in "-n4", "-n 4" or "--ntasks=4". Returns 0 if
 * there is no such flag. */
int flags_number(const char *flags, const char *pattern);

/* Fails with RCHAN_INVALID if such a flag has a number other than `workers`. */
rchan_status flags_check_count(const char *flags, const char *pattern, int workers);
