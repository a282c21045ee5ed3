/* The extension module rchan._native, which wraps the C API call for call. The classes and
 * functions that users see are built on it, in ../rchan/.
 *
 * Every function here must be called with the GIL held. A C call that may block goes inside WAITED,
 * which releases the GIL for that time. A function that returns false or NULL has set an exception.
 *
 * To add a function, define it with NATIVE, list it with LISTED in the table at the end of its
 * file, and declare it in ../rchan/_native.pyi. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <rchan/rchan.h>

/* The Python type rchan.Handle, which owns one count of a C handle. A handle to an array, or to a
 * tensor in host memory, also offers its data through the buffer protocol. */
struct handle {
    PyObject_HEAD void *pointer;
    rchan_tag tag; /* RCHAN_TAG_NONE for a handle that cannot be sent in a value */
    void *data;
    size_t size;
    bool is_read_only;
    bool is_only_files; /* it needs no cluster, so a forked child may release it */
    /* Its release waits for threads, and so must not hold the GIL. A thread that reads a file needs
     * the GIL if a column has an Arrow extension type that Python code has defined. */
    bool release_waits;
};
extern PyTypeObject handle_type;

/* Both retain `pointer`, so the caller still releases its own count. */
PyObject *handle_new(const void *pointer, rchan_tag tag);
PyObject *handle_new_buffer(const void *pointer, rchan_tag tag, const void *data, size_t size,
                            bool is_read_only);

/* Converters for PyArg_ParseTuple's "O&". to_pointer borrows the pointer of a Handle. to_value
 * makes an rchan_value, which the caller releases. to_timeout turns seconds into an int of
 * milliseconds, and None into RCHAN_FOREVER. */
int to_pointer(PyObject *object, void *out);
int to_value(PyObject *object, void *out);
int to_timeout(PyObject *object, void *out);

/* These work as to_value does. to_input refuses an object that would be pickled. to_call takes a
 * tuple such as (args, kwargs, version), and decides for each argument whether to pickle it. */
int to_input(PyObject *object, void *out);
int to_call(PyObject *call, void *out);

/* A converter that borrows the pointers of a list of Handles, which no other thread may change. */
struct pointers {
    void *at;
    size_t count;
};
int to_pointers(PyObject *object, void *out);
static inline void free_pointers(struct pointers *pointers) { PyMem_Free(pointers->at); }
#define POINTERS_AUTO __attribute__((cleanup(free_pointers)))

/* Turns a list of bytes objects into an array of C strings that ends with NULL. The strings belong
 * to the list. The caller frees the array with PyMem_Free. */
char **to_c_strings(PyObject *list);

PyObject *from_value(const rchan_value *value);
PyObject *from_text(const char *text);

/* Python functions that the package sets at import: simplify and wrap of _values.py, and
 * from_status of _errors.py. */
extern PyObject *simplify_hook, *wrap_hook, *error_hook;

/* Makes the exception for a failure, without raising it. `value` is the failure's value, or NULL.
 */
PyObject *exception_new(rchan_status status, const char *message, const rchan_value *value);

/* Raises the exception for a failed status. Returns true only if no exception is set. */
bool succeeded(rchan_status status);

/* Makes a C call with the GIL released, and passes its status to `succeeded`. While the call waits,
 * Python's signal handlers still run, and an exception from one, as at Ctrl-C, ends the call. */
#define WAITED(call) (begin_wait() && end_wait(call))
bool begin_wait(void);
bool end_wait(rchan_status status);

/* This is WAITED for a call that waits only for files, and so also works in a forked child. */
#define WAITED_FOR_FILES(call) (begin_file_wait(), end_wait(call))
void begin_file_wait(void);

/* Works as handle_new does, for a source or a table. */
PyObject *handle_new_for_files(const void *pointer);

/* The flag is true on a worker's main thread while that is in no call. run_idle_handlers then runs
 * the signal handlers that are due, and prints what they raise, because no call is to blame. */
extern _Thread_local bool is_between_calls;
void run_idle_handlers(void);

/* The rchan_function behind every Python function. rchan calls it without the GIL. Its context is a
 * tuple such as `register` is given. */
rchan_status run_function(const rchan_value *args, rchan_value **result, void *context);

PyObject *from_shape(const rchan_layout *layout);

/* Returns (name, handle, dtype, shape, GPU number). For a tensor in host memory, the GPU number is
 * None and the handle is a buffer of the data. */
PyObject *from_tensor(const rchan_tensor *tensor);

/* Describes a load that is not into an array, as `LoadedTiles` in _native.pyi. */
PyObject *from_tiles(const rchan_dataset *dataset);

/* The name of the tile function that runs Python's, as messages show it. */
#define TILE_FUNCTION "a Python function"

/* Records that rchan has been started. In a child forked after that, WAITED always fails. */
void note_start(void);
extern bool is_forked;

/* An exception that has been taken off the thread, so that more calls can be made. `error` is NULL
 * if none was set. */
struct caught {
    PyObject *type, *error, *traceback;
};
struct caught catch_exception(void);

/* Sets the exception again, in place of any other, and takes over its references. */
static inline void raise_again(struct caught caught) {
    PyErr_Restore(caught.type, caught.error, caught.traceback);
}

static inline void forget_exception(struct caught caught) {
    raise_again(caught);
    PyErr_Clear();
}

/* The result of a function that has none: None on success, or NULL if an exception is set. */
static inline PyObject *none_if(bool is_ok) { return is_ok ? Py_NewRef(Py_None) : NULL; }

/* A variable marked PY_AUTO drops its reference when it goes out of scope. */
static inline void decref_at(PyObject **object) { Py_XDECREF(*object); }
#define PY_AUTO __attribute__((cleanup(decref_at)))

/* NATIVE defines a function of the module, and LISTED makes its entry in a method table. */
#define NATIVE(name) \
    static PyObject *native_##name(__attribute__((unused)) PyObject *module, PyObject *args)
#define LISTED(name) \
    { #name, native_##name, METH_VARARGS, NULL }

extern PyMethodDef value_functions[];
extern PyMethodDef channel_functions[];
extern PyMethodDef item_functions[];
extern PyMethodDef shared_functions[];
extern PyMethodDef process_functions[];
extern PyMethodDef call_functions[];
extern PyMethodDef pmap_functions[];
extern PyMethodDef batch_functions[];
extern PyMethodDef tile_functions[];
extern PyMethodDef epoch_functions[];
extern PyMethodDef load_functions[];
extern PyMethodDef table_functions[];
