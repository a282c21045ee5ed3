/* The native functions for sources and loads. The progress bar and the report come from report/, so
 * they are the same as those of `rchan load`. */
#include "python/native/native.h"

#include "report/describe.h"
#include "report/progress.h"

#include <dlpack/dlpack.h>

/* The name that DLPack gives to a capsule whose tensor nobody has taken yet. */
#define CAPSULE_NAME "dltensor"

/* If `names` is None, opens the files as one array. Otherwise it is a list of globs, as bytes, that
 * choose among the named arrays. An empty list chooses them all. If it is Ellipsis, the files give
 * all their named arrays, or else their one array. */
static bool open_source(rchan_source **out, PyObject *paths, const rchan_source_options *options,
                        PyObject *names, bool keep_order) {
    char **path_strings = to_c_strings(paths);
    bool has_names = names != Py_None && names != Py_Ellipsis;
    char **name_strings = path_strings && has_names ? to_c_strings(names) : NULL;
    const char *const *strings = (const char *const *)path_strings;
    size_t count = PyList_GET_SIZE(paths);
    size_t name_count = name_strings ? PyList_GET_SIZE(names) : 0;
    int flags =
        (keep_order ? RCHAN_LIST_KEEP_ORDER : 0) | (name_strings ? RCHAN_LIST_ALL_ARRAYS : 0);
    flags |= names == Py_Ellipsis ? RCHAN_LIST_ALL_IF_NAMED : 0;
    bool is_open = false;
    if (name_strings || (path_strings && !has_names))
        is_open = WAITED_FOR_FILES(rchan_source_open_list(
            out, strings, count, options, (const char *const *)name_strings, name_count, flags));
    PyMem_Free(name_strings);
    PyMem_Free(path_strings);
    return is_open;
}

/* Reads a tuple of (name, astype, fill). The strings are borrowed from it, and the caller frees the
 * result with PyMem_Free. Returns NULL if it has raised. */
static rchan_conversion *to_conversions(PyObject *triples) {
    rchan_conversion *all = PyMem_Calloc(PyTuple_GET_SIZE(triples) + 1, sizeof *all);
    if (!all)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; all && i < PyTuple_GET_SIZE(triples); i++)
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(triples, i), "zzz", &all[i].name, &all[i].astype,
                              &all[i].fill)) {
            PyMem_Free(all);
            return NULL;
        }
    return all;
}

/* The row shape is passed as a bytes object that holds int64 values. Returns (source, number of
 * rows, bytes in a row, warning). */
NATIVE(source_open) {
    RCHAN_AUTO rchan_source *source = NULL;
    rchan_source_options options = {0};
    PyObject *paths = NULL;
    PyObject *names = NULL;
    PyObject *triples = NULL;
    Py_ssize_t shape_size = 0;
    int keep_order = 0;
    if (!PyArg_ParseTuple(args, "O!zzzzy#nOpO!", &PyList_Type, &paths, &options.format,
                          &options.dataset, &options.columns, &options.dtype, &options.row_shape,
                          &shape_size, &options.offset, &names, &keep_order, &PyTuple_Type,
                          &triples))
        return NULL;
    options.row_ndim = (int)(shape_size / sizeof(int64_t));
    rchan_conversion *conversions = to_conversions(triples);
    options.conversions = conversions;
    options.conversion_count = PyTuple_GET_SIZE(triples);
    bool is_open = conversions && open_source(&source, paths, &options, names, keep_order);
    PyMem_Free(conversions);
    if (!is_open)
        return NULL;
    const rchan_layout *layout = rchan_source_layout(source);
    return Py_BuildValue("NLnN", handle_new_for_files(source), (long long)layout->shape[0],
                         (Py_ssize_t)layout->row_bytes, from_text(rchan_source_warning(source)));
}

static int to_io_options(PyObject *pairs, void *out) {
    for (Py_ssize_t i = 0; i < PyList_Size(pairs); i++) {
        const char *name = NULL;
        const char *text = NULL;
        if (!PyArg_ParseTuple(PyList_GET_ITEM(pairs, i), "ss", &name, &text) ||
            !succeeded(rchan_io_option_parse(out, name, text)))
            return false;
    }
    return !PyErr_Occurred();
}

/* The arguments of `load`, which `suitable_workers` takes too. */
struct load_request {
    rchan_source *source;
    rchan_load_options options;
    rchan_range rows;
    PyObject *call; /* the arguments of the tile function, or None if there is none */
    int shows_progress, wants_report;
};

static bool parse_request(struct load_request *request, PyObject *args) {
    rchan_load_options *options = &request->options;
    int stats = false;
    int checksum = false;
    int private_memory = false;
    if (!PyArg_ParseTuple(args, "O&(iO)(ii)(LL)(Linn)O&ppppp|y", to_pointer, &request->source,
                          &options->into, &request->call, &options->device, &options->gpu,
                          &request->rows.first, &request->rows.end, &options->tile_rows,
                          &options->tiles_per_worker, &options->smallest_tile,
                          &options->largest_tile, to_io_options, &options->io, &stats, &checksum,
                          &private_memory, &request->shows_progress, &request->wants_report,
                          &options->out))
        return false;
    options->function = request->call == Py_None ? NULL : TILE_FUNCTION;
    options->rows = rchan_source_arrays(request->source) ? NULL : &request->rows;
    options->stats = stats;
    options->checksum = checksum;
    options->private_memory = private_memory;
    return true;
}

NATIVE(suitable_workers) {
    struct load_request request = {0};
    rchan_load_plan plan;
    if (!parse_request(&request, args) ||
        !WAITED(rchan_load_check(&plan, request.source, &request.options, 0)))
        return NULL;
    return PyLong_FromLong(plan.workers);
}

static rchan_status load_and_describe(rchan_dataset **dataset, rchan_value **description,
                                      struct load_request *request) {
    struct progress progress = progress_start();
    rchan_load_options options = request->options;
    options.progress = request->shows_progress ? progress_draw : NULL;
    options.progress_context = &progress;
    rchan_status status = rchan_load(dataset, request->source, &options);
    progress_erase(&progress);
    if (status || !request->wants_report)
        return status ? status : rchan_pack(description);
    struct finished_load load = {*dataset, &options, request->source,
                                 rchan_dataset_report(*dataset)->seconds};
    return describe_load(description, &load);
}

PyObject *from_shape(const rchan_layout *layout) {
    PY_AUTO PyObject *shape = PyTuple_New(layout->ndim);
    for (int axis = 0; shape && axis < layout->ndim; axis++) {
        PyObject *length = PyLong_FromLongLong(layout->shape[axis]);
        if (!length)
            return NULL;
        PyTuple_SET_ITEM(shape, axis, length);
    }
    return Py_XNewRef(shape);
}

PyObject *from_tensor(const rchan_tensor *tensor) {
    const rchan_layout *layout = &tensor->layout;
    bool is_on_gpu = tensor->device == RCHAN_DEVICE_GPU;
    PY_AUTO PyObject *shape = from_shape(layout);
    if (!shape)
        return NULL;
    return Py_BuildValue("NNNON", from_text(tensor->name),
                         handle_new_buffer(tensor, RCHAN_TAG_NONE, tensor->data,
                                           is_on_gpu ? 0 : layout->bytes, false),
                         from_text(layout->dtype), shape,
                         is_on_gpu ? PyLong_FromLong(tensor->gpu) : Py_NewRef(Py_None));
}

/* For a source of one array, rchan_source_array_name gives NULL, which asks for that one array. */
static PyObject *list_tensors(const rchan_dataset *dataset, const rchan_source *source) {
    size_t count = rchan_source_arrays(source) ? rchan_source_arrays(source) : 1;
    PY_AUTO PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        RCHAN_AUTO const rchan_tensor *tensor = NULL;
        if (!succeeded(rchan_dataset_tensor(&tensor, dataset, rchan_source_array_name(source, i))))
            return NULL;
        PyObject *item = from_tensor(tensor);
        if (!item)
            return NULL;
        PyList_SET_ITEM(list, i, item);
    }
    return Py_XNewRef(list);
}

/* Returns (list of tensors, report), or the tiles in place of the list. The report is None unless
 * it was asked for. */
NATIVE(load) {
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    RCHAN_AUTO rchan_value *description = NULL;
    RCHAN_AUTO rchan_value *call = NULL;
    struct load_request request = {0};
    if (!parse_request(&request, args) || !to_value(request.call, &call))
        return NULL;
    request.options.args = call;
    if (!WAITED(load_and_describe(&dataset, &description, &request)))
        return NULL;
    PyObject *loaded = request.options.into == RCHAN_INTO_ARRAY
                           ? list_tensors(dataset, request.source)
                           : from_tiles(dataset);
    return loaded ? Py_BuildValue("NN", loaded, from_value(description)) : NULL;
}

NATIVE(tensor_copy) {
    const rchan_tensor *tensor = NULL;
    RCHAN_AUTO const rchan_tensor *copy = NULL;
    int to_host = false;
    if (!PyArg_ParseTuple(args, "O&p", to_pointer, &tensor, &to_host) ||
        !WAITED(rchan_tensor_copy(&copy, tensor, to_host ? RCHAN_DEVICE_CPU : RCHAN_DEVICE_AUTO)))
        return NULL;
    return from_tensor(copy);
}

NATIVE(tensor_record_stream) {
    const rchan_tensor *tensor = NULL;
    PyObject *number = NULL;
    if (!PyArg_ParseTuple(args, "O&O!", to_pointer, &tensor, &PyLong_Type, &number))
        return NULL;
    void *stream = PyLong_AsVoidPtr(number);
    if (PyErr_Occurred() || !succeeded(rchan_tensor_record_stream(tensor, stream)))
        return NULL;
    Py_RETURN_NONE;
}

/* The capsule's destructor. In DLPack's protocol, a library that takes the tensor renames the
 * capsule and frees the tensor itself. So we free it only if the name is unchanged. */
static void free_unclaimed(PyObject *capsule) {
    DLManagedTensor *tensor = PyCapsule_IsValid(capsule, CAPSULE_NAME)
                                  ? PyCapsule_GetPointer(capsule, CAPSULE_NAME)
                                  : NULL;
    if (tensor)
        tensor->deleter(tensor);
}

NATIVE(export) {
    const rchan_tensor *array = NULL;
    DLManagedTensor *tensor = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_pointer, &array) ||
        !succeeded(rchan_tensor_export(&tensor, array)))
        return NULL;
    PyObject *capsule = PyCapsule_New(tensor, CAPSULE_NAME, free_unclaimed);
    if (!capsule)
        tensor->deleter(tensor);
    return capsule;
}

PyMethodDef load_functions[] = {
    LISTED(source_open),          LISTED(suitable_workers), LISTED(load), LISTED(tensor_copy),
    LISTED(tensor_record_stream), LISTED(export),           {0}};
