/* Reads columns of text from a Parquet file, such as the checkpoint in a Delta table's log. The
 * Arrow plugin exports a text_reader under the name rchan_parquet_texts. */
#pragma once

#include <rchan/status.h>

#include <stddef.h>

struct text_reader {
    /* Calls `take` for each row, with a text for each of the columns, and stops if it fails. A
     * column is named by its path, such as "add.path". A text is NULL if it is null, or if the file
     * has no such column. */
    rchan_status (*read)(const char *path, const char *const *columns, size_t count,
                         rchan_status (*take)(const char *const *texts, void *context),
                         void *context);
};
