/* Converts Python objects to rchan values, and back. This file handles None, bool, int, float, str,
 * bytes, lists, tuples and dicts. NumPy arrays, channels and futures go through the hooks in
 * _values.py. */
#include "python/native/native.h"

static bool to_item(PyObject *object, rchan_item *out);

/* An item from to_item owns a count of its handle, if it has one. This releases that count. */
static void release_item(rchan_item item) {
    if (item.tag >= RCHAN_TAG_VALUE)
        rchan_release(item.as.pointer);
}

/* Makes an item of the value that a call has just written to *value, if that call succeeded. The
 * value is passed by address because the call is another argument, and may be evaluated later. */
static bool item_from_new_value(rchan_item *out, rchan_status status, rchan_value *const *value) {
    if (!status)
        *out = RCHAN_ITEM(*value);
    return succeeded(status);
}

static bool int_to_item(PyObject *object, rchan_item *out) {
    int overflow = 0;
    long long number = PyLong_AsLongLongAndOverflow(object, &overflow);
    *out = overflow > 0 ? RCHAN_ITEM(PyLong_AsUnsignedLongLong(object)) : RCHAN_ITEM(number);
    if (overflow < 0 || PyErr_Occurred())
        PyErr_SetString(PyExc_OverflowError, "rchan sends no integer of more than 64 bits");
    return !PyErr_Occurred();
}

/* surrogateescape lets text that is not UTF-8, such as some file names, go out and come back
 * unchanged. */
static bool text_to_item(PyObject *object, rchan_item *out) {
    rchan_value *value = NULL;
    PY_AUTO PyObject *bytes = PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape");
    return bytes &&
           item_from_new_value(
               out, rchan_text_new(&value, PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes)),
               &value);
}

/* Makes a map, or a list if `keys` is NULL. `children` and `keys` are tuples, so that the Python
 * code of a hook cannot change them during the loop. */
static bool children_to_item(PyObject *children, PyObject *keys, rchan_item *out) {
    size_t count = PyTuple_GET_SIZE(children);
    rchan_item *items = PyMem_Calloc(count + 1, sizeof *items);
    rchan_entry *entries = PyMem_Calloc(keys ? count + 1 : 1, sizeof *entries);
    bool is_ok = (items && entries) || PyErr_NoMemory();
    size_t made = 0;
    while (is_ok && made < count) {
        is_ok = to_item(PyTuple_GET_ITEM(children, made), &items[made]);
        if (is_ok)
            made++;
    }
    for (size_t i = 0; is_ok && keys && i < count; i++)
        entries[i] = (rchan_entry){PyBytes_AS_STRING(PyTuple_GET_ITEM(keys, i)), items[i]};
    rchan_value *value = NULL;
    is_ok = is_ok && item_from_new_value(out,
                                         keys ? rchan_map_new(&value, entries, count)
                                              : rchan_list_new(&value, items, count),
                                         &value);
    while (made)
        release_item(items[--made]);
    PyMem_Free(items);
    PyMem_Free(entries);
    return is_ok;
}

static PyObject *encode_key(PyObject *key) {
    if (!PyUnicode_Check(key) || PyUnicode_FindChar(key, 0, 0, PY_SSIZE_T_MAX, 1) != -1)
        return PyErr_Format(PyExc_TypeError,
                            "rchan sends a dict only if its keys are str, with no NUL; one is %R",
                            key);
    return PyUnicode_AsEncodedString(key, "utf-8", "surrogateescape");
}

static bool dict_to_item(PyObject *dict, rchan_item *out) {
    PY_AUTO PyObject *keys = PyTuple_New(PyDict_GET_SIZE(dict));
    PY_AUTO PyObject *children = keys ? PyTuple_New(PyTuple_GET_SIZE(keys)) : NULL;
    PyObject *key = NULL;
    PyObject *child = NULL;
    Py_ssize_t count = 0;
    for (Py_ssize_t at = 0;
         children && count < PyTuple_GET_SIZE(keys) && PyDict_Next(dict, &at, &key, &child);
         count++) {
        PyObject *encoded = encode_key(key);
        if (!encoded)
            return false;
        PyTuple_SET_ITEM(keys, count, encoded);
        PyTuple_SET_ITEM(children, count, Py_NewRef(child));
    }
    return children && children_to_item(children, keys, out);
}

static bool compound_to_item(PyObject *object, rchan_item *out) {
    if (PyDict_CheckExact(object))
        return dict_to_item(object, out);
    if (PyDict_Check(object)) { /* An OrderedDict has its own order, which PyDict_Next ignores. */
        PY_AUTO PyObject *plain = PyDict_New();
        return plain && !PyDict_Update(plain, object) && dict_to_item(plain, out);
    }
    bool is_list = PyList_Check(object) || PyTuple_Check(object);
    PY_AUTO PyObject *other =
        is_list ? PySequence_Tuple(object) : PyObject_CallOneArg(simplify_hook, object);
    return other && (is_list ? children_to_item(other, NULL, out) : to_item(other, out));
}

static bool to_item(PyObject *object, rchan_item *out) {
    const struct handle *handle = (struct handle *)object;
    rchan_value *value = NULL;
    if (object == Py_None) {
        *out = (rchan_item){RCHAN_TAG_NONE};
    } else if (PyBool_Check(object)) {
        *out = RCHAN_ITEM((bool)(object == Py_True));
    } else if (PyLong_Check(object)) {
        return int_to_item(object, out);
    } else if (PyFloat_Check(object)) {
        *out = RCHAN_ITEM(PyFloat_AS_DOUBLE(object));
    } else if (PyUnicode_Check(object)) {
        return text_to_item(object, out);
    } else if (PyBytes_Check(object)) {
        return item_from_new_value(
            out, rchan_bytes_new(&value, PyBytes_AS_STRING(object), PyBytes_GET_SIZE(object)),
            &value);
    } else if (Py_IS_TYPE(object, &handle_type) && handle->tag) {
        rchan_retain(handle->pointer);
        *out = (rchan_item){handle->tag, {.pointer = handle->pointer}};
    } else {
        if (Py_EnterRecursiveCall(" while packing a value"))
            return false;
        bool is_ok = compound_to_item(object, out);
        Py_LeaveRecursiveCall();
        return is_ok;
    }
    return true;
}

int to_value(PyObject *object, void *out) {
    rchan_item item = {0};
    if (!to_item(object, &item))
        return false;
    rchan_status status = rchan_pack_items(out, &item, 1);
    release_item(item);
    return succeeded(status);
}

static PyObject *from_child(const rchan_value *parent, size_t index) {
    RCHAN_AUTO rchan_value *child = NULL;
    if (!succeeded(rchan_value_at(parent, index, &child)) ||
        Py_EnterRecursiveCall(" while unpacking a value"))
        return NULL;
    PyObject *object = from_value(child);
    Py_LeaveRecursiveCall();
    return object;
}

static PyObject *from_list(const rchan_value *value) {
    PY_AUTO PyObject *list = PyList_New(0);
    for (size_t i = 0, count = rchan_value_length(value); list && i < count; i++) {
        PY_AUTO PyObject *child = from_child(value, i);
        if (!child || PyList_Append(list, child))
            return NULL;
    }
    return Py_XNewRef(list);
}

static PyObject *decode(const char *text, size_t size) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "surrogateescape");
}

static PyObject *from_map(const rchan_value *value) {
    PY_AUTO PyObject *dict = PyDict_New();
    for (size_t i = 0, count = rchan_value_length(value); dict && i < count; i++) {
        RCHAN_AUTO const char *text = NULL;
        PY_AUTO PyObject *key =
            succeeded(rchan_value_key(value, i, &text)) ? decode(text, strlen(text)) : NULL;
        PY_AUTO PyObject *child = key ? from_child(value, i) : NULL;
        if (!child || !PyDict_SetDefault(dict, key, child))
            return NULL;
    }
    return Py_XNewRef(dict);
}

static PyObject *from_array(const rchan_value *value) {
    RCHAN_AUTO rchan_array *array = NULL;
    PY_AUTO PyObject *shape = succeeded(rchan_unpack(value, &array)) ? PyList_New(0) : NULL;
    for (int axis = 0; shape && axis < rchan_array_ndim(array); axis++) {
        PY_AUTO PyObject *length = PyLong_FromLongLong(rchan_array_shape(array)[axis]);
        if (!length || PyList_Append(shape, length))
            return NULL;
    }
    return shape ? PyObject_CallFunction(wrap_hook, "sNsO", "array",
                                         handle_new_buffer(array, RCHAN_TAG_ARRAY,
                                                           rchan_array_data(array),
                                                           rchan_array_nbytes(array), true),
                                         rchan_array_dtype(array), shape)
                 : NULL;
}

/* `kind` tells wrap_hook which class to make. If it is NULL, the result is a bare Handle. */
static PyObject *from_handle(const rchan_value *value, rchan_tag tag, const char *kind) {
    RCHAN_AUTO void *pointer = NULL;
    if (!succeeded(rchan_unpack_outs(value, &(rchan_out){tag, &pointer}, 1)))
        return NULL;
    return kind ? PyObject_CallFunction(wrap_hook, "sN", kind, handle_new(pointer, tag))
                : handle_new(pointer, tag);
}

static PyObject *from_number(const rchan_value *value) {
    long long integer = 0;
    unsigned long long unsigned_integer = 0;
    double real = 0;
    bool boolean = false;
    if (rchan_value_kind(value) == RCHAN_KIND_BOOL)
        return succeeded(rchan_unpack(value, &boolean)) ? PyBool_FromLong(boolean) : NULL;
    if (rchan_value_kind(value) == RCHAN_KIND_FLOAT)
        return succeeded(rchan_unpack(value, &real)) ? PyFloat_FromDouble(real) : NULL;
    if (!rchan_unpack(value, &integer))
        return PyLong_FromLongLong(integer);
    return succeeded(rchan_unpack(value, &unsigned_integer))
               ? PyLong_FromUnsignedLongLong(unsigned_integer)
               : NULL;
}

PyObject *from_value(const rchan_value *value) {
    switch (rchan_value_kind(value)) {
    case RCHAN_KIND_NIL:
        Py_RETURN_NONE;
    case RCHAN_KIND_TEXT:
        return decode(rchan_value_bytes(value), rchan_value_length(value));
    case RCHAN_KIND_BYTES:
        return PyBytes_FromStringAndSize(rchan_value_bytes(value),
                                         (Py_ssize_t)rchan_value_length(value));
    case RCHAN_KIND_LIST:
        return from_list(value);
    case RCHAN_KIND_MAP:
        return from_map(value);
    case RCHAN_KIND_ARRAY:
        return from_array(value);
    case RCHAN_KIND_CHANNEL:
        return from_handle(value, RCHAN_TAG_CHANNEL, "channel");
    case RCHAN_KIND_FUTURE:
        return from_handle(value, RCHAN_TAG_FUTURE, "future");
    case RCHAN_KIND_SEGMENT:
        return from_handle(value, RCHAN_TAG_SEGMENT, NULL);
    case RCHAN_KIND_OBJECT:
        return from_handle(value, RCHAN_TAG_OBJECT, NULL);
    case RCHAN_KIND_POOL:
        return from_handle(value, RCHAN_TAG_POOL, NULL);
    case RCHAN_KIND_SHARED_ARRAY:
        return from_handle(value, RCHAN_TAG_SHARED_ARRAY, NULL);
    default:
        return from_number(value);
    }
}

/* The shape is passed as a bytes object that holds int64 values. */
NATIVE(array_new) {
    RCHAN_AUTO rchan_array *array = NULL;
    const char *dtype = NULL;
    const char *shape = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(args, "sy#", &dtype, &shape, &size) ||
        !succeeded(
            rchan_array_new(&array, dtype, (int)(size / sizeof(int64_t)), (const int64_t *)shape)))
        return NULL;
    return handle_new_buffer(array, RCHAN_TAG_ARRAY, rchan_array_mutable(array),
                             rchan_array_nbytes(array), false);
}

PyMethodDef value_functions[] = {LISTED(array_new), {0}};
