/* Adds the files of a table to a catalog. Each column is an array, and so is each Hive partition
 * key. A table's files are always joined, so each must have every chosen column. Files with no rows
 * are passed over, because they cannot show the length of their lists, and often not their types.
 */
#pragma once

#include "loaders/source/catalog.h"

/* Describes the columns that earlier files gave, so that columns_add_file finds that work done. It
 * only reads the catalog, so several threads may call it, each with a container of its own. */
void columns_prepare(const struct catalog *catalog, struct container *container);

/* Adds a file that the container has opened. Files must come in order. If it has no rows it adds
 * nothing, unless `may_be_empty` is set. */
rchan_status columns_add_file(struct catalog *catalog, struct container *container, size_t file,
                              bool may_be_empty);

/* Gives the parts that have only nulls the dtype and row shape of the column's other parts. Call it
 * after the last file. If all the parts are such, the container must have the first one's file
 * open.
 */
rchan_status columns_finish(const struct catalog *catalog, struct catalog_entry *entry,
                            struct container *container);
