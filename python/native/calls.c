/* The native functions for registering functions, and for calling them. */
#include "python/native/native.h"

/* The items of a registration, which is the tuple that `register` was given. */
enum { NAME, FUNCTION, DESCRIBE, END_CHILD };

/* Clears the current exception, and calls `hook` with it and its traceback. Either may be None. */
static PyObject *pass_exception(PyObject *hook) {
    struct caught caught = catch_exception();
    PyObject *result =
        PyObject_CallFunctionObjArgs(hook, caught.error ? caught.error : Py_None,
                                     caught.traceback ? caught.traceback : Py_None, NULL);
    forget_exception(caught);
    return result;
}

static rchan_status call_with_gil(const rchan_value *args, rchan_value **result,
                                  PyObject *registration) {
    PY_AUTO PyObject *arguments = from_value(args);
    PY_AUTO PyObject *returned =
        arguments ? PyObject_CallOneArg(PyTuple_GET_ITEM(registration, FUNCTION), arguments) : NULL;
    if (is_forked) /* The function has forked, and this is the child. The hook ends it. */
        pass_exception(PyTuple_GET_ITEM(registration, END_CHILD));
    if (returned && to_value(returned, result))
        return RCHAN_OK;
    PY_AUTO PyObject *text = pass_exception(PyTuple_GET_ITEM(registration, DESCRIBE));
    return rchan_fail("%s", text && PyBytes_Check(text) ? PyBytes_AS_STRING(text) : "an exception");
}

/* The rchan_function behind every Python function. rchan calls it without the GIL. */
static rchan_status run_function(const rchan_value *args, rchan_value **result, void *context) {
    if (!Py_IsInitialized())
        return rchan_fail("Python has ended");
    PyGILState_STATE state = PyGILState_Ensure();
    rchan_status status = call_with_gil(args, result, context);
    PyGILState_Release(state);
    return status;
}

NATIVE(register) {
    const char *name = NULL;
    PyObject *unused = NULL;
    return none_if(PyArg_ParseTuple(args, "sOOO", &name, &unused, &unused, &unused) &&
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

PyMethodDef call_functions[] = {
    LISTED(register), LISTED(remotecall), LISTED(remotecall_fetch), LISTED(remote_do), {0}};
