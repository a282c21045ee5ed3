/* The native functions for channels, futures, leases and named channels. Those that must not lose
 * an item when they fail halfway are in items.c. */
#include "python/native/native.h"

NATIVE(channel_new) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int owner = 0;
    Py_ssize_t capacity = 0; /* -1 is RCHAN_UNBOUNDED */
    const char *type = NULL;
    return PyArg_ParseTuple(args, "inz", &owner, &capacity, &type) &&
                   WAITED(rchan_channel_new(&channel, owner, capacity, type))
               ? handle_new(channel, RCHAN_TAG_CHANNEL)
               : NULL;
}

NATIVE(future_new) {
    RCHAN_AUTO rchan_future *future = NULL;
    int owner = 0;
    return PyArg_ParseTuple(args, "i", &owner) && WAITED(rchan_future_new(&future, owner))
               ? handle_new(future, RCHAN_TAG_FUTURE)
               : NULL;
}

NATIVE(lookup) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    const char *name = NULL;
    int may_create = false;
    return PyArg_ParseTuple(args, "sp", &name, &may_create) &&
                   WAITED(may_create ? rchan_channel_named(&channel, name)
                                     : rchan_lookup(&channel, name))
               ? handle_new(channel, RCHAN_TAG_CHANNEL)
               : NULL;
}

/* Without a channel, this unpublishes the name. */
NATIVE(publish) {
    rchan_channel *channel = NULL;
    const char *name = NULL;
    return none_if(PyArg_ParseTuple(args, "s|O&", &name, to_pointer, &channel) &&
                   WAITED(channel ? rchan_publish(name, channel) : rchan_unpublish(name)));
}

static bool is_flag_set(void *flag) { return __atomic_load_n((char *)flag, __ATOMIC_RELAXED); }

/* Within WAITED, lets another thread end the wait with RCHAN_CANCELLED, by setting the first byte
 * of a bytearray. That takes the place of the signal handlers. It does nothing if `flag` is NULL.
 */
static void stop_at(PyObject *flag) {
    if (flag)
        rchan_set_interrupt(is_flag_set, PyByteArray_AS_STRING(flag));
}

NATIVE(put) {
    RCHAN_AUTO rchan_value *item = NULL;
    void *target = NULL;
    int timeout_ms = 0;
    PyObject *flag = NULL;
    return none_if(PyArg_ParseTuple(args, "O&O&O&|Y", to_pointer, &target, to_value, &item,
                                    to_timeout, &timeout_ms, &flag) &&
                   WAITED((stop_at(flag), rchan_put_within(target, timeout_ms, item))));
}

NATIVE(put_pipelined) {
    RCHAN_AUTO rchan_value *item = NULL;
    rchan_channel *channel = NULL;
    return none_if(PyArg_ParseTuple(args, "O&O&", to_pointer, &channel, to_value, &item) &&
                   WAITED(rchan_put_pipelined(channel, item)));
}

NATIVE(pipelined_end) {
    (void)args;
    return none_if(WAITED((rchan_pipelined_end(), RCHAN_OK)));
}

NATIVE(flush) {
    rchan_channel *channel = NULL;
    int timeout_ms = 0;
    return none_if(PyArg_ParseTuple(args, "O&O&", to_pointer, &channel, to_timeout, &timeout_ms) &&
                   WAITED(rchan_flush(channel, timeout_ms)));
}

NATIVE(pipelined_stored) {
    rchan_channel *channel = NULL;
    uint64_t count = 0;
    return PyArg_ParseTuple(args, "O&", to_pointer, &channel) &&
                   WAITED(rchan_pipelined_stored(channel, &count))
               ? PyLong_FromUnsignedLongLong(count)
               : NULL;
}

NATIVE(fetch) {
    RCHAN_AUTO rchan_value *item = NULL;
    void *target = NULL;
    int timeout_ms = 0;
    return PyArg_ParseTuple(args, "O&O&", to_pointer, &target, to_timeout, &timeout_ms) &&
                   WAITED(rchan_fetch_within(target, timeout_ms, &item))
               ? from_value(item)
               : NULL;
}

NATIVE(wait) {
    void *target = NULL;
    int timeout_ms = 0;
    PyObject *flag = NULL;
    return none_if(
        PyArg_ParseTuple(args, "O&O&|Y", to_pointer, &target, to_timeout, &timeout_ms, &flag) &&
        WAITED((stop_at(flag), rchan_wait(target, timeout_ms))));
}

int to_pointers(PyObject *object, void *out) {
    struct pointers *pointers = out;
    if (!PyList_Check(object))
        return PyErr_BadArgument();
    pointers->count = PyList_GET_SIZE(object);
    void **at = PyMem_New(void *, pointers->count);
    pointers->at = at;
    bool is_ok = at || PyErr_NoMemory();
    for (size_t i = 0; is_ok && i < pointers->count; i++)
        is_ok = to_pointer(PyList_GET_ITEM(object, i), &at[i]);
    return is_ok;
}

/* Returns an index in the list of futures. */
NATIVE(wait_any) {
    POINTERS_AUTO struct pointers futures = {0};
    int timeout_ms = 0;
    size_t which = 0;
    return PyArg_ParseTuple(args, "O&O&", to_pointers, &futures, to_timeout, &timeout_ms) &&
                   WAITED(rchan_wait_any(futures.at, futures.count, timeout_ms, &which))
               ? PyLong_FromSize_t(which)
               : NULL;
}

NATIVE(bind) {
    POINTERS_AUTO struct pointers calls = {0};
    rchan_channel *channel = NULL;
    return none_if(PyArg_ParseTuple(args, "O&O&", to_pointer, &channel, to_pointers, &calls) &&
                   WAITED(rchan_bind(channel, calls.at, calls.count)));
}

NATIVE(notices) {
    (void)args;
    RCHAN_AUTO rchan_channel *channel = NULL;
    return WAITED(rchan_notices(&channel)) ? handle_new(channel, RCHAN_TAG_CHANNEL) : NULL;
}

/* A number that is the same for all of this process's handles to one object. */
NATIVE(identity) {
    void *pointer = NULL;
    return PyArg_ParseTuple(args, "O&", to_pointer, &pointer) ? PyLong_FromVoidPtr(pointer) : NULL;
}

NATIVE(join) {
    rchan_channel *channel = NULL;
    int timeout_ms = 0;
    return none_if(PyArg_ParseTuple(args, "O&O&", to_pointer, &channel, to_timeout, &timeout_ms) &&
                   WAITED(rchan_join(channel, timeout_ms)));
}

NATIVE(isready) {
    void *target = NULL;
    bool is_ready = false;
    return PyArg_ParseTuple(args, "O&", to_pointer, &target) &&
                   WAITED(rchan_isready(target, &is_ready))
               ? PyBool_FromLong(is_ready)
               : NULL;
}

NATIVE(length) {
    rchan_channel *channel = NULL;
    size_t length = 0;
    return PyArg_ParseTuple(args, "O&", to_pointer, &channel) &&
                   WAITED(rchan_channel_length(channel, &length))
               ? PyLong_FromSize_t(length)
               : NULL;
}

NATIVE(is_closed) {
    rchan_channel *channel = NULL;
    bool is_closed = false;
    return PyArg_ParseTuple(args, "O&", to_pointer, &channel) &&
                   WAITED(rchan_channel_is_closed(channel, &is_closed))
               ? PyBool_FromLong(is_closed)
               : NULL;
}

NATIVE(close) {
    rchan_channel *channel = NULL;
    const char *error = NULL;
    return none_if(PyArg_ParseTuple(args, "O&z", to_pointer, &channel, &error) &&
                   WAITED(rchan_close(channel, error)));
}

NATIVE(close_after) {
    rchan_channel *channel = NULL;
    rchan_channel *source = NULL;
    return none_if(PyArg_ParseTuple(args, "O&O&", to_pointer, &channel, to_pointer, &source) &&
                   WAITED(rchan_close_after(channel, source)));
}

NATIVE(set_capacity) {
    rchan_channel *channel = NULL;
    Py_ssize_t capacity = 0;
    return none_if(PyArg_ParseTuple(args, "O&n", to_pointer, &channel, &capacity) &&
                   WAITED(rchan_set_capacity(channel, capacity)));
}

NATIVE(cancel) {
    rchan_future *call = NULL;
    return none_if(PyArg_ParseTuple(args, "O&", to_pointer, &call) && WAITED(rchan_cancel(call)));
}

NATIVE(owner) {
    void *target = NULL;
    return PyArg_ParseTuple(args, "O&", to_pointer, &target) ? PyLong_FromLong(rchan_owner(target))
                                                             : NULL;
}

/* Returns (lease, item, attempt). A slot and a retry delay are optional. */
NATIVE(lease_take) {
    RCHAN_AUTO rchan_lease *lease = NULL;
    rchan_channel *channel = NULL;
    int timeout_ms = 0;
    rchan_lease_options options = {0};
    if (!PyArg_ParseTuple(args, "O&O&|ii", to_pointer, &channel, to_timeout, &timeout_ms,
                          &options.slot, &options.retry_delay_ms))
        return NULL;
    bool has_options = PyTuple_Size(args) > 2;
    if (!WAITED(has_options ? rchan_lease_take_with(channel, timeout_ms, &options, &lease)
                            : rchan_lease_take(channel, timeout_ms, &lease)))
        return NULL;
    PY_AUTO PyObject *item = from_value(rchan_lease_value(lease));
    return item ? Py_BuildValue("NOi", handle_new(lease, RCHAN_TAG_NONE), item,
                                rchan_lease_attempt(lease))
                : NULL;
}

/* Returns only the lease, so that the caller still has it if lease_value fails. */
NATIVE(lease_unread) {
    RCHAN_AUTO rchan_lease *lease = NULL;
    rchan_channel *channel = NULL;
    int timeout_ms = 0;
    return PyArg_ParseTuple(args, "O&O&", to_pointer, &channel, to_timeout, &timeout_ms) &&
                   WAITED(rchan_lease_take(channel, timeout_ms, &lease))
               ? handle_new(lease, RCHAN_TAG_NONE)
               : NULL;
}

NATIVE(lease_value) {
    rchan_lease *lease = NULL;
    return PyArg_ParseTuple(args, "O&", to_pointer, &lease) ? from_value(rchan_lease_value(lease))
                                                            : NULL;
}

NATIVE(lease_keep) {
    rchan_lease *lease = NULL;
    Py_ssize_t count = 0;
    return none_if(PyArg_ParseTuple(args, "O&n", to_pointer, &lease, &count) &&
                   WAITED(rchan_lease_keep(lease, count)));
}

NATIVE(lease_give_up) {
    rchan_lease *lease = NULL;
    return none_if(PyArg_ParseTuple(args, "O&", to_pointer, &lease) &&
                   WAITED(rchan_lease_give_up(lease)));
}

NATIVE(lease_put) {
    RCHAN_AUTO rchan_value *item = NULL;
    rchan_lease *lease = NULL;
    rchan_channel *channel = NULL;
    return none_if(PyArg_ParseTuple(args, "O&O&O&", to_pointer, &lease, to_pointer, &channel,
                                    to_value, &item) &&
                   WAITED(rchan_lease_put(lease, channel, item)));
}

NATIVE(lease_finish) {
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_lease *lease = NULL;
    rchan_channel *results = NULL;
    return none_if(
        PyArg_ParseTuple(args, "O&|O&O&", to_pointer, &lease, to_pointer, &results, to_value,
                         &result) &&
        WAITED(results ? rchan_lease_reply(lease, results, result) : rchan_lease_done(lease)));
}

NATIVE(set_aside) {
    RCHAN_AUTO rchan_value *list = NULL;
    rchan_channel *channel = NULL;
    return PyArg_ParseTuple(args, "O&", to_pointer, &channel) &&
                   WAITED(rchan_lease_set_aside(channel, &list))
               ? from_value(list)
               : NULL;
}

PyMethodDef channel_functions[] = {LISTED(channel_new),
                                   LISTED(future_new),
                                   LISTED(lookup),
                                   LISTED(publish),
                                   LISTED(put),
                                   LISTED(fetch),
                                   LISTED(wait),
                                   LISTED(wait_any),
                                   LISTED(bind),
                                   LISTED(notices),
                                   LISTED(identity),
                                   LISTED(join),
                                   LISTED(isready),
                                   LISTED(length),
                                   LISTED(is_closed),
                                   LISTED(close),
                                   LISTED(close_after),
                                   LISTED(set_capacity),
                                   LISTED(cancel),
                                   LISTED(owner),
                                   LISTED(lease_take),
                                   LISTED(lease_unread),
                                   LISTED(lease_value),
                                   LISTED(lease_keep),
                                   LISTED(lease_give_up),
                                   LISTED(lease_put),
                                   LISTED(lease_finish),
                                   LISTED(set_aside),
                                   LISTED(put_pipelined),
                                   LISTED(pipelined_end),
                                   LISTED(flush),
                                   LISTED(pipelined_stored),
                                   {0}};
