/* The order in which a load reads a source. Tiles and tasks are ranges of positions in that order.
 *
 * Usually a position is just a row of the source. The exception is a source of all the columns of a
 * table, which lays the columns end to end, while the files keep the columns of each chunk (a row
 * group or a record batch) together. Such a source is read chunk by chunk, and within each chunk
 * column by column. A position then counts the bytes that are read before it. */
#pragma once

#include "loaders/source/source.h"

/* The number of positions. It leaves out the padding between a table's columns. */
int64_t order_length(const rchan_source *source);

/* Returns the first position after this one at which a tile or a task may end. */
int64_t order_next_cut(const rchan_source *source, int64_t position);

/* For a table, returns the source's bytes from a position to the end of its column's chunk. */
rchan_range order_bytes_at(const rchan_source *source, int64_t position);
