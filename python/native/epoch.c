/* The native functions for an epoch of batches. */
#include "python/native/native.h"

/* The arguments of `batches_new`, which `batches_check` takes too. */
static bool parse_epoch(rchan_table **table, rchan_batches_options *options, PyObject *args) {
    int shuffle = false;
    int drop_last = false;
    if (!PyArg_ParseTuple(args, "O&LppKKiiL(ii)iL", to_pointer, table, &options->size, &shuffle,
                          &drop_last, &options->seed, &options->epoch, &options->rank,
                          &options->world, &options->window, &options->device, &options->gpu,
                          &options->threads, &options->start))
        return false;
    options->shuffle = shuffle;
    options->drop_last = drop_last;
    return true;
}

/* Returns the fields of rchan_batches_plan. */
NATIVE(batches_check) {
    rchan_table *table = NULL;
    rchan_batches_options options = {0};
    rchan_batches_plan plan;
    if (!parse_epoch(&table, &options, args) ||
        !succeeded(rchan_batches_check(&plan, table, &options)))
        return NULL;
    return Py_BuildValue("LLLi", (long long)plan.batches, (long long)plan.window,
                         (long long)plan.window_tiles, plan.workers);
}

NATIVE(batches_new) {
    rchan_table *table = NULL;
    rchan_batches_options options = {0};
    if (!parse_epoch(&table, &options, args))
        return NULL;
    PY_AUTO PyObject *object = handle_new(NULL, RCHAN_TAG_NONE);
    struct handle *handle = (struct handle *)object;
    if (!handle)
        return NULL;
    handle->release_waits = true;
    bool has_begun = WAITED(rchan_batches_new((rchan_batches **)&handle->pointer, table, &options));
    return has_begun ? Py_NewRef(object) : NULL;
}

static PyObject *describe_batch(const rchan_tensor *const *tensors, Py_ssize_t count) {
    bool is_on_gpu = tensors[0]->device == RCHAN_DEVICE_GPU;
    PY_AUTO PyObject *handles = PyList_New(count);
    for (Py_ssize_t i = 0; handles && i < count; i++) {
        PyObject *handle = handle_new_buffer(tensors[i], RCHAN_TAG_NONE, tensors[i]->data,
                                             is_on_gpu ? 0 : tensors[i]->layout.bytes, false);
        if (!handle)
            return NULL;
        PyList_SET_ITEM(handles, i, handle);
    }
    return Py_BuildValue("OLN", handles, (long long)tensors[0]->layout.shape[0],
                         is_on_gpu ? PyLong_FromLong(tensors[0]->gpu) : Py_NewRef(Py_None));
}

/* Takes the batches and their number of arrays. Returns (list of handles, number of rows, GPU
 * number), as `load` describes a tensor. */
NATIVE(batches_next) {
    rchan_batches *batches = NULL;
    Py_ssize_t count = 0;
    if (!PyArg_ParseTuple(args, "O&n", to_pointer, &batches, &count))
        return NULL;
    POINTERS_AUTO struct pointers memory = {PyMem_Calloc(count, sizeof(rchan_tensor *))};
    const rchan_tensor **tensors = memory.at;
    if (!tensors)
        return PyErr_NoMemory();
    PyObject *batch =
        WAITED(rchan_batches_next(batches, tensors)) ? describe_batch(tensors, count) : NULL;
    for (Py_ssize_t i = 0; i < count; i++)
        rchan_release(tensors[i]);
    return batch;
}

PyMethodDef epoch_functions[] = {
    LISTED(batches_check), LISTED(batches_new), LISTED(batches_next), {0}};
