/* Finds Hive partition columns. A partitioned table keeps such a column in the names of its
 * folders, as in table/year=2024/part-0.parquet, and not in its files. rchan does not load it. */
#pragma once

#include "loaders/source/findings.h"

/* Records the partition columns of the files as unapplied, except those among the comma-separated
 * `loaded` columns. `sources` are the paths that the user gave. A folder that all the files share
 * is not a partition if the user named it, as it is not for pyarrow. */
rchan_status hive_find_columns(struct findings *findings, const struct string_list *files,
                               const char *loaded, const char *const *sources, size_t count);

/* If the failure is that the file lacks one of the comma-separated `columns`, and that is a
 * partition column, adds this cause to the error. Returns `status`. */
rchan_status hive_explain_missing(rchan_status status, const char *path, const char *columns);
