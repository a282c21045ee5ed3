/* Reads rows from an array that is stored in Fortran order, where each row is scattered across the
 * whole file. A "column" here is one position in a row, whatever the number of axes.
 *
 * The array is read in panels. A panel holds one run of consecutive rows from each of a group of
 * columns, and is small enough to be transposed in the CPU's cache. If the runs lie close together
 * in the file, one call reads them all with the gaps between them, which costs less than a call for
 * each. */
#include "loaders/formats/fortran_order.h"

#include "loaders/base/support.h"

enum { PANEL_BYTES = 512 << 10, RUN_BYTES = 32 << 10, GAP_BYTES = 4 << 10, PANEL_COLUMNS = 4096 };

struct panel {
    size_t rows, columns;
    size_t pitch;                  /* the distance in `bytes` from one column's run to the next */
    size_t offsets[PANEL_COLUMNS]; /* each column's byte offset within an output row */
    char bytes[];
};

/* Steps through the columns in the file's order, in which axis 1 varies fastest, and tracks each
 * column's byte offset within a C-order row. */
struct column_cursor {
    int64_t index[RCHAN_MAX_NDIM];
    size_t stride[RCHAN_MAX_NDIM];
    size_t offset;
};

static size_t next_offset(struct column_cursor *cursor, const struct stored_array *array) {
    size_t offset = cursor->offset;
    for (int axis = 1; axis < array->description.ndim; axis++) {
        cursor->offset += cursor->stride[axis];
        if (++cursor->index[axis] < array->description.shape[axis])
            break;
        cursor->offset -= cursor->stride[axis] * array->description.shape[axis];
        cursor->index[axis] = 0;
    }
    return offset;
}

static inline void transpose_sized(const struct panel *panel, char *to, size_t row_bytes,
                                   size_t size) {
    for (size_t row = 0; row < panel->rows; row++, to += row_bytes)
        for (size_t column = 0; column < panel->columns; column++)
            memcpy(to + panel->offsets[column], panel->bytes + column * panel->pitch + row * size,
                   size);
}

/* Passing the common element sizes as constants lets the compiler make each copy one
 * instruction. */
static void transpose(const struct panel *panel, char *to, size_t row_bytes, size_t size) {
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

/* Reads `panel->rows` whole rows, one panel of columns at a time. */
static rchan_status read_band(const struct stored_array *array, const struct file *file,
                              struct panel *panel, size_t first_row, char *to) {
    size_t size = array->element.size;
    size_t columns = array->row_bytes / size;
    size_t run = panel->rows * size;
    size_t file_pitch = array->description.shape[0] * size;
    bool together = file_pitch - run <= GAP_BYTES;
    panel->pitch = together ? file_pitch : run + 64; /* the 64 keeps runs in different cache sets */

    struct column_cursor cursor = {0};
    for (int axis = array->description.ndim - 1; axis > 0; axis--)
        cursor.stride[axis] = axis == array->description.ndim - 1
                                  ? size
                                  : cursor.stride[axis + 1] * array->description.shape[axis + 1];

    for (size_t column = 0; column < columns; column += panel->columns) {
        panel->columns = MIN(columns - column, MIN(1 + PANEL_BYTES / panel->pitch, PANEL_COLUMNS));
        size_t from = array->description.offset + column * file_pitch + first_row * size;
        if (together)
            TRY(file_read(file, panel->bytes, (panel->columns - 1) * file_pitch + run, from));
        for (size_t i = 0; i < panel->columns; i++) {
            panel->offsets[i] = next_offset(&cursor, array);
            if (!together)
                TRY(file_read(file, panel->bytes + i * panel->pitch, run, from + i * file_pitch));
        }
        transpose(panel, to, array->row_bytes, size);
    }
    return RCHAN_OK;
}

rchan_status fortran_order_read(const struct stored_array *array, const struct file *file,
                                rchan_range rows, char *to) {
    size_t count = rows.end - rows.first;
    size_t band_rows = MAX(RUN_BYTES / array->element.size, 1);
    FREE_AUTO struct panel *panel =
        malloc(sizeof *panel + PANEL_BYTES + band_rows * array->element.size);
    if (!panel)
        return fail_memory();
    for (size_t row = 0; row < count; row += band_rows) {
        panel->rows = MIN(band_rows, count - row);
        TRY(read_band(array, file, panel, rows.first + row, to + row * array->row_bytes));
    }
    return RCHAN_OK;
}
