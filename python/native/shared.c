/* The native functions for shared arrays. */
#include "python/native/native.h"

#include <sys/mman.h>
#include <unistd.h>

/* The shape is passed as a bytes object that holds int64 values, and the participants as one that
 * holds ints. With no participants, the library chooses them. */
NATIVE(shared_array_new) {
    RCHAN_AUTO rchan_shared_array *array = NULL;
    const char *dtype = NULL;
    const char *shape = NULL;
    const char *ids = NULL;
    Py_ssize_t shape_size = 0;
    Py_ssize_t ids_size = 0;
    if (!PyArg_ParseTuple(args, "sy#y#", &dtype, &shape, &shape_size, &ids, &ids_size))
        return NULL;
    rchan_shared_array_options options = {.ids = ids_size ? (const int *)ids : NULL,
                                          .count = ids_size / sizeof(int)};
    int ndim = (int)(shape_size / sizeof(int64_t));
    return WAITED(rchan_shared_array_new(&array, dtype, ndim, (const int64_t *)shape, &options))
               ? handle_new(array, RCHAN_TAG_SHARED_ARRAY)
               : NULL;
}

/* A read-only array maps a file that was opened only for reading, so the kernel refuses to make it
 * writable. For any other array this changes nothing. */
static bool is_read_only(char *data, size_t size) {
    char *page = data - (uintptr_t)data % (uintptr_t)getpagesize();
    return size && mprotect(page, 1, PROT_READ | PROT_WRITE) && errno == EACCES;
}

/* Returns another handle to the array, which offers its elements as a buffer. */
NATIVE(shared_array_map) {
    rchan_shared_array *array = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_pointer, &array))
        return NULL;
    char *data = rchan_sdata(array);
    size_t size = rchan_shared_array_nbytes(array);
    return succeeded(data ? RCHAN_OK : RCHAN_UNSUPPORTED)
               ? handle_new_buffer(array, RCHAN_TAG_SHARED_ARRAY, data, size,
                                   is_read_only(data, size))
               : NULL;
}

/* Returns (dtype, shape as bytes), or None for another kind of handle. */
NATIVE(shared_array_layout) {
    const struct handle *handle = NULL;
    if (!PyArg_ParseTuple(args, "O!", &handle_type, &handle))
        return NULL;
    if (handle->tag != RCHAN_TAG_SHARED_ARRAY)
        Py_RETURN_NONE;
    const rchan_shared_array *array = handle->pointer;
    return Py_BuildValue("sy#", rchan_shared_array_dtype(array), rchan_shared_array_shape(array),
                         (Py_ssize_t)(rchan_shared_array_ndim(array) * sizeof(int64_t)));
}

NATIVE(localindices) {
    rchan_shared_array *array = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_pointer, &array))
        return NULL;
    rchan_range share = rchan_localindices(array);
    return Py_BuildValue("LL", (long long)share.first, (long long)share.end);
}

PyMethodDef shared_functions[] = {LISTED(shared_array_new),
                                  LISTED(shared_array_map),
                                  LISTED(shared_array_layout),
                                  LISTED(localindices),
                                  {0}};
