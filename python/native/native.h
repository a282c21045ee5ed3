/* The module rchan._native: the C calls, one for one, with the GIL let go while they wait. What
 * makes them feel like Python is in ../rchan/. Everything here wants the GIL held. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <rchan/rchan.h>

/* Holds one C handle. That of an array or a dataset is also a buffer. */
struct handle {
    PyObject_HEAD void *pointer;
    rchan_tag tag; /* RCHAN_TAG_NONE if it cannot be sent */
    void *data;
    size_t size;
    bool is_read_only;
};
extern PyTypeObject handle_type;

/* It retains the pointer. */
PyObject *handle_new(const void *pointer, rchan_tag tag);
PyObject *handle_new_buffer(const void *pointer, rchan_tag tag, const void *data, size_t size,
                            bool is_read_only);

/* Converters for "O&". The first borrows a handle's pointer; the second makes a value, which the
 * caller releases; the third takes None or seconds to milliseconds. */
int to_pointer(PyObject *object, void *out);
int to_value(PyObject *object, void *out);
int to_timeout(PyObject *object, void *out);

/* Of a list of bytes, from which it borrows. Free it with PyMem_Free. */
char **to_c_strings(PyObject *list);

PyObject *from_value(const rchan_value *value);
PyObject *from_text(const char *text);

/* Functions that the package sets: see _values.py and _errors.py. */
extern PyObject *simplify_hook, *wrap_hook, *error_hook;

/* False, with an exception set, unless the status is RCHAN_OK. */
bool succeeded(rchan_status status);

/* The same for a call that is made without the GIL, and which a signal's handler can end. */
#define WAITED(call) (begin_wait() && end_wait(call))
bool begin_wait(void);
bool end_wait(rchan_status status);

/* From then on, a forked child must leave rchan alone. */
void note_start(void);

static inline PyObject *none_if(bool is_ok) { return is_ok ? Py_NewRef(Py_None) : NULL; }

static inline void decref_at(PyObject **object) { Py_XDECREF(*object); }
#define PY_AUTO __attribute__((cleanup(decref_at)))

/* Defines a function of the module, and lists it. */
#define NATIVE(name) \
    static PyObject *native_##name(__attribute__((unused)) PyObject *module, PyObject *args)
#define LISTED(name) \
    { #name, native_##name, METH_VARARGS, NULL }

extern PyMethodDef value_functions[], channel_functions[], process_functions[], load_functions[];
