/* Measures the selections of a virtual dataset; see selection.h. */
#include "loaders/formats/hdf5/selection.h"

#include <sys/param.h>

struct box box_of_everything(void) {
    struct box box = {0};
    for (int axis = 0; axis < H5S_MAX_RANK; axis++)
        box.high[axis] = H5S_UNLIMITED;
    return box;
}

bool boxes_overlap(const struct box *a, const struct box *b) {
    for (int axis = 0; axis < H5S_MAX_RANK; axis++)
        if (a->low[axis] > b->high[axis] || b->low[axis] > a->high[axis])
            return false;
    return true;
}

void box_include(struct box *box, const struct box *other) {
    for (int axis = 0; axis < H5S_MAX_RANK; axis++) {
        box->low[axis] = MIN(box->low[axis], other->low[axis]);
        box->high[axis] = MAX(box->high[axis], other->high[axis]);
    }
}

static void measure_regular(struct selection_shape *out, hid_t space) {
    hsize_t stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    H5Sget_regular_hyperslab(space, out->box.low, stride, count, block);
    out->points = 1;
    for (int axis = 0; axis < out->rank; axis++) {
        if (count[axis] == H5S_UNLIMITED || block[axis] == H5S_UNLIMITED) {
            out->unlimited_axis = axis;
            out->stride = block[axis] == H5S_UNLIMITED ? 1 : MAX(stride[axis], 1);
            out->block = block[axis] == H5S_UNLIMITED ? 1 : MAX(block[axis], 1);
            out->lengths[axis] = out->block;
        } else {
            out->box.high[axis] =
                out->box.low[axis] + (count[axis] - 1) * stride[axis] + block[axis] - 1;
            out->lengths[axis] = count[axis] * block[axis];
        }
        out->points *= out->lengths[axis];
    }
}

struct selection_shape selection_measure(hid_t space) {
    H5S_sel_type type = H5Sget_select_type(space);
    struct selection_shape out = {.is_empty = type == H5S_SEL_NONE,
                                  .is_all = type == H5S_SEL_ALL,
                                  .rank = H5Sget_simple_extent_ndims(space),
                                  .box = box_of_everything(),
                                  .unlimited_axis = -1};
    if (type == H5S_SEL_HYPERSLABS && H5Sis_regular_hyperslab(space) > 0) {
        measure_regular(&out, space);
        return out;
    }
    struct box bounds = out.box;
    out.points = H5Sget_select_npoints(space);
    if (out.is_empty || H5Sget_select_bounds(space, bounds.low, bounds.high) < 0)
        return out;
    for (int axis = 0; axis < out.rank; axis++)
        out.lengths[axis] = bounds.high[axis] - bounds.low[axis] + 1;
    if (!out.is_all)
        out.box = bounds;
    return out;
}

hsize_t selection_count_below(const struct selection_shape *selection, hsize_t length) {
    hsize_t span = length - MIN(length, selection->box.low[selection->unlimited_axis]);
    return span / selection->stride * selection->block +
           MIN(span % selection->stride, selection->block);
}

hsize_t selection_index_after(const struct selection_shape *selection, hsize_t count) {
    return selection->box.low[selection->unlimited_axis] +
           count / selection->block * selection->stride + count % selection->block;
}
