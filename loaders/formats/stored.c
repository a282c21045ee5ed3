/* Checks and measures the array that a format has described; see stored.h. */
#include "loaders/formats/stored.h"

#include "loaders/base/support.h"

#include <inttypes.h>
#include <stdio.h>

rchan_status measure_row(size_t *out, size_t element_bytes, int ndim, const int64_t *shape) {
    int64_t bytes = (int64_t)element_bytes;
    *out = element_bytes;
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

rchan_status fail_truncated(const char *part, size_t size, size_t needed) {
    return rchan_fail_with(RCHAN_IO,
                           "the file is truncated: it has %zu bytes, but its %s needs %zu", size,
                           part, needed);
}

static bool is_valid(const rchan_stored_array *description) {
    bool valid = description->dtype && description->ndim >= 0 &&
                 description->ndim <= RCHAN_MAX_NDIM && description->chunk_rows >= 0 &&
                 (description->chunk_ends || !description->chunk_count);
    for (int axis = 0; valid && axis < description->ndim; axis++)
        valid = description->shape[axis] >= 0;
    for (size_t i = 0; valid && i < description->chunk_count; i++)
        valid = description->chunk_ends[i] >= (i ? description->chunk_ends[i - 1] : 0);
    return valid &&
           (!description->chunk_count ||
            description->chunk_ends[description->chunk_count - 1] == description->shape[0]);
}

rchan_status stored_validate(struct stored_array *array, size_t size) {
    rchan_stored_array *description = &array->description;
    if (!description->ndim)
        description->shape[0] = 1;
    if (!is_valid(description))
        return rchan_fail_with(RCHAN_IO,
                               "its format gave no dtype, or an impossible shape or chunks");
    TRY(element_parse(&array->element, description->dtype));
    TRY(measure_row(&array->row_bytes, array->element.size, description->ndim, description->shape));
    size_t bytes = description->shape[0] * array->row_bytes;
    description->fortran_order &=
        !description->encoded && bytes && array->row_bytes > array->element.size;
    if (!description->encoded && (description->offset > size || bytes > size - description->offset))
        return fail_truncated("shape", size, description->offset + bytes);
    return RCHAN_OK;
}

void stored_clear(struct stored_array *array) {
    element_clear(&array->element);
    *array = (struct stored_array){0};
}

struct extent stored_extent(const struct stored_array *array, size_t size) {
    const rchan_stored_array *description = &array->description;
    const char *host_reason = description->encoded         ? "its rows must be decoded"
                              : description->fortran_order ? "it is in Fortran order"
                              : array->element.swap_count  ? "its bytes must be swapped"
                              : array->is_converted        ? "its values must be converted"
                                                           : NULL;
    return (struct extent){description->offset, size, host_reason,
                           description->encoded || description->fortran_order};
}
