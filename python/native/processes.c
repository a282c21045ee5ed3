/* The native functions for processes, registered functions and calls. */
#include "python/native/native.h"

#include "common/clock.h"

enum { MAX_WORKERS = 1000 };

char **to_c_strings(PyObject *list) {
    char **strings = PyMem_Calloc(PyList_GET_SIZE(list) + 1, sizeof *strings);
    for (Py_ssize_t i = 0; strings && i < PyList_GET_SIZE(list); i++) {
        if (PyBytes_AsStringAndSize(PyList_GET_ITEM(list, i), &strings[i], NULL)) {
            PyMem_Free(strings);
            return NULL;
        }
    }
    return strings ? strings : (char **)PyErr_NoMemory();
}

NATIVE(init) {
    PyObject *list = NULL;
    char **strings = PyArg_ParseTuple(args, "O!", &PyList_Type, &list) ? to_c_strings(list) : NULL;
    int count = strings ? (int)PyList_GET_SIZE(list) : 0;
    note_start();
    bool is_ok = strings && WAITED(rchan_init(count, strings));
    PyMem_Free(strings);
    return none_if(is_ok);
}

NATIVE(connect) {
    const char *path = NULL;
    note_start();
    return none_if(PyArg_ParseTuple(args, "|y", &path) && WAITED(rchan_connect(path)));
}

NATIVE(journal_open) {
    const char *path = NULL;
    int retry_failed = false;
    if (!PyArg_ParseTuple(args, "yp", &path, &retry_failed))
        return NULL;
    rchan_journal_options options = {.retry_failed = retry_failed};
    note_start();
    return none_if(WAITED(rchan_journal_open(path, &options)));
}

NATIVE(shutdown) {
    (void)args;
    return none_if(WAITED(rchan_shutdown()));
}

static bool is_late(void *deadline) { return !deadline_remaining_ms(*(int64_t *)deadline); }

/* Works as `shutdown` does, but gives up on the pipelined items at a timeout. */
NATIVE(shutdown_within) {
    int timeout_ms = 0;
    if (!PyArg_ParseTuple(args, "O&", to_timeout, &timeout_ms) || !begin_wait())
        return NULL;
    int64_t deadline = deadline_after(timeout_ms);
    rchan_set_interrupt(is_late, &deadline);
    return none_if(end_wait(rchan_shutdown()));
}

static void replace_success(int exit_status, void *unused) {
    (void)unused;
    if (!exit_status)
        exit(EXIT_FAILURE);
}

/* Turns an exit status of 0 into 1, which Python's own exit handlers cannot do. glibc lets a
 * handler call exit for that, and still runs the handlers that are left. */
NATIVE(fail_at_exit) {
    (void)args;
    return on_exit(replace_success, NULL) ? PyErr_NoMemory() : Py_NewRef(Py_None);
}

NATIVE(myid) {
    (void)args;
    return PyLong_FromLong(rchan_myid());
}

NATIVE(is_running) {
    (void)args;
    return PyBool_FromLong(!rchan_process_describe(rchan_myid(), &(rchan_process_info){0}));
}

NATIVE(workers) {
    (void)args;
    int ids[MAX_WORKERS];
    if (!begin_wait())
        return NULL;
    size_t count = rchan_workers(ids, MAX_WORKERS);
    PY_AUTO PyObject *list = end_wait(RCHAN_OK) ? PyList_New(0) : NULL;
    for (size_t i = 0; list && i < count && i < MAX_WORKERS; i++) {
        PY_AUTO PyObject *id = PyLong_FromLong(ids[i]);
        if (!id || PyList_Append(list, id))
            return NULL;
    }
    return Py_XNewRef(list);
}

NATIVE(addprocs) {
    rchan_launch launch = {0};
    PyObject *timeout = NULL;
    int count = 0;
    int replace_dead = false;
    if (!PyArg_ParseTuple(args, "iiipzzzzOzzz", &count, &launch.threads, &launch.pin, &replace_dead,
                          &launch.launcher, &launch.hosts, &launch.hostfile, &launch.flags,
                          &timeout, &launch.cluster, &launch.listen, &launch.ports) ||
        (timeout != Py_None && !to_timeout(timeout, &launch.timeout_ms)))
        return NULL;
    launch.replace_dead = replace_dead;
    return none_if(WAITED(rchan_addprocs(count, &launch)));
}

/* The ids are passed as a bytes object that holds C ints. */
NATIVE(rmprocs) {
    const char *ids = NULL;
    Py_ssize_t size = 0;
    int timeout_ms = 0;
    return none_if(PyArg_ParseTuple(args, "y#O&", &ids, &size, to_timeout, &timeout_ms) &&
                   WAITED(rchan_rmprocs((const int *)ids, size / sizeof(int), timeout_ms)));
}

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
    return PyArg_ParseTuple(args, "isO&", id, function, to_value, arguments);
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

NATIVE(pmap) {
    RCHAN_AUTO rchan_value *list = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    rchan_pmap_options options = {0};
    const char *function = NULL;
    return PyArg_ParseTuple(args, "sO&nn", &function, to_value, &list, &options.batch_size,
                            &options.retries) &&
                   WAITED(rchan_pmap(&results, function, list, &options))
               ? from_value(results)
               : NULL;
}

NATIVE(gc_owned) {
    size_t count = 0;
    int id = 0;
    int timeout_ms = 0;
    return PyArg_ParseTuple(args, "iO&", &id, to_timeout, &timeout_ms) &&
                   WAITED(rchan_gc_settle(timeout_ms)) && WAITED(rchan_gc_owned(id, &count))
               ? PyLong_FromSize_t(count)
               : NULL;
}

PyMethodDef process_functions[] = {LISTED(init),         LISTED(connect),
                                   LISTED(journal_open), LISTED(shutdown),
                                   LISTED(myid),         LISTED(is_running),
                                   LISTED(workers),      LISTED(addprocs),
                                   LISTED(rmprocs),      LISTED(register),
                                   LISTED(remotecall),   LISTED(remotecall_fetch),
                                   LISTED(remote_do),    LISTED(pmap),
                                   LISTED(gc_owned),     LISTED(shutdown_within),
                                   LISTED(fail_at_exit), {0}};
