#include "runtime/values/c_memory.h"

#include "runtime/base/error.h"

#include <rchan/array.h>

static const struct {
    const char *dtype;
    size_t size;
} elements[] = {
    [RCHAN_TAG_NONE] = {"bytes", 1},    [RCHAN_TAG_BOOL] = {"bool", 1},
    [RCHAN_TAG_INT8] = {"int8", 1},     [RCHAN_TAG_INT16] = {"int16", 2},
    [RCHAN_TAG_INT32] = {"int32", 4},   [RCHAN_TAG_INT64] = {"int64", 8},
    [RCHAN_TAG_UINT8] = {"uint8", 1},   [RCHAN_TAG_UINT16] = {"uint16", 2},
    [RCHAN_TAG_UINT32] = {"uint32", 4}, [RCHAN_TAG_UINT64] = {"uint64", 8},
    [RCHAN_TAG_FLOAT] = {"float32", 4}, [RCHAN_TAG_DOUBLE] = {"float64", 8},
};

const char *memory_dtype(rchan_tag tag) { return elements[memory_element(tag)].dtype; }

size_t memory_element_size(rchan_tag tag) { return elements[memory_element(tag)].size; }

rchan_status memory_check(rchan_tag tag, const void *at, const char *what, size_t index) {
    if (memory_count(tag) > RCHAN_MAX_ELEMENTS)
        return rchan_fail_with(
            RCHAN_LIMIT, "%s %zu is past the limit of %d %s; use an rchan_array instead", what,
            index, RCHAN_MAX_ELEMENTS, memory_element(tag) ? "elements" : "bytes");
    if (memory_count(tag) && !at)
        return rchan_fail_with(RCHAN_INVALID, "%s %zu is NULL", what, index);
    return RCHAN_OK;
}

rchan_status memory_pack(rchan_value **out, rchan_tag tag, const void *at) {
    RCHAN_AUTO rchan_array *array = NULL;
    int64_t count = (int64_t)memory_count(tag);
    if (!memory_element(tag))
        return rchan_bytes_new(out, at, count);
    TRY(rchan_array_new(&array, memory_dtype(tag), 1, &count));
    if (count)
        memcpy(rchan_array_mutable(array), at, rchan_array_nbytes(array));
    return rchan_pack(out, array);
}
