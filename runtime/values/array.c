#include "runtime/values/array.h"

#include "runtime/base/error.h"
#include "runtime/base/handle.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { LARGE_ARRAY_BYTES = 1 << 20 };

struct rchan_array {
    void *data;
    size_t nbytes;
    struct store *store; /* of a large one */
    atomic_bool frozen;
    rchan_dtype dtype;
    int ndim;
    int64_t shape[];
};

static void array_destroy(void *handle) {
    rchan_array *array = handle;
    if (array->store)
        store_free(array->store);
    else
        free(array->data);
}

rchan_status array_measure(size_t *nbytes, int ndim, const int64_t *shape) {
    if (ndim < 0 || ndim > RCHAN_MAX_NDIM)
        return rchan_fail_with(ndim < 0 ? RCHAN_INVALID : RCHAN_LIMIT,
                               "an array has 0 to %d axes, not %d", RCHAN_MAX_NDIM, ndim);
    if (ndim && !shape)
        return fail_null("shape");
    for (int axis = 0; axis < ndim; axis++) {
        if (shape[axis] < 0)
            return rchan_fail_with(RCHAN_INVALID, "axis %d has the negative length %" PRId64, axis,
                                   shape[axis]);
        if (__builtin_mul_overflow(*nbytes, shape[axis], nbytes))
            return rchan_fail_with(RCHAN_LIMIT, "the array's size overflows at axis %d", axis);
    }
    return RCHAN_OK;
}

rchan_status array_new_unallocated(rchan_array **out, const char *dtype, int ndim,
                              const int64_t *shape) {
    rchan_dtype type;
    rchan_status status = array_dtype_parse(&type, dtype);
    if (status)
        return status;
    size_t nbytes = type.size;
    if ((status = array_measure(&nbytes, ndim, shape)))
        return status;
    rchan_array *array =
        handle_new(RCHAN_KIND_ARRAY, sizeof *array + ndim * sizeof *shape, 0, array_destroy);
    if (!array)
        return fail_memory();
    array->nbytes = nbytes;
    array->dtype = type;
    array->ndim = ndim;
    for (int axis = 0; axis < ndim; axis++)
        array->shape[axis] = shape[axis];
    *out = array;
    return RCHAN_OK;
}

static void set_store(rchan_array *array, struct store *store) {
    array->store = store;
    array->data = store ? store->data : NULL;
}

bool array_allocate(rchan_array *array, bool is_arriving) {
    size_t nbytes = array->nbytes;
    if (nbytes >= LARGE_ARRAY_BYTES)
        set_store(array, store_new(nbytes, is_arriving));
    else
        while (!(array->data = calloc(nbytes ? nbytes : 1, 1)) && stores_free_spares())
            continue;
    return array->data;
}

bool array_adopt(rchan_array *array, struct store *store) {
    set_store(array, store);
    array->frozen = true;
    return !store || store->size >= array->nbytes;
}

struct store *array_store(const rchan_array *array) {
    return array->store;
}

bool array_is_frozen(const rchan_array *array) { return array->frozen; }

rchan_status rchan_array_new(rchan_array **out, const char *dtype, int ndim, const int64_t *shape) {
    RCHAN_AUTO rchan_array *array = NULL;
    rchan_status status = out ? array_new_unallocated(&array, dtype, ndim, shape) : fail_null("out");
    if (status)
        return status;
    if (!array_allocate(array, false))
        return rchan_fail_with(RCHAN_NO_MEMORY, "no memory for an array of %zu bytes",
                               array->nbytes);
    *out = handle_share(array);
    return RCHAN_OK;
}

void array_freeze(rchan_array *array) {
    if (!atomic_exchange(&array->frozen, true) && array->store)
        store_freeze(array->store);
}

void *rchan_array_mutable(rchan_array *array) {
    return array && !atomic_load(&array->frozen) ? array->data : NULL;
}

const void *rchan_array_data(const rchan_array *array) { return array ? array->data : NULL; }

const char *rchan_array_dtype(const rchan_array *array) { return array ? array->dtype.name : NULL; }

int rchan_array_ndim(const rchan_array *array) { return array ? array->ndim : 0; }

const int64_t *rchan_array_shape(const rchan_array *array) { return array ? array->shape : NULL; }

size_t rchan_array_nbytes(const rchan_array *array) { return array ? array->nbytes : 0; }
