/* The native functions for the caller's side of parallel maps. _maps.py tells how they are used. An
 * item is one argument or, if `is_spread`, a tuple of them. Each argument is plain or pickled by
 * itself. A pickler or an unpickler that is None stands for the usual one. */
#include "common/errors.h"
#include "python/native/values.h"

enum { ITEMS_PER_SIGNAL_CHECK = 4096, RESULTS_PER_TAKE = 1024 };

/* A failure is never retried, but an item whose worker dies gets this many more attempts, as it
 * does in a map with no options. */
enum { RETRIES_AFTER_DEATHS = 2 };

static PyObject *unless_none(PyObject *object) { return object == Py_None ? NULL : object; }

static bool encode_item(struct encoder *encoder, PyObject *item, bool is_spread) {
    return is_spread && PyTuple_Check(item) ? encode_each(encoder, item) : encode(encoder, item);
}

/* Returns a Handle for the list of an iterator's items, and their number. */
NATIVE(pack_items) {
    RCHAN_AUTO rchan_value *list = NULL;
    PyObject *iterator = NULL;
    int is_spread = false;
    ENCODER(encoder);
    if (!PyArg_ParseTuple(args, "OpO", &iterator, &is_spread, &encoder.pickler) ||
        !encode_token(&encoder, (rchan_token){RCHAN_TOKEN_LIST}))
        return NULL;
    encoder.pickler = unless_none(encoder.pickler);
    for (uint32_t count = 1;; count++) {
        PY_AUTO PyObject *item = PyIter_Next(iterator);
        if (!item || !encode_item(&encoder, item, is_spread) ||
            (count % ITEMS_PER_SIGNAL_CHECK == 0 && PyErr_CheckSignals()))
            break;
        encoder.tokens[0].length = count;
    }
    if (PyErr_Occurred() || !encoder_pack(&encoder, &list))
        return NULL;
    return Py_BuildValue("NI", handle_new(list, RCHAN_TAG_VALUE), encoder.tokens[0].length);
}

/* All that is made here stays alive, so the garbage collector would search it in vain, and that
 * would take longer than making it. */
NATIVE(unpack_results) {
    struct decoder decoder = {0};
    if (!PyArg_ParseTuple(args, "O&O", to_pointer, &decoder.value, &decoder.unpickler))
        return NULL;
    decoder.unpickler = unless_none(decoder.unpickler);
    bool was_collecting = PyGC_Disable();
    PyObject *results = decode(&decoder);
    if (was_collecting)
        PyGC_Enable();
    return results;
}

/* Running a map. rchan calls these callbacks without the GIL. */

struct map {
    PyObject *on_error, *on_tick; /* each may be None */
    rchan_channel *outcomes;      /* or NULL */
    size_t done;
    bool has_put_failure; /* for the item whose progress is reported next */
};

static bool is_interrupted(void *context) {
    const struct map *map = context;
    PyGILState_STATE state = PyGILState_Ensure();
    if (!PyErr_Occurred() && !PyErr_CheckSignals() && map->on_tick != Py_None)
        Py_XDECREF(PyObject_CallFunction(map->on_tick, "n", (Py_ssize_t)map->done));
    bool has_raised = PyErr_Occurred();
    PyGILState_Release(state);
    rchan_set_interrupt(is_interrupted, context); /* Python code that calls rchan clears it. */
    return has_raised;
}

static bool is_death(const rchan_pmap_failure *failure, void *context) {
    (void)context;
    return failure->status == RCHAN_DIED;
}

static rchan_status call_on_error(struct map *map, size_t index, rchan_status status,
                                  const rchan_value *value) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *error = PyErr_Occurred() ? NULL : exception_new(status, rchan_error(), value);
    if (error)
        Py_XDECREF(PyObject_CallFunction(map->on_error, "nN", (Py_ssize_t)index, error));
    bool has_raised = PyErr_Occurred();
    PyGILState_Release(state);
    rchan_set_interrupt(is_interrupted, map);
    return has_raised ? RCHAN_FAILED : RCHAN_OK;
}

/* The message is the one with which the item would have ended the map. */
static rchan_status on_failure(const rchan_pmap_failure *failure, rchan_value **result,
                               void *context) {
    (void)result;
    struct map *map = context;
    RCHAN_AUTO rchan_value *value = rchan_error_take_value();
    if (failure->attempts > 1)
        rchan_fail("item %zu, after %d attempts: %s", failure->index, failure->attempts,
                   failure->error);
    else
        rchan_fail("item %zu: %s", failure->index, failure->error);
    if (!map->outcomes)
        return call_on_error(map, failure->index, failure->status, value);
    map->has_put_failure = true;
    rchan_item parts[] = {RCHAN_ITEM(failure->index), RCHAN_ITEM((int)failure->status),
                          RCHAN_ITEM(rchan_error()),
                          value ? RCHAN_ITEM(value) : (rchan_item){RCHAN_TAG_NONE}};
    return rchan_put_items(map->outcomes, RCHAN_FOREVER, parts, sizeof parts / sizeof *parts);
}

static rchan_status on_progress(size_t index, const rchan_value *result, size_t done, size_t count,
                                void *context) {
    (void)count;
    struct map *map = context;
    bool is_put = !map->outcomes || map->has_put_failure;
    map->has_put_failure = false;
    map->done = done;
    return is_put ? RCHAN_OK : rchan_put(map->outcomes, index, (int)RCHAN_OK, "", result);
}

static rchan_status run_map(rchan_value **results, const char *function, const rchan_value *list,
                            const rchan_value *state, rchan_pmap_options options) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    struct map *map = options.context;
    options.whole_batches = rchan_value_kind(state) != RCHAN_KIND_NIL;
    if (options.whole_batches)
        TRY(rchan_pool_new(&pool, &(rchan_pool_options){.state = state}));
    options.pool = pool;
    if (map->on_tick != Py_None || map->outcomes)
        options.progress = on_progress;
    if (map->on_error != Py_None || map->outcomes)
        options.on_error = on_failure;
    if (options.on_error && !options.retries) {
        options.retries = RETRIES_AFTER_DEATHS;
        options.retry_check = is_death;
    }
    rchan_set_interrupt(is_interrupted, map);
    return rchan_pmap(map->outcomes ? NULL : results, function, list, &options);
}

/* Returns a Handle for the list of results. With the two channels, it takes more items from the
 * first, puts (index, status, message, result or the failure's value) in the second for each item,
 * and returns None. */
NATIVE(pmap) {
    RCHAN_AUTO rchan_value *state = NULL;
    RCHAN_AUTO rchan_value *list = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    struct map map = {0};
    rchan_pmap_options options = {.context = &map};
    const char *function = NULL;
    if (!PyArg_ParseTuple(args, "sO&O&nnOO|O&O&", &function, to_value, &state, to_value, &list,
                          &options.batch_size, &options.retries, &map.on_error, &map.on_tick,
                          to_pointer, &options.more, to_pointer, &map.outcomes) ||
        !WAITED(run_map(&results, function, list, state, options)))
        return NULL;
    return results ? handle_new(results, RCHAN_TAG_VALUE) : Py_NewRef(Py_None);
}

/* The two channels of a lazy map. */

/* Counts the bytes of a value, with those of its arrays. */
static size_t measure(const rchan_value *value) {
    rchan_position position = {0};
    size_t array_bytes = 0;
    skip_part(value, &position, &array_bytes);
    return position.offset + array_bytes;
}

/* Puts an item, and returns its size. The channel is this process's own and has no limit, so the
 * put never waits. It keeps the GIL, which a busy thread could withhold for milliseconds. */
NATIVE(put_item) {
    RCHAN_AUTO rchan_value *value = NULL;
    rchan_channel *channel = NULL;
    PyObject *item = NULL;
    int is_spread = false;
    ENCODER(encoder);
    if (!PyArg_ParseTuple(args, "O&OpO", to_pointer, &channel, &item, &is_spread, &encoder.pickler))
        return NULL;
    encoder.pickler = unless_none(encoder.pickler);
    return encode_item(&encoder, item, is_spread) && encoder_pack(&encoder, &value) &&
                   succeeded(rchan_put(channel, value))
               ? PyLong_FromSize_t(measure(value))
               : NULL;
}

/* Gives (index, whether it is a result, the result or an exception, its size). */
static PyObject *from_outcome(const rchan_value *outcome, PyObject *unpickler) {
    RCHAN_AUTO const char *message = NULL;
    RCHAN_AUTO rchan_value *value = NULL;
    size_t index = 0;
    int status = RCHAN_OK;
    if (!succeeded(rchan_unpack(outcome, &index, &status, &message, &value)))
        return NULL;
    PyObject *object = status ? exception_new(status, message, value)
                              : decode(&(struct decoder){value, .unpickler = unpickler});
    bool is_result = object && !status;
    if (!object && PyErr_ExceptionMatches(PyExc_Exception)) {
        struct caught caught = catch_exception();
        object = Py_NewRef(caught.error);
        forget_exception(caught);
    }
    return Py_BuildValue("nONn", (Py_ssize_t)index, is_result ? Py_True : Py_False, object,
                         (Py_ssize_t)measure(outcome));
}

NATIVE(take_outcomes) {
    rchan_value *outcomes[RESULTS_PER_TAKE];
    rchan_channel *channel = NULL;
    PyObject *unpickler = NULL;
    size_t count = 0;
    bool is_taken =
        PyArg_ParseTuple(args, "O&O", to_pointer, &channel, &unpickler) &&
        WAITED(rchan_take_many(channel, outcomes, RESULTS_PER_TAKE, RCHAN_FOREVER, &count));
    PY_AUTO PyObject *list = is_taken ? PyList_New(0) : NULL;
    for (size_t i = 0; i < count; i++) {
        PY_AUTO PyObject *outcome = list ? from_outcome(outcomes[i], unless_none(unpickler)) : NULL;
        if (!outcome || PyList_Append(list, outcome))
            Py_CLEAR(list);
        rchan_release(outcomes[i]);
    }
    return Py_XNewRef(list);
}

PyMethodDef pmap_functions[] = {LISTED(pack_items), LISTED(unpack_results), LISTED(pmap),
                                LISTED(put_item),   LISTED(take_outcomes),  {0}};
