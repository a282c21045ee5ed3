/* The native functions for tiles: the tile function that runs Python's, and the calls on a dataset
 * whose rows are on the workers. */
#include "python/native/native.h"

static _Thread_local const rchan_tile *running;

/* The Python function finds its tile with `running_tile`. */
static rchan_status run_on_tile(const rchan_tile *tile, const rchan_value *args,
                                rchan_value **result, void *context) {
    const rchan_tile *outer = running;
    running = tile;
    rchan_status status = run_function(args, result, context);
    running = outer;
    return status;
}

/* It takes the arguments of `register`, and ignores the name. */
NATIVE(register_tile_function) {
    return none_if(
        succeeded(rchan_register_tile_function(TILE_FUNCTION, run_on_tile, Py_NewRef(args))));
}

/* Returns (index, first row in the source, tensor). */
NATIVE(running_tile) {
    (void)args;
    RCHAN_AUTO const rchan_tensor *tensor = NULL;
    if (!succeeded(rchan_tile_tensor(&tensor, running)))
        return NULL;
    return Py_BuildValue("nLN", (Py_ssize_t)running->index, (long long)running->first_row,
                         from_tensor(tensor));
}

/* Converts one item of a list, so that the others cost nothing. */
NATIVE(value_at) {
    const rchan_value *list = NULL;
    RCHAN_AUTO rchan_value *item = NULL;
    Py_ssize_t index = 0;
    return PyArg_ParseTuple(args, "O&n", to_pointer, &list, &index) &&
                   succeeded(rchan_value_at(list, index, &item))
               ? from_value(item)
               : NULL;
}

static PyObject *list_tiles(const rchan_dataset *dataset) {
    size_t count = rchan_dataset_report(dataset)->tiles;
    PY_AUTO PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        const rchan_tile_report *tile = rchan_dataset_tile(dataset, i);
        PyObject *item =
            Py_BuildValue("LiN", (long long)tile->rows, tile->worker, from_value(tile->value));
        if (!item)
            return NULL;
        PyList_SET_ITEM(list, i, item);
    }
    return Py_XNewRef(list);
}

PyObject *from_tiles(const rchan_dataset *dataset) {
    const rchan_load_report *report = rchan_dataset_report(dataset);
    PY_AUTO PyObject *shape = from_shape(&report->layout);
    PY_AUTO PyObject *tiles = shape ? list_tiles(dataset) : NULL;
    if (!tiles)
        return NULL;
    return Py_BuildValue("NNONO", handle_new(dataset, RCHAN_TAG_NONE),
                         from_text(report->layout.dtype), shape,
                         PyBool_FromLong(report->device == RCHAN_DEVICE_GPU), tiles);
}

NATIVE(tiles_map) {
    const rchan_dataset *dataset = NULL;
    RCHAN_AUTO rchan_value *call = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    return PyArg_ParseTuple(args, "O&O&", to_pointer, &dataset, to_value, &call) &&
                   WAITED(rchan_dataset_map(&results, dataset, TILE_FUNCTION, call))
               ? from_value(results)
               : NULL;
}

/* The buffer must have room for exactly those rows. */
NATIVE(tiles_read) {
    const rchan_dataset *dataset = NULL;
    rchan_range rows;
    Py_buffer buffer;
    if (!PyArg_ParseTuple(args, "O&LLw*", to_pointer, &dataset, &rows.first, &rows.end, &buffer))
        return NULL;
    bool is_read = WAITED(rchan_dataset_read(dataset, rows, buffer.buf));
    PyBuffer_Release(&buffer);
    return none_if(is_read);
}

PyMethodDef tile_functions[] = {LISTED(register_tile_function),
                                LISTED(running_tile),
                                LISTED(value_at),
                                LISTED(tiles_map),
                                LISTED(tiles_read),
                                {0}};
