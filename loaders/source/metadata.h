/* Reads the small text files in which a folder describes its data. Every error names the file. */
#pragma once

#include "loaders/base/string_list.h"

#include <jansson.h>

/* Gives the file's text, without a byte order mark. The caller frees it, even if this fails. */
rchan_status metadata_read(char **text, size_t *size, const char *path);

/* Reads a JSON file. Fails with RCHAN_IO if it is not JSON. */
rchan_status metadata_parse(json_t **out, const char *path);

/* Appends the path of the file `name`, which the file at `path` names and lies beside. Fails with
 * RCHAN_NOT_FOUND if there is no such file. */
rchan_status metadata_add_named(struct string_list *files, const char *path, const char *name);

/* Whether there is an entry `name` in the folder, whose path is empty or ends with a slash. */
bool folder_has(const char *folder, const char *name);
