/* Numbers in what users write, read without the locale. Any thread may call these. */
#pragma once

#include <rchan/status.h>

/* Each moves *at past what it reads, and is false if there are no digits or they pass `highest`. */
bool parse_int(const char **at, int *out, int highest);

/* "5-9", or "5" alone. */
bool parse_range(const char **at, int *first, int *last, int highest);

/* A variable of seconds, from 0.1, or 0 for never. *out_ms stays if it is unset. */
rchan_status seconds_from_variable(int *out_ms, const char *name);
