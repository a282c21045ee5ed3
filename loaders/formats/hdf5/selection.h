/* Measures the selections that map a virtual dataset to its sources. The caller must hold the
 * library's lock. */
#pragma once

#include "loaders/formats/hdf5/library.h"

/* The lowest and the highest index on each axis. H5S_UNLIMITED stands for no upper bound. */
struct box {
    hsize_t low[H5S_MAX_RANK], high[H5S_MAX_RANK];
};

struct box box_of_everything(void);
bool boxes_overlap(const struct box *a, const struct box *b);

/* Enlarges the box until it contains the other. */
void box_include(struct box *box, const struct box *other);

struct selection_shape {
    bool is_empty;
    bool is_all; /* it is the whole dataset, whatever shape that has now */
    int rank;
    struct box box;
    hsize_t points;                /* how many elements it has, or each block if it is unlimited */
    hsize_t lengths[H5S_MAX_RANK]; /* how many indexes those have on each axis */

    /* An unlimited selection has, on one axis, blocks that go on for ever. */
    int unlimited_axis; /* or -1 */
    hsize_t stride, block;
};

struct selection_shape selection_measure(hid_t space);

/* These two are for an unlimited selection, and count only along its unlimited axis. The first
 * returns how many of its indexes are below `length`, and the second the index that follows the
 * first `count`. */
hsize_t selection_count_below(const struct selection_shape *selection, hsize_t length);
hsize_t selection_index_after(const struct selection_shape *selection, hsize_t count);
