/* The native functions for registering functions, and for calling them. */
#include "python/native/native.h"

/* The items of a registration, which is the tuple that `register` was given. If the last
 * is there and is True, the function gets its arguments as a Handle. */
enum { NAME, FUNCTION, DESCRIBE, END_CHILD, TAKES_HANDLE };

/* Clears the current exception, and calls `hook` with it and its traceback. Either may be None. */
static PyObject *pass_exception(PyObject *hook) {
    struct caught caught = catch_exception();
    PyObject *result =
        PyObject_CallFunctionObjArgs(hook, caught.error ? caught.error : Py_None,
                                     caught.traceback ? caught.traceback : Py_None, NULL);
    forget_exception(caught);
    return result;
}

/* Turns the current exception into a failure. The hook gives the message, or a tuple of the message
 * and the failure's value. */
static rchan_status fail_with_exception(PyObject *describe) {
    RCHAN_AUTO rchan_value *value = NULL;
    PY_AUTO PyObject *described = pass_exception(describe);
    PyObject *text = described;
    if (described && PyTuple_Check(described) && PyTuple_GET_SIZE(described) == 2) {
        text = PyTuple_GET_ITEM(described, 0);
        to_value(PyTuple_GET_ITEM(described, 1), &value);
    }
    PyErr_Clear();
    /* Freeing Python objects can make calls that fail, so it comes before the failure is set. */
    PY_AUTO PyObject *kept = text && PyBytes_Check(text) ? Py_NewRef(text) : NULL;
    Py_CLEAR(described);
    return rchan_fail_with_value(value, "%s", kept ? PyBytes_AS_STRING(kept) : "an exception");
}

static rchan_status call_with_gil(const rchan_value *args, rchan_value **result,
                                  PyObject *registration) {
    bool takes_handle = PyTuple_GET_SIZE(registration) > TAKES_HANDLE &&
                        PyTuple_GET_ITEM(registration, TAKES_HANDLE) == Py_True;
    PY_AUTO PyObject *arguments =
        takes_handle ? handle_new(args, RCHAN_TAG_VALUE) : from_value(args);
    PY_AUTO PyObject *returned =
        arguments ? PyObject_CallOneArg(PyTuple_GET_ITEM(registration, FUNCTION), arguments) : NULL;
    if (is_forked) /* The function has forked, and this is the child. The hook ends it. */
        pass_exception(PyTuple_GET_ITEM(registration, END_CHILD));
    if (returned && to_value(returned, result))
        return RCHAN_OK;
    struct caught caught = catch_exception();
    Py_CLEAR(returned);
    Py_CLEAR(arguments);
    raise_again(caught);
    return fail_with_exception(PyTuple_GET_ITEM(registration, DESCRIBE));
}

/* This is glibc's hook for the destructors of C++'s thread_local. A pthread key's destructor would
 * be too late, because the key under which Python keeps the thread state is cleared by then. */
/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,readability-identifier-naming) */
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *argument, void *address_in_library);

static void free_thread_state(void *unused) {
    (void)unused;
    if (!Py_IsInitialized() || is_forked)
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    PyGILState_Release(PyGILState_LOCKED);
    PyGILState_Release(state);
}

/* Takes the GIL. A thread that Python did not start keeps its thread state until it ends, and with
 * that the values of each threading.local. An extra PyGILState_Ensure keeps the state alive. */
static PyGILState_STATE enter_python(void) {
    bool is_new = !PyGILState_GetThisThreadState();
    PyGILState_STATE state = PyGILState_Ensure();
    if (is_new && !__cxa_thread_atexit_impl(free_thread_state, NULL, &is_forked))
        PyGILState_Ensure();
    return state;
}

rchan_status run_function(const rchan_value *args, rchan_value **result, void *context) {
    if (!Py_IsInitialized())
        return rchan_fail("Python has ended");
    PyGILState_STATE state = enter_python();
    bool was_between_calls = is_between_calls;
    if (was_between_calls)
        run_idle_handlers();
    is_between_calls = false;
    rchan_status status = call_with_gil(args, result, context);
    is_between_calls = was_between_calls;
    PyGILState_Release(state);
    return status;
}

NATIVE(register) {
    const char *name = NULL;
    PyObject *unused = NULL;
    return none_if(PyArg_ParseTuple(args, "sOOO|O", &name, &unused, &unused, &unused, &unused) &&
                   succeeded(rchan_register(name, run_function, Py_NewRef(args))));
}

static bool read_call(PyObject *args, int *id, const char **function, rchan_value **arguments) {
    return PyArg_ParseTuple(args, "isO&", id, function, to_call, arguments);
}

NATIVE(remotecall) {
    RCHAN_AUTO rchan_value *arguments = NULL;
    RCHAN_AUTO rchan_future *future = NULL;
    const char *function = NULL;
    int id = 0;
    return read_call(args, &id, &function, &arguments) &&
                   WAITED(rchan_remotecall(&future, id, function, arguments))
               ? handle_new(future, RCHAN_TAG_FUTURE)
               : NULL;
}

NATIVE(remotecall_fetch) {
    RCHAN_AUTO rchan_value *arguments = NULL;
    RCHAN_AUTO rchan_value *result = NULL;
    const char *function = NULL;
    int id = 0;
    return read_call(args, &id, &function, &arguments) &&
                   WAITED(rchan_remotecall_fetch(&result, id, function, arguments))
               ? from_value(result)
               : NULL;
}

NATIVE(remote_do) {
    RCHAN_AUTO rchan_value *arguments = NULL;
    const char *function = NULL;
    int id = 0;
    return none_if(read_call(args, &id, &function, &arguments) &&
                   WAITED(rchan_remote_do(id, function, arguments)));
}

/* The ids are None, or a bytes object that holds C ints. */
NATIVE(everywhere) {
    RCHAN_AUTO rchan_value *arguments = NULL;
    const char *function = NULL;
    const char *ids = NULL;
    Py_ssize_t size = 0;
    int replay = false;
    if (!PyArg_ParseTuple(args, "sO&z#p", &function, to_call, &arguments, &ids, &size, &replay))
        return NULL;
    rchan_everywhere_options options = {(const int *)ids, size / sizeof(int), replay};
    return none_if(WAITED(rchan_everywhere_with(function, arguments, &options)));
}

PyMethodDef call_functions[] = {LISTED(everywhere),       LISTED(register),  LISTED(remotecall),
                                LISTED(remotecall_fetch), LISTED(remote_do), {0}};
