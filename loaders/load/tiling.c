#include "loaders/load/tiling.h"

#include "loaders/base/support.h"
#include "loaders/source/source.h"

#include <inttypes.h>

enum { TILES_PER_WORKER = 8, MAX_TILES = 1 << 22 };

#define SMALLEST_TILE (1 * MIB)
#define LARGEST_STREAMED_ON_HOST (8 * MIB)
#define LARGEST_STREAMED_ON_GPU (256 * MIB)

rchan_range rows_wanted(const rchan_source *source, const rchan_load_options *options) {
    return options->rows ? *options->rows : (rchan_range){0, source->shape[0]};
}

static bool has_equal_shard_each(const rchan_source *source, size_t workers) {
    for (size_t i = 0; i < source->shard_count; i++)
        if (source->shards[i].rows != source->shards[0].rows)
            return false;
    return source->shard_count == workers;
}

static size_t largest_tile(const rchan_load_options *options) {
    if (options->largest_tile)
        return options->largest_tile;
    if (options->into != RCHAN_INTO_NONE)
        return SIZE_MAX;
    size_t usual =
        options->device == RCHAN_DEVICE_GPU ? LARGEST_STREAMED_ON_GPU : LARGEST_STREAMED_ON_HOST;
    return MAX(usual, options->smallest_tile);
}

static uint64_t fitted_rows(const rchan_source *source, const rchan_load_options *options,
                            int64_t rows, size_t workers) {
    size_t row_bytes = source->layout.row_bytes;
    if (!row_bytes)
        return rows;
    size_t per_worker = options->tiles_per_worker;
    if (!per_worker)
        per_worker = rows == source->shape[0] && has_equal_shard_each(source, workers)
                         ? 1
                         : TILES_PER_WORKER;
    uint64_t even = divide_up(rows, per_worker * workers);
    uint64_t fewest =
        divide_up(options->smallest_tile ? options->smallest_tile : SMALLEST_TILE, row_bytes);
    uint64_t most = largest_tile(options) / row_bytes;
    return MIN(MAX(even, fewest), most);
}

rchan_status tiling_choose(struct tiling *out, const rchan_source *source,
                           const rchan_load_options *options, size_t workers) {
    rchan_range wanted = rows_wanted(source, options);
    uint64_t rows = rows_count(wanted);
    uint64_t tile_rows = options->tile_rows ? (uint64_t)options->tile_rows
                                            : fitted_rows(source, options, (int64_t)rows, workers);
    tile_rows = MAX(MIN(tile_rows, rows), 1);
    *out = (struct tiling){wanted, (int64_t)tile_rows, divide_up(rows, tile_rows)};
    if (out->tiles > MAX_TILES)
        return rchan_fail_with(
            RCHAN_LIMIT, "%zu tiles are past the limit of %d; make them larger with --tile-rows",
            out->tiles, MAX_TILES);
    return RCHAN_OK;
}

rchan_range tiling_rows_of(const struct tiling *tiling, size_t tile) {
    int64_t first = tiling->rows.first + (int64_t)tile * tiling->tile_rows;
    return (rchan_range){first, first + MIN(tiling->tile_rows, tiling->rows.end - first)};
}

rchan_status rows_check(rchan_range rows, int64_t count) {
    if (rows.first >= 0 && rows.first <= rows.end && rows.end <= count)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID,
                           "the rows %" PRId64 ":%" PRId64 " are not a range within 0:%" PRId64,
                           rows.first, rows.end, count);
}
