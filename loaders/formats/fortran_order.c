#include "loaders/formats/fortran_order.h"

#include "loaders/base/support.h"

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
struct column_cursor {
    int64_t index[RCHAN_MAX_NDIM];
    size_t stride[RCHAN_MAX_NDIM];
    size_t place;
};

static size_t next_place(struct column_cursor *column_cursor, const struct stored_array *array) {
    size_t place = column_cursor->place;
    for (int axis = 1; axis < array->told.ndim; axis++) {
        column_cursor->place += column_cursor->stride[axis];
        if (++column_cursor->index[axis] < array->told.shape[axis])
            break;
        column_cursor->place -= column_cursor->stride[axis] * array->told.shape[axis];
        column_cursor->index[axis] = 0;
    }
    return place;
}

static inline void transpose_sized(const struct panel *panel, char *to, size_t row_bytes, size_t size) {
    for (size_t row = 0; row < panel->rows; row++, to += row_bytes)
        for (size_t column = 0; column < panel->columns; column++)
            memcpy(to + panel->places[column], panel->bytes + column * panel->pitch + row * size,
                   size);
}

/* A constant size makes each copy one instruction. */
static void turn(const struct panel *panel, char *to, size_t row_bytes, size_t size) {
    if (size == 1)
        transpose_sized(panel, to, row_bytes, 1);
    else if (size == 2)
        transpose_sized(panel, to, row_bytes, 2);
    else if (size == 4)
        transpose_sized(panel, to, row_bytes, 4);
    else if (size == 8)
        transpose_sized(panel, to, row_bytes, 8);
    else
        transpose_sized(panel, to, row_bytes, size);
}

/* Reads panel->rows rows, from all the columns. */
static rchan_status read_band(const struct stored_array *array, const struct file *file,
                              struct panel *panel, size_t first_row, char *to) {
    size_t size = array->element.size;
    size_t columns = array->row_bytes / size;
    size_t run = panel->rows * size;
    size_t file_pitch = array->told.shape[0] * size;
    bool together = file_pitch - run <= GAP_BYTES;
    panel->pitch = together ? file_pitch : run + 64; /* or the runs could share cache sets */

    struct column_cursor column_cursor = {0};
    for (int axis = array->told.ndim - 1; axis > 0; axis--)
        column_cursor.stride[axis] = axis == array->told.ndim - 1
                                    ? size
                                    : column_cursor.stride[axis + 1] * array->told.shape[axis + 1];

    rchan_status status = RCHAN_OK;
    for (size_t column = 0; !status && column < columns; column += panel->columns) {
        panel->columns = MIN(columns - column, MIN(1 + PANEL_BYTES / panel->pitch, PANEL_COLUMNS));
        size_t from = array->told.offset + column * file_pitch + first_row * size;
        if (together)
            status = file_read(file, panel->bytes, (panel->columns - 1) * file_pitch + run, from);
        for (size_t i = 0; !status && i < panel->columns; i++) {
            panel->places[i] = next_place(&column_cursor, array);
            if (!together)
                status =
                    file_read(file, panel->bytes + i * panel->pitch, run, from + i * file_pitch);
        }
        if (!status)
            turn(panel, to, array->row_bytes, size);
    }
    return status;
}

rchan_status fortran_order_read(const struct stored_array *array, const struct file *file,
                          rchan_range rows, char *to) {
    size_t count = rows.end - rows.first;
    size_t band_rows = MAX(RUN_BYTES / array->element.size, 1);
    FREE_AUTO struct panel *panel =
        malloc(sizeof *panel + PANEL_BYTES + band_rows * array->element.size);
    rchan_status status = panel ? RCHAN_OK : fail_allocation();
    for (size_t row = 0; !status && row < count; row += band_rows) {
        panel->rows = MIN(band_rows, count - row);
        status = read_band(array, file, panel, rows.first + row, to + row * array->row_bytes);
    }
    return status;
}
