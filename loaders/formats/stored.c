#include "loaders/formats/stored.h"

#include "loaders/base/support.h"

#include <inttypes.h>
#include <stdio.h>

rchan_status measure_row(size_t *out, size_t element_bytes, int ndim, const int64_t *shape) {
    int64_t bytes = (int64_t)element_bytes;
    for (int axis = ndim - 1; axis >= 0; axis--) {
        *out = bytes;
        if (__builtin_mul_overflow(bytes, shape[axis], &bytes))
            return rchan_fail_with(RCHAN_LIMIT, "the shape %s is too large for any array",
                                   shape_text(ndim, shape).text);
    }
    return RCHAN_OK;
}

struct shape_text shape_text(int ndim, const int64_t *shape) {
    struct shape_text out = {"("};
    char *end = out.text + 1;
    for (int axis = 0; axis < ndim; axis++)
        end += snprintf(end, 22, "%s%" PRId64, axis ? ", " : "", shape[axis]);
    stpcpy(end, ndim == 1 ? ",)" : ")");
    return out;
}

/* A column-major array is read in panels: a run of rows from each of a group of columns, in the
 * file's order. A panel fits the cache, where it is turned. Runs that lie close together are read
 * in one call, gaps and all, as that costs less than a call for each. */
enum { PANEL_BYTES = 512 << 10, RUN_BYTES = 32 << 10, GAP_BYTES = 4 << 10, PANEL_COLUMNS = 4096 };

struct panel {
    size_t rows, columns;
    size_t pitch;                 /* from one column's run to the next, in `bytes` */
    size_t places[PANEL_COLUMNS]; /* where each column goes in a row */
    char bytes[];
};

/* Counts through the trailing axes in the file's order, the first fastest. */
struct odometer {
    int64_t index[RCHAN_MAX_NDIM];
    size_t stride[RCHAN_MAX_NDIM];
    size_t place;
};

static size_t next_place(struct odometer *odometer, const struct stored_array *array) {
    size_t place = odometer->place;
    for (int axis = 1; axis < array->ndim; axis++) {
        odometer->place += odometer->stride[axis];
        if (++odometer->index[axis] < array->shape[axis])
            break;
        odometer->place -= odometer->stride[axis] * array->shape[axis];
        odometer->index[axis] = 0;
    }
    return place;
}

static inline void turn_sized(const struct panel *panel, char *to, size_t row_bytes, size_t size) {
    for (size_t row = 0; row < panel->rows; row++, to += row_bytes)
        for (size_t column = 0; column < panel->columns; column++)
            memcpy(to + panel->places[column], panel->bytes + column * panel->pitch + row * size,
                   size);
}

/* A constant size makes each copy one instruction. */
static void turn(const struct panel *panel, char *to, size_t row_bytes, size_t size) {
    if (size == 1)
        turn_sized(panel, to, row_bytes, 1);
    else if (size == 2)
        turn_sized(panel, to, row_bytes, 2);
    else if (size == 4)
        turn_sized(panel, to, row_bytes, 4);
    else if (size == 8)
        turn_sized(panel, to, row_bytes, 8);
    else
        turn_sized(panel, to, row_bytes, size);
}

/* Reads panel->rows rows, from all the columns. */
static rchan_status read_band(const struct stored_array *array, const struct file *file,
                              struct panel *panel, size_t first_row, char *to) {
    size_t size = array->element.size;
    size_t columns = array->row_bytes / size;
    size_t run = panel->rows * size;
    size_t file_pitch = array->shape[0] * size;
    bool together = file_pitch - run <= GAP_BYTES;
    panel->pitch = together ? file_pitch : run + 64; /* or the runs could share cache sets */

    struct odometer odometer = {0};
    for (int axis = array->ndim - 1; axis > 0; axis--)
        odometer.stride[axis] =
            axis == array->ndim - 1 ? size : odometer.stride[axis + 1] * array->shape[axis + 1];

    rchan_status status = RCHAN_OK;
    for (size_t column = 0; !status && column < columns; column += panel->columns) {
        panel->columns = MIN(columns - column, MIN(1 + PANEL_BYTES / panel->pitch, PANEL_COLUMNS));
        size_t from = array->offset + column * file_pitch + first_row * size;
        if (together)
            status = file_read(file, panel->bytes, (panel->columns - 1) * file_pitch + run, from);
        for (size_t i = 0; !status && i < panel->columns; i++) {
            panel->places[i] = next_place(&odometer, array);
            if (!together)
                status =
                    file_read(file, panel->bytes + i * panel->pitch, run, from + i * file_pitch);
        }
        if (!status)
            turn(panel, to, array->row_bytes, size);
    }
    return status;
}

static rchan_status read_column_major(const struct stored_array *array, const struct file *file,
                                      size_t first_row, size_t rows, char *to) {
    size_t band_rows = MAX(RUN_BYTES / array->element.size, 1);
    FREE_AUTO struct panel *panel =
        malloc(sizeof *panel + PANEL_BYTES + band_rows * array->element.size);
    rchan_status status = panel ? RCHAN_OK : fail_allocation();
    for (size_t row = 0; !status && row < rows; row += band_rows) {
        panel->rows = MIN(band_rows, rows - row);
        status = read_band(array, file, panel, first_row + row, to + row * array->row_bytes);
    }
    return status;
}

rchan_status stored_read(const struct stored_array *array, const struct file *file, size_t start,
                         size_t size, char *to) {
    rchan_status status =
        array->column_major
            ? read_column_major(array, file, start / array->row_bytes, size / array->row_bytes, to)
            : file_read(file, to, size, array->offset + start);
    if (!status)
        element_swap(&array->element, to, size / array->element.size);
    return status;
}
