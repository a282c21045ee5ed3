/* What a holder can ask of a shared array. Only rchan_shared_array_locate blocks. */
#include "channels/shared/label.h"
#include "runtime/base/error.h"
#include "runtime/placement/placement.h"

#include <rchan/process.h>

#include <inttypes.h>

/* Anything that is not a shared array reads as an empty one. */
static const struct label *label_of(const rchan_shared_array *array) {
    static const struct label empty;
    return handle_type(array) == RCHAN_KIND_SHARED_ARRAY ? (const void *)segment_of(array)->label
                                                         : &empty;
}

static rchan_status map(void **out, rchan_shared_array *array) {
    if (handle_type(array) != RCHAN_KIND_SHARED_ARRAY)
        return rchan_fail_with(RCHAN_INVALID, "the shared array is %s",
                               array ? "another kind of handle" : "NULL");
    return rchan_segment_map(segment_of(array), out);
}

void *rchan_sdata(rchan_shared_array *array) {
    void *data = NULL;
    map(&data, array);
    return data;
}

const char *rchan_shared_array_dtype(const rchan_shared_array *array) {
    return label_of(array)->dtype.name;
}

int rchan_shared_array_ndim(const rchan_shared_array *array) { return label_of(array)->ndim; }

const int64_t *rchan_shared_array_shape(const rchan_shared_array *array) {
    return label_of(array)->numbers;
}

int64_t rchan_shared_array_length(const rchan_shared_array *array) {
    return label_of(array)->length;
}

size_t rchan_shared_array_nbytes(const rchan_shared_array *array) {
    return label_of(array)->length * label_of(array)->dtype.size;
}

size_t rchan_shared_array_procs(const rchan_shared_array *array, int *ids, size_t capacity) {
    const struct label *label = label_of(array);
    for (size_t i = 0; ids && i < capacity && i < (size_t)label->member_count; i++)
        ids[i] = (int)label->numbers[label->ndim + i];
    return label->member_count;
}

int rchan_indexpids(const rchan_shared_array *array) {
    const struct label *label = label_of(array);
    for (int i = 0; i < label->member_count; i++)
        if (label->numbers[label->ndim + i] == rchan_myid())
            return i;
    return -1;
}

rchan_range rchan_localindices(const rchan_shared_array *array) {
    const struct label *label = label_of(array);
    int place = rchan_indexpids(array);
    if (place < 0 || place >= label->length)
        return (rchan_range){0, 0};
    if (label->length < label->member_count)
        return (rchan_range){place, place + 1};
    int64_t each = label->length / label->member_count;
    return (rchan_range){place * each,
                         place == label->member_count - 1 ? label->length : (place + 1) * each};
}

rchan_status rchan_shared_array_locate(rchan_shared_array *array, rchan_range elements,
                                       size_t *bytes, int nodes) {
    const struct label *label = label_of(array);
    char *data = NULL;
    rchan_status status = bytes ? map((void **)&data, array) : fail_null("bytes");
    if (status)
        return status;
    if (elements.first < 0 || elements.first > elements.end || elements.end > label->length)
        return rchan_fail_with(RCHAN_INVALID,
                               "the elements %" PRId64 ":%" PRId64
                               " are not a range within the array's 0:%" PRId64,
                               elements.first, elements.end, label->length);
    size_t size = label->dtype.size;
    const rchan_segment *segment = segment_of(array);
    return pages_locate(segment->descriptor, segment->facts.offset + elements.first * size,
                        (elements.end - elements.first) * size, bytes, nodes);
}
