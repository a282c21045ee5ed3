/* Globs, in which `**` stands for any number of folders. */
#pragma once

#include "loaders/base/string_list.h"

/* Adds what matches, in no order and perhaps more than once. A `**` enters each folder once,
 * and none whose name starts with a dot or an underscore. */
rchan_status pattern_match(struct texts *out, const char *pattern);
