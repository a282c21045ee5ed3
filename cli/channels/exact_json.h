/* Prints a value as JSON without losing any of it. Any thread may call this.
 *
 * rchan_value_json gives an outline of what JSON cannot hold, such as "<3 bytes>". That will not do
 * for `rchan take` and `rchan work`, because a printed item is gone from its channel. */
#pragma once

#include <rchan/rchan.h>

/* Prints as rchan_value_json does, with two additions: an array of numbers becomes nested lists,
 * and a number that is not finite becomes NaN, Infinity or -Infinity. Returns RCHAN_UNSUPPORTED if
 * the value holds anything else that JSON cannot. The caller frees *out. */
rchan_status exact_json(char **out, const rchan_value *value);
