/* The native functions for the worker's side of parallel maps. _batches.py tells how they are used.
 */
#include "common/clock.h"
#include "python/native/values.h"

/* rchan calls this without the GIL. */
static void drop_object(void *handle) {
    if (!Py_IsInitialized() || is_forked)
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(*(PyObject **)handle);
    PyGILState_Release(state);
}

/* Returns what `make` has made of the pool's state. It calls that once for each pool. */
NATIVE(pool_cache) {
    PyObject *make = NULL;
    void **cache = rchan_pool_cache();
    if (!PyArg_ParseTuple(args, "O", &make))
        return NULL;
    if (!cache)
        return PyErr_Format(PyExc_TypeError, "this function is only for the batches of a map");
    if (!*cache) {
        PY_AUTO PyObject *state = from_value(rchan_pool_state());
        PY_AUTO PyObject *made = state ? PyObject_CallOneArg(make, state) : NULL;
        if (!made || !succeeded(rchan_handle_new(cache, sizeof(PyObject *), drop_object)))
            return NULL;
        *(PyObject **)*cache = Py_NewRef(made);
    }
    return Py_NewRef(*(PyObject **)*cache);
}

struct batch {
    struct decoder items;
    PyObject *function, *on_failure;
    int is_spread;
};

static PyObject *call_next(struct batch *batch) {
    rchan_position start = batch->items.position;
    PY_AUTO PyObject *item = decode(&batch->items);
    if (!item) {
        batch->items.position = start;
        skip_part(batch->items.value, &batch->items.position, &(size_t){0});
        return NULL;
    }
    if (!batch->is_spread || !PyList_Check(item))
        return PyObject_CallOneArg(batch->function, item);
    return PyObject_Vectorcall(batch->function, PySequence_Fast_ITEMS(item), PyList_GET_SIZE(item),
                               NULL);
}

/* Each item is converted just before its call, and its result just after. So no two calls share an
 * object, and a function may reuse what it returns. */
static bool run_item(struct batch *batch, struct encoder *results, uint32_t position) {
    PY_AUTO PyObject *result = call_next(batch);
    if (is_forked) /* The function has forked, and this is the child, which ends with it. */
        return false;
    if (result && encode(results, result))
        return true;
    struct caught caught = catch_exception();
    PY_AUTO PyObject *noted =
        PyObject_CallFunction(batch->on_failure, "IOO", position, caught.error,
                              caught.traceback ? caught.traceback : Py_None);
    Py_XDECREF(caught.type);
    Py_XDECREF(caught.error);
    Py_XDECREF(caught.traceback);
    return noted && encode_token(results, (rchan_token){RCHAN_TOKEN_NIL});
}

/* Takes the arguments that rchan_pmap_options.whole_batches describes, and returns a Handle for the
 * list of results. */
NATIVE(run_batch) {
    RCHAN_AUTO rchan_value *items = NULL;
    RCHAN_AUTO rchan_value *list = NULL;
    const rchan_value *arguments = NULL;
    struct batch batch = {0};
    int limit_ms = 0;
    rchan_token start = {0};
    ENCODER(results);
    if (!PyArg_ParseTuple(args, "O&OpOOO", to_pointer, &arguments, &batch.function,
                          &batch.is_spread, &results.pickler, &batch.items.unpickler,
                          &batch.on_failure) ||
        !succeeded(rchan_unpack(arguments, &limit_ms, &items)))
        return NULL;
    batch.items.value = items;
    if (!decode_token(&batch.items, &start) ||
        !encode_token(&results, (rchan_token){RCHAN_TOKEN_LIST}))
        return NULL;
    int64_t stop_ms = clock_coarse_ms() + limit_ms;
    for (uint32_t ran = 0; ran < start.length;) {
        if (!run_item(&batch, &results, ran))
            return none_if(!PyErr_Occurred());
        results.tokens[0].length = ++ran;
        if (limit_ms && clock_coarse_ms() >= stop_ms)
            break;
    }
    return encoder_pack(&results, &list) ? handle_new(list, RCHAN_TAG_VALUE) : NULL;
}

PyMethodDef batch_functions[] = {LISTED(pool_cache), LISTED(run_batch), {0}};
