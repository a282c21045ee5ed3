/* Makes the order of an epoch; see order.h. */
#include "loaders/batches/order.h"

#include "loaders/base/support.h"
#include "loaders/table/table.h"

#include <inttypes.h>

/* The default window is an eighth of the table, within these sizes. A row in a window also costs
 * the four bytes of its slot's number. */
#define SMALLEST_DEFAULT_WINDOW (32 * MIB)
#define LARGEST_DEFAULT_WINDOW (1024 * MIB)
enum { DEFAULT_WINDOWS = 8, SLOT_NUMBER_BYTES = 4 };
#define MOST_WINDOW_ROWS ((int64_t)1 << 31)

/* Small blocks mix well, and large ones are read quickly. A block has BLOCK_BYTES, unless a window
 * would then hold too few or too many. A table has at most MOST_BLOCKS, to bound their list. */
#define BLOCK_BYTES (256 * KIB)
enum { FEWEST_WINDOW_BLOCKS = 64, MOST_WINDOW_BLOCKS = 1024, MOST_BLOCKS = 1 << 20 };

static rchan_status check_order_options(const rchan_batches_options *options, int world) {
    if (options->size < 1)
        return rchan_fail_with(RCHAN_INVALID, "a batch's size is 1 or more, not %" PRId64,
                               options->size);
    if (world < 1)
        return rchan_fail_with(RCHAN_INVALID, "world is the number of ranks, and cannot be %d",
                               world);
    if (options->rank < 0 || options->rank >= world)
        return rchan_fail_with(RCHAN_INVALID, "with a world of %d, rank is from 0 to %d, not %d",
                               world, world - 1, options->rank);
    if (options->window < 0)
        return rchan_fail_with(RCHAN_INVALID, "the window is a number of rows, not %" PRId64,
                               options->window);
    return RCHAN_OK;
}

/* Every rank makes the same check, so that none goes on to wait for one that has failed. */
static rchan_status count_batches(int64_t *out, int64_t rows, const rchan_batches_options *options,
                                  int world) {
    *out = options->drop_last ? rows / world / options->size
                              : (int64_t)divide_up(divide_up(rows, world), options->size);
    if (rows / world < *out)
        return rchan_fail_with(RCHAN_INVALID,
                               "%" PRId64 " rows are too few to give each of %d ranks %" PRId64
                               " %s; use fewer ranks%s, or leave out the last rows with drop_last",
                               rows, world, *out, *out == 1 ? "batch" : "batches",
                               *out == 1 ? "" : " or a larger size");
    if (options->start < 0 || options->start > *out)
        return rchan_fail_with(RCHAN_INVALID,
                               "each rank has %" PRId64 " batches in an epoch, so start is from 0 "
                               "to %" PRId64 ", not %" PRId64,
                               *out, *out, options->start);
    return RCHAN_OK;
}

static int64_t wanted_window(const rchan_table *table, const rchan_batches_options *options) {
    size_t row_cost = table->row_bytes + SLOT_NUMBER_BYTES;
    int64_t rows =
        MAX(table->rows / DEFAULT_WINDOWS, (int64_t)(SMALLEST_DEFAULT_WINDOW / row_cost));
    rows = MIN(rows, (int64_t)(LARGEST_DEFAULT_WINDOW / row_cost));
    return MAX(MIN(options->window ? options->window : rows, table->rows), 1);
}

static int64_t wanted_block(const rchan_table *table, int64_t window) {
    int64_t rows = (int64_t)(BLOCK_BYTES / MAX(table->row_bytes, 1));
    rows = MIN(MAX(rows, window / MOST_WINDOW_BLOCKS), window / FEWEST_WINDOW_BLOCKS);
    return MAX(rows, table->rows / MOST_BLOCKS + 1);
}

/* Gives a tile for each block of the table. */
static rchan_status cut_blocks(struct order *order, const rchan_table *table, int64_t block_rows) {
    for (int64_t first = 0, end = 0; first < table->rows; first = end) {
        end = table_chunk_of(table, first + MIN(block_rows, table->rows - first) - 1).end;
        TRY(grow(&order->tiles, order->tile_count, sizeof *order->tiles));
        order->tiles[order->tile_count++].block = (rchan_range){first, end};
        order->largest_block = MAX(order->largest_block, end - first);
    }
    return RCHAN_OK;
}

static void shuffle_blocks(struct order *order, uint64_t key) {
    for (int64_t i = 0; i < (int64_t)order->tile_count; i++) {
        struct order_tile *other = &order->tiles[order_draw(key, i, (int64_t)order->tile_count)];
        rchan_range block = other->block;
        other->block = order->tiles[i].block;
        order->tiles[i].block = block;
    }
}

/* Returns where part `index` starts, when `count` things are cut into `parts` equal parts. */
static int64_t part_start(int64_t count, int64_t parts, int64_t index) {
    return (int64_t)((__int128_t)count * index / parts);
}

/* Keeps only the tiles that overlap a range of the sequence of all blocks, and trims them to it. */
static void keep_share(struct order *order, rchan_range share) {
    size_t kept = 0;
    int64_t start = 0;
    for (size_t i = 0; i < order->tile_count; i++) {
        rchan_range block = order->tiles[i].block;
        int64_t first = MAX(start, share.first);
        int64_t end = MIN(start + (block.end - block.first), share.end);
        if (first < end)
            order->tiles[kept++] = (struct order_tile){
                .position = first - share.first,
                .rows = {block.first + (first - start), block.first + (end - start)},
                .block = block};
        start += block.end - block.first;
    }
    order->tile_count = kept;
    order->share = share.end - share.first;
}

rchan_status order_make(struct order *order, const rchan_table *table,
                        const rchan_batches_options *options) {
    rchan_batches_plan *plan = &order->plan;
    int world = options->world ? options->world : 1;
    TRY(check_order_options(options, world));
    TRY(count_batches(&plan->batches, table->rows, options, world));
    order->is_shuffled = options->shuffle;
    order->size = options->size;

    int64_t window = wanted_window(table, options);
    int64_t block_rows = wanted_block(table, window);
    TRY(cut_blocks(order, table, block_rows));
    plan->window = MIN(MAX(window, order->largest_block), MOST_WINDOW_ROWS);
    if (table->rows)
        plan->window_tiles =
            MAX(part_start((int64_t)order->tile_count, table->rows, plan->window), 1);

    uint64_t epoch_key = order_random(order_random(options->seed, 0), options->epoch);
    if (options->shuffle)
        shuffle_blocks(order, order_random(epoch_key, 0));
    order->key = order_random(epoch_key, 1 + options->rank);
    keep_share(order, (rchan_range){part_start(table->rows, world, options->rank),
                                    part_start(table->rows, world, options->rank + 1)});
    order->end = options->drop_last ? plan->batches * order->size : order->share;

    /* Without a shuffle, a window is only the unit in which rows are awaited. */
    int64_t unit = options->shuffle ? plan->window : MIN(block_rows, plan->window);
    order->window_count = (int64_t)divide_up(order->share, MAX(unit, 1));
    return RCHAN_OK;
}

void order_clear(struct order *order) { free(order->tiles); }

/* A rank that has one row fewer than others may have none left for its last batch. Its last two
 * batches then share the rows of one. */
int64_t order_batch_start(const struct order *order, int64_t batch) {
    if (batch == order->plan.batches)
        return order->end;
    int64_t start = batch * order->size;
    return start < order->end ? start : order->end - order->size / 2;
}

int64_t order_window_of(const struct order *order, int64_t position) {
    return (int64_t)(((__int128_t)(position + 1) * order->window_count - 1) / order->share);
}

rchan_range order_window(const struct order *order, int64_t window) {
    return (rchan_range){part_start(order->share, order->window_count, window),
                         part_start(order->share, order->window_count, window + 1)};
}

size_t order_tile_of(const struct order *order, int64_t position) {
    return count_up_to(position, &order->tiles->position, order->tile_count, sizeof *order->tiles) -
           1;
}
