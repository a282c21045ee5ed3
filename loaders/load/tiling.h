/* Cuts the rows of a load into tiles. No other code computes a tile's size or position. */
#pragma once

#include <rchan/load.h>

struct tiling {
    rchan_range rows; /* the rows of the source that are loaded */
    int64_t max_rows; /* the rows in the largest tile */
    size_t tiles;
    rchan_array *starts; /* the first row of each tile, followed by the end of the last */
};

/* Chooses the tiles. The options must have been checked, and their device must be CPU or GPU. Fails
 * with RCHAN_LIMIT if there would be too many tiles. Release `out->starts` even if this fails. */
rchan_status tiling_choose(struct tiling *out, const rchan_source *source,
                           const rchan_load_options *options, size_t workers);

/* The rows that the options ask for. */
rchan_range rows_wanted(const rchan_source *source, const rchan_load_options *options);

rchan_range tiling_rows_of(const struct tiling *tiling, size_t tile);

size_t tiling_tile_of(const struct tiling *tiling, int64_t row);

static inline int64_t rows_count(rchan_range rows) { return rows.end - rows.first; }

/* Fails with RCHAN_INVALID unless the range lies within 0 to `count`. */
rchan_status rows_check(rchan_range rows, int64_t count);
