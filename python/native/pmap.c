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

/* Running a map. rchan calls these callbacks without the GIL. */

/* Results are converted while the workers run later batches. Taking the GIL can be slow, so that
 * waits until there are this many lists of them, or this many results. */
enum { MAX_WAITING_RUNS = 64, MAX_WAITING_RESULTS = 4096 };

/* The results of consecutive items. */
struct run {
    size_t first;
    rchan_value *list;
};

struct map {
    PyObject *on_error, *on_tick, *unpickler; /* each may be None */
    bool is_whole;
    size_t done;

    /* These are for pmap. */
    PyObject *results;
    struct run waiting[MAX_WAITING_RUNS];
    size_t waiting_count, converted;

    /* These are for imap. */
    rchan_channel *outcomes;
    bool has_put_failure; /* for the item whose progress is reported next */
};

static bool convert_run(const struct map *map, struct run run) {
    struct decoder decoder = {run.list, .unpickler = unless_none(map->unpickler)};
    rchan_token start;
    if (!decode_token(&decoder, &start))
        return false;
    for (size_t i = run.first; i < run.first + start.length; i++) {
        PyObject *result = decode(&decoder);
        if (!result || PyList_SetItem(map->results, (Py_ssize_t)i, result))
            return false;
    }
    return true;
}

/* Needs the GIL. It only releases the runs if an exception is set. All that it makes stays alive,
 * so the garbage collector would search that in vain, which takes longer than making it. */
static bool convert_waiting(struct map *map) {
    bool is_ok = !PyErr_Occurred();
    bool was_collecting = PyGC_Disable();
    for (size_t i = 0; i < map->waiting_count; i++) {
        is_ok = is_ok && convert_run(map, map->waiting[i]);
        rchan_release(map->waiting[i].list);
    }
    if (was_collecting)
        PyGC_Enable();
    map->waiting_count = 0;
    map->converted = map->done;
    return is_ok;
}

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

static rchan_status store_results(struct map *map, size_t first, rchan_value *list) {
    rchan_retain(list);
    map->waiting[map->waiting_count++] = (struct run){first, list};
    if (map->waiting_count < MAX_WAITING_RUNS && map->done - map->converted < MAX_WAITING_RESULTS)
        return RCHAN_OK;
    PyGILState_STATE state = PyGILState_Ensure();
    bool is_ok = convert_waiting(map);
    PyGILState_Release(state);
    rchan_set_interrupt(is_interrupted, map);
    return is_ok ? RCHAN_OK : RCHAN_FAILED;
}

static rchan_status put_results(struct map *map, size_t first, const rchan_value *list) {
    for (size_t i = 0; !map->has_put_failure && i < rchan_value_length(list); i++) {
        RCHAN_AUTO rchan_value *result = NULL;
        TRY(rchan_value_at(list, i, &result));
        TRY(rchan_put(map->outcomes, first + i, (int)RCHAN_OK, "", result));
    }
    map->has_put_failure = false;
    return RCHAN_OK;
}

static rchan_status on_progress(size_t first, const rchan_value *result, size_t done, size_t count,
                                void *context) {
    (void)count;
    struct map *map = context;
    RCHAN_AUTO rchan_value *alone = NULL;
    if (!map->is_whole)
        TRY(rchan_list_new(&alone, (rchan_item[]){RCHAN_ITEM(result)}, 1));
    rchan_value *list = alone ? alone : (rchan_value *)result;
    map->done = done;
    return map->outcomes ? put_results(map, first, list) : store_results(map, first, list);
}

static rchan_status run_map(const char *function, const rchan_value *list, const rchan_value *state,
                            rchan_pmap_options options) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    struct map *map = options.context;
    map->is_whole = options.whole_batches = rchan_value_kind(state) != RCHAN_KIND_NIL;
    if (map->is_whole)
        TRY(rchan_pool_new(&pool, &(rchan_pool_options){.state = state}));
    options.pool = pool;
    options.progress = on_progress;
    if (map->on_error != Py_None || map->outcomes)
        options.on_error = on_failure;
    if (options.on_error && !options.retries) {
        options.retries = RETRIES_AFTER_DEATHS;
        options.retry_check = is_death;
    }
    rchan_set_interrupt(is_interrupted, map);
    return rchan_pmap(NULL, function, list, &options);
}

/* Stores each result at its index in a Python list that has room for them all. With the two
 * channels it instead takes more items from the first, and for each item puts (index, status,
 * message, the result or the failure's value) in the second. */
NATIVE(pmap) {
    RCHAN_AUTO rchan_value *state = NULL;
    RCHAN_AUTO rchan_value *list = NULL;
    struct map map = {0};
    rchan_pmap_options options = {.context = &map};
    const char *function = NULL;
    if (!PyArg_ParseTuple(args, "sO&O&nnOOOO|O&O&", &function, to_value, &state, to_value, &list,
                          &options.batch_size, &options.retries, &map.results, &map.unpickler,
                          &map.on_error, &map.on_tick, to_pointer, &options.more, to_pointer,
                          &map.outcomes))
        return NULL;
    bool is_done = WAITED(run_map(function, list, state, options));
    return none_if(convert_waiting(&map) && is_done);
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

PyMethodDef pmap_functions[] = {
    LISTED(pack_items), LISTED(pmap), LISTED(put_item), LISTED(take_outcomes), {0}};
