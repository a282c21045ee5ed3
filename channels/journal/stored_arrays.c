#include "channels/journal/stored_arrays.h"

#include "channels/support.h"

#include <rchan/array.h>

static rchan_status append_array(struct growing_list *list, const rchan_array *array) {
    RCHAN_AUTO rchan_value *shape = NULL;
    RCHAN_AUTO rchan_value *elements = NULL;
    RCHAN_AUTO rchan_value *stored = NULL;
    rchan_item lengths[RCHAN_MAX_NDIM];
    for (int axis = 0; axis < rchan_array_ndim(array); axis++)
        lengths[axis] = RCHAN_ITEM(rchan_array_shape(array)[axis]);
    TRY(rchan_list_new(&shape, lengths, rchan_array_ndim(array)));
    TRY(rchan_bytes_new(&elements, rchan_array_data(array), rchan_array_nbytes(array)));
    TRY(rchan_pack(&stored, rchan_array_dtype(array), shape, elements));
    return growing_list_append(list, stored);
}

rchan_status stored_arrays_pack(rchan_value **out, const rchan_value *item) {
    LIST_AUTO struct growing_list list = {0};
    for (size_t i = 0; i < item->attachment_count; i++)
        TRY(append_array(&list, item->attachments[i]));
    return growing_list_pack(out, &list);
}

static rchan_status read_array(rchan_array **out, const rchan_value *list, size_t index) {
    RCHAN_AUTO const char *dtype = NULL;
    RCHAN_AUTO rchan_value *shape = NULL;
    RCHAN_AUTO rchan_value *elements = NULL;
    int64_t lengths[RCHAN_MAX_NDIM];
    TRY(rchan_value_at(list, index, &dtype, &shape, &elements));
    size_t ndim = rchan_value_length(shape);
    for (size_t axis = 0; axis < ndim && axis < RCHAN_MAX_NDIM; axis++)
        TRY(rchan_value_at(shape, axis, &lengths[axis]));
    TRY(rchan_array_new(out, dtype, (int)ndim, lengths));
    size_t size = rchan_array_nbytes(*out);
    if (!rchan_value_bytes(elements) || rchan_value_length(elements) != size)
        return rchan_fail_with(RCHAN_INVALID, "an array's elements do not fill its shape");
    if (size)
        memcpy(rchan_array_mutable(*out), rchan_value_bytes(elements), size);
    return RCHAN_OK;
}

rchan_status stored_arrays_join(rchan_value **out, rchan_value item, rchan_value arrays) {
    RCHAN_AUTO rchan_value *list = NULL;
    if (!arrays.size)
        return value_from_parts(out, &item);
    TRY(value_from_parts(&list, &arrays));
    item.attachment_count = rchan_value_length(list);
    item.attachments = calloc(item.attachment_count + 1, sizeof *item.attachments);
    if (!item.attachments)
        return fail_memory();
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < item.attachment_count; i++) {
        rchan_array *array = NULL;
        status = read_array(&array, list, i);
        item.attachments[i] = array;
    }
    if (!status)
        status = value_from_parts(out, &item);
    for (size_t i = 0; i < item.attachment_count; i++)
        rchan_release(item.attachments[i]);
    free(item.attachments);
    return status;
}
