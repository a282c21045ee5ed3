/* Cuts the rows of a load into tiles; see tiling.h. It picks a target size first, and then moves
 * each tile's end to the boundary of a chunk if the source has chunks. */
#include "loaders/load/tiling.h"

#include "loaders/base/support.h"
#include "loaders/source/order.h"

#include <inttypes.h>

enum { TILES_PER_WORKER = 8, MAX_TILES = 1 << 22 };

#define SMALLEST_TILE (1 * MIB)
#define LARGEST_STREAMED_ON_HOST (8 * MIB)
#define LARGEST_STREAMED_ON_GPU (256 * MIB)
#define LARGEST_STREAMED_CHUNK (256 * MIB)

rchan_range rows_wanted(const rchan_source *source, const rchan_load_options *options) {
    return options->rows ? *options->rows : (rchan_range){0, order_length(source)};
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
    size_t default_bytes =
        options->device == RCHAN_DEVICE_GPU ? LARGEST_STREAMED_ON_GPU : LARGEST_STREAMED_ON_HOST;
    return MAX(default_bytes, options->smallest_tile);
}

/* Returns the rows for a tile when the options give none: an even share for each worker, kept
 * between the smallest and the largest size of a tile. */
static uint64_t fitted_rows(const rchan_source *source, const rchan_load_options *options,
                            int64_t rows, size_t workers) {
    size_t row_bytes = source->layout.row_bytes;
    if (!row_bytes)
        return rows;
    size_t per_worker = options->tiles_per_worker;
    bool caller_reads = options->into == RCHAN_INTO_ARRAY && !options->function;
    if (!per_worker)
        per_worker =
            !caller_reads && rows == source->shape[0] && has_equal_shard_each(source, workers)
                ? 1
                : TILES_PER_WORKER;
    uint64_t even = divide_up(rows, per_worker * workers);
    uint64_t fewest =
        divide_up(options->smallest_tile ? options->smallest_tile : SMALLEST_TILE, row_bytes);
    uint64_t most = largest_tile(options) / row_bytes;
    return MIN(MAX(even, fewest), most);
}

struct tile_limits {
    const rchan_source *source;
    int64_t end;
    uint64_t tile_rows; /* the target size of a tile */
    uint64_t max_rows;  /* how far a tile may grow to end on a chunk; 0 to ignore chunks */
};

/* A tile may exceed the default largest size in order to hold a whole chunk, because decoding a
 * chunk twice costs more. Sizes that the options give are still obeyed. */
static uint64_t most_chunked_rows(const rchan_source *source, const rchan_load_options *options) {
    if (options->tile_rows || !source->any_encoded || !source->layout.row_bytes)
        return 0;
    size_t bytes = options->largest_tile ? options->largest_tile
                                         : MAX(largest_tile(options), LARGEST_STREAMED_CHUNK);
    return bytes / source->layout.row_bytes;
}

/* In a source of all arrays, a tile must end between chunks, and within the block that it starts
 * in. A table's tile is spread over the blocks anyway. */
static int64_t tile_end_among_arrays(const struct tile_limits *limits, int64_t first) {
    const rchan_source *source = limits->source;
    int64_t end = source->column_count
                      ? limits->end
                      : source_block_rows(source, source_block_of(source, first)).end;
    if (limits->tile_rows >= (uint64_t)(end - first))
        return end;
    return order_next_cut(source, first + (int64_t)limits->tile_rows - 1);
}

/* Returns the end of the tile that starts at row `first`. That is the chunk boundary nearest to the
 * target size, unless the tile would then exceed `max_rows`. */
static int64_t tile_end(const struct tile_limits *limits, int64_t first) {
    if (limits->source->is_all_arrays)
        return tile_end_among_arrays(limits, first);
    if (limits->tile_rows >= (uint64_t)(limits->end - first))
        return limits->end;
    int64_t even = first + (int64_t)limits->tile_rows;
    if (!limits->max_rows)
        return even;
    rchan_range chunk = source_chunk_of(limits->source, even);
    chunk.end = MIN(chunk.end, limits->end);
    bool fits = (uint64_t)(chunk.end - first) <= limits->max_rows;
    if (chunk.first > first && (!fits || even - chunk.first <= chunk.end - even))
        return chunk.first;
    return fits ? chunk.end : first + (int64_t)limits->max_rows;
}

rchan_status tiling_choose(struct tiling *out, const rchan_source *source,
                           const rchan_load_options *options, size_t workers) {
    *out = (struct tiling){rows_wanted(source, options)};
    uint64_t tile_rows = options->tile_rows
                             ? (uint64_t)options->tile_rows
                             : fitted_rows(source, options, rows_count(out->rows), workers);
    struct tile_limits limits = {source, out->rows.end, MAX(tile_rows, 1),
                                 most_chunked_rows(source, options)};
    for (int64_t row = out->rows.first; row < limits.end; row = tile_end(&limits, row))
        if (++out->tiles > MAX_TILES)
            return rchan_fail_with(
                RCHAN_LIMIT,
                "the tiles would be past the limit of %d; make them larger with --tile-rows",
                MAX_TILES);
    TRY(rchan_array_new(&out->starts, "int64", 1, &(int64_t){(int64_t)out->tiles + 1}));
    int64_t *starts = rchan_array_mutable(out->starts);
    starts[0] = out->rows.first;
    for (size_t i = 0; i < out->tiles; i++) {
        starts[i + 1] = tile_end(&limits, starts[i]);
        out->max_rows = MAX(out->max_rows, starts[i + 1] - starts[i]);
    }
    return RCHAN_OK;
}

rchan_range tiling_rows_of(const struct tiling *tiling, size_t tile) {
    const int64_t *starts = rchan_array_data(tiling->starts);
    return (rchan_range){starts[tile], starts[tile + 1]};
}

size_t tiling_tile_of(const struct tiling *tiling, int64_t row) {
    return count_up_to(row, rchan_array_data(tiling->starts), tiling->tiles, sizeof row) - 1;
}

rchan_status rows_check(rchan_range rows, int64_t count) {
    if (rows.first >= 0 && rows.first <= rows.end && rows.end <= count)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID,
                           "the rows %" PRId64 ":%" PRId64 " are not a range within 0:%" PRId64,
                           rows.first, rows.end, count);
}
