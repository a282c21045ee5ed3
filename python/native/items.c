/* The native functions take, take_many, select and put_many. Each moves items and converts them,
 * and either step can fail after the other has succeeded. No item may be lost unnoticed when that
 * happens. */
#include "python/native/native.h"

enum { BATCH = 1024 };

static void release_batch(rchan_value *(*batch)[BATCH]) {
    for (size_t i = 0; i < BATCH && (*batch)[i]; i++)
        rchan_release((*batch)[i]);
}
#define BATCH_AUTO __attribute__((cleanup(release_batch)))

/* Gives an exception an attribute, unless `value` is NULL. It takes over that reference. */
static void set_attribute(struct caught caught, const char *name, PyObject *value) {
    if (value)
        PyObject_SetAttrString(caught.error, name, value);
    Py_XDECREF(value);
    PyErr_Clear();
}

/* Putting. */

/* Converts the iterator's next items, and returns how many. If the iterator or a conversion raises,
 * the exception is left set, and no later item has been drawn. */
static size_t fill_batch(rchan_value **batch, PyObject *iterator, bool are_inputs) {
    size_t count = 0;
    for (; count < BATCH; count++) {
        PY_AUTO PyObject *item = PyIter_Next(iterator);
        if (!item || !(are_inputs ? to_input : to_value)(item, &batch[count]))
            break;
    }
    return count;
}

struct putter {
    rchan_channel *channel;
    int are_inputs;
    size_t put, added; /* `put` also counts the inputs that were left out */
};

/* Counts the items that it has put, even if it fails. */
static rchan_status put_all(struct putter *putter, rchan_value *const *batch, size_t count) {
    for (size_t sent = 0, moved = 0; sent < count; sent += moved) {
        /* A nearly full channel accepts only a few items at a time, so offer at most twice as many
         * as it accepted last. */
        size_t offered = Py_MIN(moved ? 2 * moved : BATCH, count - sent);
        size_t added = 0;
        rchan_status status =
            putter->are_inputs
                ? rchan_put_inputs(putter->channel, batch + sent, offered, RCHAN_FOREVER, &moved,
                                   &added)
                : rchan_put_many(putter->channel, batch + sent, offered, RCHAN_FOREVER, &moved);
        if (status)
            return status;
        putter->put += moved;
        putter->added += putter->are_inputs ? added : moved;
    }
    return RCHAN_OK;
}

/* Returns whether the iterator may have more items. The items before one that raises are still put,
 * except after Ctrl-C, which must not be followed by a wait. */
static bool put_batch(struct putter *putter, PyObject *iterator) {
    BATCH_AUTO rchan_value *batch[BATCH] = {0};
    size_t count = fill_batch(batch, iterator, putter->are_inputs);
    if (!count || (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)))
        return false;
    struct caught caught = catch_exception();
    if (WAITED(put_all(putter, batch, count))) {
        raise_again(caught);
        return count == BATCH;
    }
    struct caught earlier_items = catch_exception();
    forget_exception(caught);
    raise_again(earlier_items);
    return false;
}

/* Returns how many items were added. */
NATIVE(put_many) {
    struct putter putter = {0};
    PyObject *iterator = NULL;
    if (!PyArg_ParseTuple(args, "O&Op", to_pointer, &putter.channel, &iterator, &putter.are_inputs))
        return NULL;
    while (put_batch(&putter, iterator) && !PyErr_CheckSignals())
        continue;
    struct caught caught = catch_exception();
    if (!caught.error)
        return PyLong_FromSize_t(putter.added);
    set_attribute(caught, "items_put", PyLong_FromSize_t(putter.put));
    raise_again(caught);
    return NULL;
}

/* Taking. */

/* Returns a list of handles, each of which stands for its value when it is sent. */
static PyObject *list_handles(rchan_value *const *values, size_t count) {
    PY_AUTO PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++) {
        PY_AUTO PyObject *handle = handle_new(values[i], RCHAN_TAG_VALUE);
        if (!handle || PyList_Append(list, handle))
            return NULL;
    }
    return Py_XNewRef(list);
}

/* With an exception set: returns the items of a failed take to their channel. If the channel cannot
 * take them back, they go into the exception. Always returns NULL. */
static PyObject *undo_take(rchan_channel *channel, rchan_value *const *values, size_t count) {
    if (!count)
        return NULL;
    struct caught caught = catch_exception();
    PyThreadState *state = PyEval_SaveThread();
    rchan_status status = rchan_put_back(channel, values, count);
    PyEval_RestoreThread(state);
    if (status)
        set_attribute(caught, "items", list_handles(values, count));
    const char *note = status ? "The channel could not take back what was taken from it. That is "
                                "in this exception's `items`, which can be put in a channel."
                              : "The item stays in its channel.";
    /* Python 3.10 has no add_note. raise_again replaces the error that this then sets. */
    Py_XDECREF(PyObject_CallMethod(caught.error, "add_note", "s", note));
    raise_again(caught);
    return NULL;
}

/* Python would run a pending signal handler just after the return, and an exception from it would
 * lose the item. So the handlers are run here, while the take can still be undone. */
NATIVE(take) {
    RCHAN_AUTO rchan_value *value = NULL;
    rchan_channel *channel = NULL;
    int timeout_ms = 0;
    if (!PyArg_ParseTuple(args, "O&O&", to_pointer, &channel, to_timeout, &timeout_ms))
        return NULL;
    PY_AUTO PyObject *item =
        WAITED(rchan_take_within(channel, timeout_ms, &value)) ? from_value(value) : NULL;
    return item && !PyErr_CheckSignals() ? Py_NewRef(item) : undo_take(channel, &value, !!value);
}

/* Returns (index of the channel, item). */
NATIVE(select) {
    POINTERS_AUTO struct pointers list = {0};
    RCHAN_AUTO rchan_value *value = NULL;
    int timeout_ms = 0;
    size_t which = 0;
    if (!PyArg_ParseTuple(args, "O&O&", to_pointers, &list, to_timeout, &timeout_ms))
        return NULL;
    rchan_channel **channels = list.at;
    PY_AUTO PyObject *pair = WAITED(rchan_select(channels, list.count, timeout_ms, &which, &value))
                                 ? Py_BuildValue("nN", (Py_ssize_t)which, from_value(value))
                                 : NULL;
    if (pair && !PyErr_CheckSignals())
        return Py_NewRef(pair);
    return value ? undo_take(channels[which], &value, 1) : NULL;
}

/* With an exception set from converting the first of these values: puts them back and clears the
 * exception, which the next take will raise. Returns false, with the exception still set, if it
 * cannot put them back. It also does if a second conversion succeeds, because the exception then
 * came from a signal handler, and must not be swallowed. */
static bool defer_failure(rchan_channel *channel, rchan_value *const *values, size_t count) {
    if (!PyErr_ExceptionMatches(PyExc_Exception))
        return false;
    struct caught caught = catch_exception();
    PY_AUTO PyObject *item = from_value(*values);
    bool is_deferred = !item && PyErr_ExceptionMatches(caught.type);
    PyErr_Clear();
    PyThreadState *state = PyEval_SaveThread();
    is_deferred = is_deferred && !rchan_put_back(channel, values, count);
    PyEval_RestoreThread(state);
    if (is_deferred)
        forget_exception(caught);
    else
        raise_again(caught);
    return is_deferred;
}

NATIVE(take_many) {
    BATCH_AUTO rchan_value *batch[BATCH] = {0};
    rchan_channel *channel = NULL;
    Py_ssize_t most = 0;
    int timeout_ms = 0;
    size_t taken = 0;
    if (!PyArg_ParseTuple(args, "O&nO&", to_pointer, &channel, &most, to_timeout, &timeout_ms))
        return NULL;
    size_t capacity = Py_MIN(Py_MAX(most, 0), BATCH);
    PY_AUTO PyObject *list = WAITED(rchan_take_many(channel, batch, capacity, timeout_ms, &taken))
                                 ? PyList_New(0)
                                 : NULL;
    size_t converted = 0;
    for (; list && converted < taken; converted++) {
        PY_AUTO PyObject *item = from_value(batch[converted]);
        if (!item || PyList_Append(list, item))
            break;
    }
    if (converted && converted < taken &&
        defer_failure(channel, batch + converted, taken - converted))
        taken = converted;
    if (PyErr_Occurred() || PyErr_CheckSignals())
        return undo_take(channel, batch, taken);
    return Py_NewRef(list);
}

PyMethodDef item_functions[] = {
    LISTED(put_many), LISTED(take), LISTED(take_many), LISTED(select), {0}};
