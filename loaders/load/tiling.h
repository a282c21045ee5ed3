/* How rows are cut into tiles. Nothing else computes a tile's size or place. */
#pragma once

#include <rchan/load.h>

struct tiling {
    rchan_range rows;  /* of the source */
    int64_t max_rows; /* in a tile */
    size_t tiles;
    rchan_array *starts; /* the first row of each tile, and then the end */
};

/* The options have been checked, and their device is CPU or GPU. RCHAN_LIMIT for too many tiles.
 * Release out->starts whatever this returns. */
rchan_status tiling_choose(struct tiling *out, const rchan_source *source,
                           const rchan_load_options *options, size_t workers);

/* The rows that the options ask for. */
rchan_range rows_wanted(const rchan_source *source, const rchan_load_options *options);

rchan_range tiling_rows_of(const struct tiling *tiling, size_t tile);

size_t tiling_tile_of(const struct tiling *tiling, int64_t row);

static inline int64_t rows_count(rchan_range rows) { return rows.end - rows.first; }

/* RCHAN_INVALID unless they lie within the first `count`. */
rchan_status rows_check(rchan_range rows, int64_t count);
