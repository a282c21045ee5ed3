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

static bool is_sound(const rchan_stored_array *told) {
    bool sound = told->dtype && told->ndim >= 0 && told->ndim <= RCHAN_MAX_NDIM &&
                 told->chunk_rows >= 0 && (told->chunk_ends || !told->chunk_count);
    for (int axis = 0; sound && axis < told->ndim; axis++)
        sound = told->shape[axis] >= 0;
    for (size_t i = 0; sound && i < told->chunk_count; i++)
        sound = told->chunk_ends[i] >= (i ? told->chunk_ends[i - 1] : 0);
    return sound &&
           (!told->chunk_count || told->chunk_ends[told->chunk_count - 1] == told->shape[0]);
}

rchan_status stored_validate(struct stored_array *array, size_t size) {
    rchan_stored_array *told = &array->told;
    if (!told->ndim)
        told->shape[0] = 1;
    if (!is_sound(told))
        return rchan_fail_with(RCHAN_IO,
                               "its format gave no dtype, or an impossible shape or chunks");
    rchan_status status = element_parse(&array->element, told->dtype);
    if (status ||
        (status = measure_row(&array->row_bytes, array->element.size, told->ndim, told->shape)))
        return status;
    size_t bytes = told->shape[0] * array->row_bytes;
    told->fortran_order &= !told->encoded && bytes && array->row_bytes > array->element.size;
    if (!told->encoded && (told->offset > size || bytes > size - told->offset))
        return fail_truncated("shape", size, told->offset + bytes);
    return RCHAN_OK;
}

void stored_clear(struct stored_array *array) {
    element_clear(&array->element);
    *array = (struct stored_array){0};
}

struct extent stored_extent(const struct stored_array *array, size_t size) {
    const rchan_stored_array *told = &array->told;
    const char *host_reason = told->encoded               ? "its rows must be decoded"
                            : told->fortran_order       ? "it is in Fortran order"
                            : array->element.swap_count ? "its bytes must be swapped"
                                                        : NULL;
    return (struct extent){told->offset, size, host_reason, told->encoded || told->fortran_order};
}
