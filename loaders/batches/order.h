/* Decides which rows a rank gets in an epoch, and in what order. The answer is a promise to users,
 * who resume runs with it, so nothing here may depend on the machine or ever change.
 *
 * 1. The table is cut into blocks of neighbouring rows, which end where chunks do.
 * 2. A shuffle puts the blocks in a random order, which is the same for every rank.
 * 3. That sequence of rows is cut into one equal share for each rank. The blocks of a rank's share
 *    are its tiles, of which the first and the last may be only part of a block. A position counts
 *    rows from the start of the share.
 * 4. The share is cut into equal windows, and a shuffle puts the rows of each in a random order.
 * 5. The result is cut into batches. */
#pragma once

#include <rchan/batches.h>

struct order_tile {
    int64_t position; /* of its first row */
    rchan_range rows;
    rchan_range block; /* the rows of its whole block */
};

struct order {
    rchan_batches_plan plan;
    bool is_shuffled;
    int64_t size;  /* the rows in a full batch */
    int64_t share; /* the rank's rows, including any that `drop_last` leaves out */
    int64_t end;   /* the position after the last batch */
    int64_t window_count;
    int64_t largest_block;
    uint64_t key; /* of the random numbers that shuffle the windows */
    struct order_tile *tiles;
    size_t tile_count;
};

/* Checks the options and makes the order. `order` must start zeroed. Call order_clear even if this
 * fails. */
rchan_status order_make(struct order *order, const rchan_table *table,
                        const rchan_batches_options *options);
void order_clear(struct order *order);

/* Returns the position at which a batch starts. For the number after the last, that is `end`. */
int64_t order_batch_start(const struct order *order, int64_t batch);

/* These two map a position to its window, and a window to its positions. */
int64_t order_window_of(const struct order *order, int64_t position);
rchan_range order_window(const struct order *order, int64_t window);

/* Returns the tile that contains a position. */
size_t order_tile_of(const struct order *order, int64_t position);

/* Returns number `index` of the SplitMix64 sequence that `key` seeds. */
static inline uint64_t order_random(uint64_t key, uint64_t index) {
    uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* This is one step of the Fisher-Yates shuffle. It returns the index, from `index` up to `end`,
 * whose item changes places with that of `index`. */
static inline int64_t order_draw(uint64_t key, int64_t index, int64_t end) {
    return index + (int64_t)(((__uint128_t)order_random(key, index) * (end - index)) >> 64);
}
