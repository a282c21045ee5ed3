/* The native functions for tables, on which rchan.Dataset is built. All work in a forked child. */
#include "python/native/native.h"

NATIVE(table_new) {
    const rchan_source *source = NULL;
    RCHAN_AUTO rchan_table *table = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_pointer, &source) ||
        !WAITED_FOR_FILES(rchan_table_new(&table, &source, NULL, 1)))
        return NULL;
    return handle_new_for_files(table);
}

/* The indices are passed as a bytes object that holds size_t values. */
NATIVE(table_select) {
    POINTERS_AUTO struct pointers tables = {0};
    RCHAN_AUTO rchan_table *table = NULL;
    const size_t *indices = NULL;
    Py_ssize_t size = 0;
    PyObject *names = NULL;
    if (!PyArg_ParseTuple(args, "O&y#O!", to_pointers, &tables, &indices, &size, &PyList_Type,
                          &names))
        return NULL;
    char **strings = to_c_strings(names);
    bool is_made =
        strings && succeeded(rchan_table_select(&table, tables.at, indices,
                                                (const char *const *)strings, tables.count));
    PyMem_Free(strings);
    return is_made ? handle_new_for_files(table) : NULL;
}

static PyObject *describe_array(const char *name, const rchan_layout *layout) {
    PY_AUTO PyObject *shape = PyTuple_New(layout->ndim);
    for (int axis = 0; shape && axis < layout->ndim; axis++) {
        PyObject *length = PyLong_FromLongLong(layout->shape[axis]);
        if (!length)
            return NULL;
        PyTuple_SET_ITEM(shape, axis, length);
    }
    return shape ? Py_BuildValue("NNO", from_text(name), from_text(layout->dtype), shape) : NULL;
}

/* Returns (name, dtype, shape) for each array. */
NATIVE(table_arrays) {
    const rchan_table *table = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_pointer, &table))
        return NULL;
    PY_AUTO PyObject *list = PyList_New((Py_ssize_t)rchan_table_arrays(table));
    for (size_t i = 0; list && i < rchan_table_arrays(table); i++) {
        PyObject *item =
            describe_array(rchan_table_array_name(table, i), rchan_table_array_layout(table, i));
        if (!item)
            return NULL;
        PyList_SET_ITEM(list, i, item);
    }
    return Py_XNewRef(list);
}

/* The memory of the arrays that a read fills. */
struct destinations {
    Py_buffer *views;
    void **addresses;
    size_t count;
};

static void release_destinations(struct destinations *destinations) {
    for (size_t i = 0; i < destinations->count; i++)
        PyBuffer_Release(&destinations->views[i]);
    PyMem_Free(destinations->views);
    PyMem_Free(destinations->addresses);
}
#define DESTINATIONS_AUTO __attribute__((cleanup(release_destinations)))

static bool get_destinations(struct destinations *out, const rchan_table *table, PyObject *list,
                             size_t rows) {
    size_t count = rchan_table_arrays(table);
    out->views = PyMem_Malloc(count * sizeof *out->views);
    out->addresses = PyMem_Malloc(count * sizeof *out->addresses);
    if (!out->views || !out->addresses)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++) {
        PyObject *array = PyList_GetItem(list, (Py_ssize_t)i);
        if (!array || PyObject_GetBuffer(array, &out->views[i], PyBUF_WRITABLE))
            return false;
        out->addresses[out->count++] = out->views[i].buf;
        if ((size_t)out->views[i].len != rows * rchan_table_array_layout(table, i)->row_bytes)
            return PyErr_Format(PyExc_ValueError, "array %zu is not the size of its rows", i);
    }
    return true;
}

NATIVE(table_read) {
    DESTINATIONS_AUTO struct destinations to = {0};
    const rchan_table *table = NULL;
    rchan_range rows = {0};
    PyObject *arrays = NULL;
    return none_if(PyArg_ParseTuple(args, "O&LLO!", to_pointer, &table, &rows.first, &rows.end,
                                    &PyList_Type, &arrays) &&
                   get_destinations(&to, table, arrays, rows.end - rows.first) &&
                   WAITED_FOR_FILES(rchan_table_read(table, rows, to.addresses)));
}

/* The rows are passed as a buffer of int64 values. */
NATIVE(table_take) {
    DESTINATIONS_AUTO struct destinations to = {0};
    const rchan_table *table = NULL;
    Py_buffer rows;
    PyObject *arrays = NULL;
    if (!PyArg_ParseTuple(args, "O&y*O!", to_pointer, &table, &rows, &PyList_Type, &arrays))
        return NULL;
    size_t count = rows.len / sizeof(int64_t);
    bool is_read = get_destinations(&to, table, arrays, count) &&
                   WAITED_FOR_FILES(rchan_table_take(table, rows.buf, count, to.addresses));
    PyBuffer_Release(&rows);
    return none_if(is_read);
}

NATIVE(table_pack) {
    const rchan_table *table = NULL;
    RCHAN_AUTO rchan_value *packed = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_pointer, &table) ||
        !succeeded(rchan_table_pack(&packed, table)))
        return NULL;
    return from_value(packed);
}

NATIVE(table_unpack) {
    RCHAN_AUTO rchan_value *packed = NULL;
    RCHAN_AUTO rchan_table *table = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_input, &packed) ||
        !succeeded(rchan_table_unpack(&table, packed)))
        return NULL;
    return handle_new_for_files(table);
}

PyMethodDef table_functions[] = {
    LISTED(table_new),  LISTED(table_select), LISTED(table_arrays), LISTED(table_read),
    LISTED(table_take), LISTED(table_pack),   LISTED(table_unpack), {0}};
