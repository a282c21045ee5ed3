/* Orders names that have decimal fractions, such as t_0.25.npy and t_0.5.npy. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Takes names in natural order, and puts those that differ in a fraction in order of its value.
 * Returns one of those if their fractions may be counters instead, and otherwise NULL. */
const char *fractions_sort(char **names, size_t count);

/* Whether the digit at offset `at` of `name` is part of a number that fractions_sort would order by
 * value among `names`. Gives false if memory has run out. */
bool fractions_include(char *const *names, size_t count, const char *name, size_t at);
