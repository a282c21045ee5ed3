/* Hive partition keys. A partitioned table keeps such a column in the names of its folders, as in
 * table/year=2024/part-0.parquet, and not in its files. */
#pragma once

#include "loaders/formats/convert.h"
#include "loaders/source/findings.h"

/* Whether every folder in a relative path, which ends with a slash, is named KEY=VALUE. */
bool hive_has_only_keys(const char *folders);

/* Appends the names of the files' keys, outermost first. A folder that the user named is not a key,
 * unless the files have different values for it. */
rchan_status hive_find_keys(struct string_list *keys, const struct selection *found);

/* Gives the dtype that holds the key's value in every file, or NULL if the key is text. */
rchan_status hive_key_dtype(const char **out, const struct string_list *files, const char *key);

/* Writes the key's value in one file. The converter is from the key's dtype, and the options
 * give its fill. A file that lacks the key has a null. */
rchan_status hive_key_value(void *out, const char *path, const char *key,
                            const struct converter *converter, const rchan_source_options *options);

/* Whether a value from hive_key_value is the key's own, and not rounded. A null counts as such. */
bool hive_key_equals(const void *value, const char *path, const char *key,
                     const struct converter *converter);

/* Records the keys as unapplied, except those among the comma-separated `loaded` columns. */
rchan_status hive_note_unapplied(struct findings *findings, const struct selection *found,
                                 const char *loaded);
