/* The native functions for starting, listing and ending processes. */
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

_Thread_local bool is_between_calls;

void run_idle_handlers(void) {
    while (PyErr_CheckSignals()) {
        struct caught caught = catch_exception();
        PY_AUTO PyObject *where = PyUnicode_FromString("a signal handler of an idle worker");
        raise_again(caught);
        PyErr_WriteUnraisable(where);
    }
}

static void on_idle(void *unused) {
    (void)unused;
    PyGILState_STATE state = PyGILState_Ensure();
    run_idle_handlers();
    PyGILState_Release(state);
}

/* A worker's form of `init`. It returns only if it fails. */
NATIVE(serve) {
    (void)args;
    note_start();
    rchan_use_main_thread(on_idle, NULL);
    is_between_calls = true;
    bool is_ok = WAITED(rchan_init(0, NULL));
    is_between_calls = false;
    return none_if(is_ok);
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

/* None stands for the automatic count, which no number does. */
static int to_count(PyObject *object, void *out) {
    int *count = out;
    if (object != Py_None && !PyArg_Parse(object, "i", count))
        return false;
    *count = object == Py_None ? RCHAN_WORKERS_AUTO : Py_MAX(*count, -1);
    return true;
}

NATIVE(addprocs) {
    RCHAN_AUTO rchan_value *added = NULL;
    rchan_launch launch = {.added = &added};
    PyObject *timeout = NULL;
    PyObject *list = NULL;
    int count = 0;
    int replace_dead = false;
    int is_private = false;
    if (!PyArg_ParseTuple(args, "O&pO!iipzzzzOzzz", to_count, &count, &is_private, &PyList_Type,
                          &list, &launch.threads, &launch.pin, &replace_dead, &launch.launcher,
                          &launch.hosts, &launch.hostfile, &launch.flags, &timeout, &launch.cluster,
                          &launch.listen, &launch.ports) ||
        (timeout != Py_None && !to_timeout(timeout, &launch.timeout_ms)))
        return NULL;
    char **variables = to_c_strings(list);
    launch.variables = (const char *const *)variables;
    launch.replace_dead = replace_dead;
    launch.is_private = is_private;
    bool is_ok = variables && WAITED(rchan_addprocs(count, &launch));
    PyMem_Free(variables);
    return is_ok ? from_value(added) : NULL;
}

NATIVE(kill) {
    int id = 0;
    const char *reason = NULL;
    return none_if(PyArg_ParseTuple(args, "is", &id, &reason) && WAITED(rchan_kill(id, reason)));
}

NATIVE(replacement) {
    int id = 0;
    if (!PyArg_ParseTuple(args, "i", &id) || !begin_wait())
        return NULL;
    int replacement = rchan_replacement(id);
    return end_wait(RCHAN_OK) ? PyLong_FromLong(replacement) : NULL;
}

NATIVE(describe) {
    int id = 0;
    rchan_process_info info;
    return PyArg_ParseTuple(args, "i", &id) && WAITED(rchan_process_describe(id, &info))
               ? Py_BuildValue("iiN", info.pid, info.rank, from_text(info.host))
               : NULL;
}

NATIVE(cores_available) {
    (void)args;
    return PyLong_FromLong(rchan_cores_available());
}

NATIVE(gpus_available) {
    (void)args;
    int count = 0;
    return WAITED(rchan_gpus_available(&count)) ? PyLong_FromLong(count) : NULL;
}

/* The ids are passed as a bytes object that holds C ints. */
NATIVE(rmprocs) {
    const char *ids = NULL;
    Py_ssize_t size = 0;
    int timeout_ms = 0;
    return none_if(PyArg_ParseTuple(args, "y#O&", &ids, &size, to_timeout, &timeout_ms) &&
                   WAITED(rchan_rmprocs((const int *)ids, size / sizeof(int), timeout_ms)));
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

PyMethodDef process_functions[] = {LISTED(serve),

                                   LISTED(init),
                                   LISTED(connect),
                                   LISTED(journal_open),
                                   LISTED(shutdown),
                                   LISTED(myid),
                                   LISTED(is_running),
                                   LISTED(workers),
                                   LISTED(addprocs),
                                   LISTED(rmprocs),
                                   LISTED(kill),
                                   LISTED(replacement),
                                   LISTED(describe),
                                   LISTED(cores_available),
                                   LISTED(gpus_available),
                                   LISTED(gc_owned),
                                   LISTED(shutdown_within),
                                   LISTED(fail_at_exit),
                                   {0}};
