/* The environment variables that a launch gives its workers. Any thread may call these functions.
 */
#pragma once

#include <rchan/status.h>

#include <stddef.h>

enum { MAX_VARIABLES_BYTES = 1 << 20 };

/* A packed list has each "NAME=value" with its zero byte, and ends with an empty string. NULL
 * stands for a list with no variables. */

/* Checks and packs rchan_launch's `variables`. The result is a handle, which the caller releases.
 */
rchan_status variables_pack(const char **out, const char *const *variables);

/* Returns the bytes in a packed list, with its last zero byte, or 0 for NULL. */
size_t variables_size(const char *packed);

/* Returns the variables of the worker that has this turn, followed by `last` and NULL. Of a name
 * that is listed n times, it has the value number `turn` modulo n. Free only the array. Returns
 * NULL when out of memory. */
char **variables_for_turn(const char *packed, int turn, char *last);
