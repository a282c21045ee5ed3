/* The module's entry point, the Handle type, and what WAITED does around a blocking call. */
#include "python/native/native.h"

#include <math.h>
#include <pthread.h>

PyObject *simplify_hook, *wrap_hook, *error_hook;

bool is_forked;
static bool has_started;
static _Thread_local PyThreadState *saved_state; /* saved while this thread is without the GIL */

void note_start(void) { has_started = true; }

static void note_fork(void) { is_forked = has_started; }

/* A forked child does not release its handles. A release may need a lock that another thread held
 * at the fork. */
static void handle_free(PyObject *self) {
    const struct handle *handle = (struct handle *)self;
    PyThreadState *state = handle->release_waits ? PyEval_SaveThread() : NULL;
    if (!is_forked || handle->is_only_files)
        rchan_release(handle->pointer);
    if (state)
        PyEval_RestoreThread(state);
    Py_TYPE(self)->tp_free(self);
}

static int handle_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    const struct handle *handle = (struct handle *)self;
    return PyBuffer_FillInfo(view, self, handle->size ? handle->data : "", (Py_ssize_t)handle->size,
                             handle->is_read_only, flags);
}

PyTypeObject handle_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "rchan.Handle",
    .tp_doc = "A handle that Python can only hold and pass on.",
    .tp_basicsize = sizeof(struct handle),
    .tp_dealloc = handle_free,
    .tp_as_buffer = &(PyBufferProcs){handle_get_buffer},
    .tp_flags = Py_TPFLAGS_DEFAULT,
};

PyObject *handle_new_buffer(const void *pointer, rchan_tag tag, const void *data, size_t size,
                            bool is_read_only) {
    struct handle *handle = PyObject_New(struct handle, &handle_type);
    if (!handle)
        return NULL;
    rchan_retain(pointer);
    *handle =
        (struct handle){handle->ob_base, (void *)pointer, tag, (void *)data, size, is_read_only};
    return (PyObject *)handle;
}

PyObject *handle_new(const void *pointer, rchan_tag tag) {
    return handle_new_buffer(pointer, tag, NULL, 0, true);
}

PyObject *handle_new_for_files(const void *pointer) {
    PyObject *handle = handle_new(pointer, RCHAN_TAG_NONE);
    if (handle)
        ((struct handle *)handle)->is_only_files = true;
    return handle;
}

int to_pointer(PyObject *object, void *out) {
    if (!Py_IS_TYPE(object, &handle_type)) {
        PyErr_Format(PyExc_TypeError, "a handle is wanted, not %s", Py_TYPE(object)->tp_name);
        return false;
    }
    *(void **)out = ((struct handle *)object)->pointer;
    return true;
}

int to_timeout(PyObject *object, void *out) {
    double milliseconds = object == Py_None ? INFINITY : ceil(1e3 * PyFloat_AsDouble(object));
    if (!PyErr_Occurred() && !(milliseconds >= 0))
        PyErr_SetString(PyExc_ValueError, "a timeout is None, or seconds from 0 up");
    if (PyErr_Occurred())
        return false;
    *(int *)out = milliseconds > INT_MAX ? RCHAN_FOREVER : (int)milliseconds;
    return true;
}

PyObject *from_text(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *exception_new(rchan_status status, const char *message, const rchan_value *value) {
    PY_AUTO PyObject *text = from_text(message);
    PY_AUTO PyObject *object = text && value ? from_value(value) : NULL;
    /* A value that cannot be converted must not hide the failure. */
    if (text && !object && PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
    if (PyErr_Occurred())
        return NULL;
    return PyObject_CallFunction(error_hook, "sOO", rchan_status_name(status), text,
                                 object ? object : Py_None);
}

bool succeeded(rchan_status status) {
    RCHAN_AUTO rchan_value *value = status ? rchan_error_take_value() : NULL;
    if (!status || PyErr_Occurred())
        return !PyErr_Occurred();
    PY_AUTO PyObject *error = exception_new(status, rchan_error(), value);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    return false;
}

struct caught catch_exception(void) {
    struct caught caught = {0};
    PyErr_Fetch(&caught.type, &caught.error, &caught.traceback);
    PyErr_NormalizeException(&caught.type, &caught.error, &caught.traceback);
    return caught;
}

/* rchan calls this about 20 times a second while a call waits, and ends the call if it returns
 * true. An exception from a handler stays set, and is raised when the call returns. */
static bool run_signal_handlers(void *unused) {
    (void)unused;
    PyEval_RestoreThread(saved_state);
    bool has_raised = PyErr_Occurred() || PyErr_CheckSignals();
    /* A handler that called rchan itself has cleared the interrupt function, in end_wait. */
    rchan_set_interrupt(run_signal_handlers, NULL);
    saved_state = PyEval_SaveThread();
    return has_raised;
}

void begin_file_wait(void) {
    rchan_set_interrupt(run_signal_handlers, NULL);
    saved_state = PyEval_SaveThread();
}

bool begin_wait(void) {
    if (is_forked)
        return succeeded(rchan_fail_with(
            RCHAN_INVALID, "rchan was running when this process was forked, and cannot "
                           "be used in it; use addprocs, or the start method spawn"));
    begin_file_wait();
    return true;
}

bool end_wait(rchan_status status) {
    rchan_set_interrupt(NULL, NULL);
    PyEval_RestoreThread(saved_state);
    return succeeded(status);
}

NATIVE(set_hooks) {
    if (!PyArg_ParseTuple(args, "OOO", &simplify_hook, &wrap_hook, &error_hook))
        return NULL;
    Py_INCREF(args); /* The tuple keeps the three hooks alive, and is never freed. */
    Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit__native(void) { /* NOLINT: Python looks for this name */
    static PyMethodDef functions[] = {LISTED(set_hooks), {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "rchan._native", NULL, -1, functions};
    PY_AUTO PyObject *module = PyModule_Create(&definition);
    if (!module || PyModule_AddType(module, &handle_type) ||
        PyModule_AddStringConstant(module, "version", RCHAN_VERSION) ||
        PyModule_AddFunctions(module, value_functions) ||
        PyModule_AddFunctions(module, channel_functions) ||
        PyModule_AddFunctions(module, item_functions) ||
        PyModule_AddFunctions(module, shared_functions) ||
        PyModule_AddFunctions(module, process_functions) ||
        PyModule_AddFunctions(module, call_functions) ||
        PyModule_AddFunctions(module, pmap_functions) ||
        PyModule_AddFunctions(module, tile_functions) ||
        PyModule_AddFunctions(module, table_functions) ||
        PyModule_AddFunctions(module, batch_functions) ||
        PyModule_AddFunctions(module, epoch_functions) ||
        PyModule_AddFunctions(module, load_functions))
        return NULL;
    pthread_atfork(NULL, NULL, note_fork);
    return Py_NewRef(module);
}
