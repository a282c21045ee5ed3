/* Converts Python objects to rchan values, and back. This file handles None, bool, int, float, str,
 * bytes, lists, tuples and dicts. NumPy arrays, handles and pickles go through the hooks in
 * _values.py.
 *
 * An object is plain if it is made only of those types, arrays and handles. Any other is pickled
 * whole, so its parts keep their types and their references to each other. */
#include "python/native/values.h"

static PyObject *pickle_hook, *unpickle_hook;

/* From Python. The add_ functions return false with no exception set if the object is not plain. */

static bool add_object(struct encoder *encoder, PyObject *object);

void encoder_free(struct encoder *encoder) {
    if (encoder->tokens != encoder->room)
        PyMem_Free(encoder->tokens);
    Py_XDECREF(encoder->kept);
}

bool encoder_grow(struct encoder *encoder) {
    bool is_inline = encoder->tokens == encoder->room;
    size_t capacity = 2 * encoder->capacity;
    rchan_token *tokens =
        PyMem_Realloc(is_inline ? NULL : encoder->tokens, capacity * sizeof *tokens);
    if (!tokens)
        return PyErr_NoMemory();
    if (is_inline)
        memcpy(tokens, encoder->room, sizeof encoder->room);
    encoder->tokens = tokens;
    encoder->capacity = capacity;
    return true;
}

static bool keep(struct encoder *encoder, PyObject *object) {
    if (!encoder->kept)
        encoder->kept = PyList_New(0);
    return encoder->kept && !PyList_Append(encoder->kept, object);
}

/* Returns false, and clears the exception if it is of this type. */
static bool not_plain_if(PyObject *type) {
    if (PyErr_ExceptionMatches(type))
        PyErr_Clear();
    return false;
}

/* Adds what no other type of token can hold. */
static bool add_item(struct encoder *encoder, rchan_item item) {
    RCHAN_AUTO rchan_value *value = NULL;
    PY_AUTO PyObject *owner =
        succeeded(rchan_pack_items(&value, &item, 1)) ? handle_new(value, RCHAN_TAG_VALUE) : NULL;
    return owner && keep(encoder, owner) &&
           encode_token(encoder, (rchan_token){RCHAN_TOKEN_VALUE, .as.value = value});
}

static bool add_int(struct encoder *encoder, PyObject *object) {
    int overflow = 0;
    long long number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow)
        return encode_token(encoder, (rchan_token){RCHAN_TOKEN_INT, .as.integer = number});
    unsigned long long natural = PyLong_AsUnsignedLongLong(object);
    return PyErr_Occurred() ? not_plain_if(PyExc_OverflowError)
                            : add_item(encoder, RCHAN_ITEM(natural));
}

static bool add_float(struct encoder *encoder, PyObject *object) {
    double real = PyFloat_AS_DOUBLE(object);
    return encode_token(encoder, (rchan_token){RCHAN_TOKEN_FLOAT, .as.real = real});
}

static bool add_content(struct encoder *encoder, rchan_token_type type, PyObject *owner,
                        const void *bytes, size_t size) {
    if (size > UINT32_MAX)
        return succeeded(rchan_fail_with(
            RCHAN_LIMIT, "%zu bytes are past a value's limit of 4 GiB; send them as an array",
            size));
    return keep(encoder, owner) &&
           encode_token(encoder, (rchan_token){type, (uint32_t)size, .as.bytes = bytes});
}

static bool add_bytes(struct encoder *encoder, rchan_token_type type, PyObject *bytes) {
    return add_content(encoder, type, bytes, PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes));
}

/* surrogateescape lets text that is not UTF-8, such as some file names, go out and come back
 * unchanged. */
static bool add_text(struct encoder *encoder, PyObject *text) {
    if (PyUnicode_IS_COMPACT_ASCII(text))
        return add_content(encoder, RCHAN_TOKEN_TEXT, text, PyUnicode_DATA(text),
                           PyUnicode_GET_LENGTH(text));
    PY_AUTO PyObject *bytes = PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape");
    return bytes ? add_bytes(encoder, RCHAN_TOKEN_TEXT, bytes)
                 : not_plain_if(PyExc_UnicodeEncodeError);
}

typedef bool child_adder(struct encoder *encoder, PyObject *child);

/* The Python code of a hook may change a list or a dict during these loops. So each holds the child
 * that it is adding, and sets the length afterwards. */
static bool add_list(struct encoder *encoder, PyObject *list, child_adder *add_child) {
    size_t start = encoder->count;
    if (!encode_token(encoder, (rchan_token){RCHAN_TOKEN_LIST}))
        return false;
    Py_ssize_t length = 0;
    for (; length < PySequence_Fast_GET_SIZE(list); length++) {
        PY_AUTO PyObject *child = Py_NewRef(PySequence_Fast_GET_ITEM(list, length));
        if (!add_child(encoder, child))
            return false;
    }
    encoder->tokens[start].length = (uint32_t)length;
    return true;
}

static bool is_pickle_key(rchan_token key) {
    return key.type == RCHAN_TOKEN_TEXT && key.length == sizeof PICKLE_KEY - 1 &&
           !memcmp(key.as.bytes, PICKLE_KEY, key.length);
}

static bool add_key(struct encoder *encoder, PyObject *key) {
    if (!PyUnicode_Check(key) || !add_text(encoder, key))
        return false;
    rchan_token text = encoder->tokens[encoder->count - 1];
    return !memchr(text.as.bytes, 0, text.length);
}

static bool add_dict(struct encoder *encoder, PyObject *dict, child_adder *add_child) {
    size_t start = encoder->count;
    if (!encode_token(encoder, (rchan_token){RCHAN_TOKEN_MAP}))
        return false;
    PyObject *key = NULL;
    PyObject *borrowed = NULL;
    uint32_t length = 0;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &key, &borrowed); length++) {
        PY_AUTO PyObject *child = Py_NewRef(borrowed);
        if (!add_key(encoder, key) || !add_child(encoder, child))
            return false;
    }
    encoder->tokens[start].length = length;
    return length != 1 || !is_pickle_key(encoder->tokens[start + 1]);
}

static bool add_compound(struct encoder *encoder, PyObject *object) {
    if (PyList_CheckExact(object) || PyTuple_CheckExact(object))
        return add_list(encoder, object, add_object);
    if (PyDict_CheckExact(object))
        return add_dict(encoder, object, add_object);
    if (PyDict_Check(object)) { /* An OrderedDict has its own order, which PyDict_Next ignores. */
        PY_AUTO PyObject *plain = PyDict_New();
        return plain && !PyDict_Update(plain, object) && add_dict(encoder, plain, add_object);
    }
    PY_AUTO PyObject *other = PyList_Check(object) || PyTuple_Check(object)
                                  ? PySequence_Tuple(object)
                                  : PyObject_CallOneArg(simplify_hook, object);
    return other && other != Py_NotImplemented && add_object(encoder, other);
}

/* An object whose parts are being added, and the one that it is a part of. */
struct container {
    const PyObject *object;
    const struct container *outer;
};

static bool contains_itself(const struct container *inner) {
    for (const struct container *outer = inner->outer; outer; outer = outer->outer)
        if (outer->object == inner->object)
            return true;
    return false;
}

static bool add_object(struct encoder *encoder, PyObject *object) {
    const struct handle *handle = (struct handle *)object;
    if (object == Py_None)
        return encode_token(encoder, (rchan_token){RCHAN_TOKEN_NIL});
    if (PyBool_Check(object))
        return encode_token(encoder,
                            (rchan_token){RCHAN_TOKEN_BOOL, .as.integer = object == Py_True});
    if (PyLong_Check(object))
        return add_int(encoder, object);
    if (PyUnicode_Check(object))
        return add_text(encoder, object);
    if (PyBytes_Check(object))
        return add_bytes(encoder, RCHAN_TOKEN_BYTES, object);
    if (!PyTuple_Check(object) && !PyList_Check(object) && PyFloat_Check(object))
        return add_float(encoder, object);
    if (Py_IS_TYPE(object, &handle_type) && handle->tag)
        return add_item(encoder, (rchan_item){handle->tag, {.pointer = handle->pointer}});
    const struct container container = {object, encoder->container};
    if (contains_itself(&container) || Py_EnterRecursiveCall(" while packing a value"))
        return false;
    encoder->container = &container;
    bool is_added = add_compound(encoder, object);
    encoder->container = container.outer;
    Py_LeaveRecursiveCall();
    return is_added;
}

static bool add_pickle(struct encoder *encoder, PyObject *object) {
    static const rchan_token key = {RCHAN_TOKEN_TEXT, sizeof PICKLE_KEY - 1,
                                    .as.bytes = PICKLE_KEY};
    PY_AUTO PyObject *pickled =
        PyObject_CallOneArg(encoder->pickler ? encoder->pickler : pickle_hook, object);
    if (pickled && encode_token(encoder, (rchan_token){RCHAN_TOKEN_MAP, 1}) &&
        encode_token(encoder, key) && add_object(encoder, pickled))
        return true;
    if (!PyErr_Occurred())
        PyErr_Format(PyExc_TypeError, "rchan cannot send a handle that is in this %s",
                     Py_TYPE(object)->tp_name);
    return false;
}

/* An object that contains itself, or is nested too deeply, is not plain. */
__attribute__((noinline)) static bool encode_any(struct encoder *encoder, PyObject *object) {
    size_t count = encoder->count;
    Py_ssize_t kept = encoder->kept ? PyList_GET_SIZE(encoder->kept) : 0;
    if (add_object(encoder, object))
        return true;
    encoder->count = count;
    not_plain_if(PyExc_RecursionError);
    if (PyErr_Occurred() ||
        (encoder->kept && PyList_SetSlice(encoder->kept, kept, PY_SSIZE_T_MAX, NULL)))
        return false;
    if (add_pickle(encoder, object))
        return true;
    encoder->count = count;
    return false;
}

bool encode(struct encoder *encoder, PyObject *object) {
    int overflow = 0;
    if (PyLong_CheckExact(object)) {
        long long number = PyLong_AsLongLongAndOverflow(object, &overflow);
        if (!overflow)
            return encode_token(encoder, (rchan_token){RCHAN_TOKEN_INT, .as.integer = number});
    } else if (PyFloat_CheckExact(object)) {
        return add_float(encoder, object);
    }
    return encode_any(encoder, object);
}

bool encode_each(struct encoder *encoder, PyObject *sequence) {
    return add_list(encoder, sequence, encode);
}

bool encoder_pack(const struct encoder *encoder, rchan_value **out) {
    return succeeded(rchan_tokens_pack(out, encoder->tokens, encoder->count));
}

int to_value(PyObject *object, void *out) {
    ENCODER(encoder);
    return encode(&encoder, object) && encoder_pack(&encoder, out);
}

int to_input(PyObject *object, void *out) {
    ENCODER(encoder);
    if (add_object(&encoder, object))
        return encoder_pack(&encoder, out);
    if (!PyErr_Occurred())
        PyErr_Format(PyExc_TypeError,
                     "put_inputs cannot match this %s with the inputs of earlier runs, because it "
                     "would be pickled, and pickles differ between runs; make each input of None, "
                     "bool, int, float, str, bytes, lists, dicts with str keys and NumPy arrays",
                     Py_TYPE(object)->tp_name);
    return false;
}

static bool add_arguments(struct encoder *encoder, PyObject *part) {
    size_t count = encoder->count;
    if (PyTuple_CheckExact(part))
        return encode_each(encoder, part);
    if (PyDict_CheckExact(part) && add_dict(encoder, part, encode))
        return true;
    encoder->count = count;
    return !PyErr_Occurred() && encode(encoder, part);
}

int to_call(PyObject *call, void *out) {
    if (!PyTuple_CheckExact(call))
        return to_value(call, out);
    ENCODER(encoder);
    return add_list(&encoder, call, add_arguments) && encoder_pack(&encoder, out);
}

/* To Python. */

static PyObject *from_array(const rchan_value *value) {
    RCHAN_AUTO rchan_array *array = NULL;
    PY_AUTO PyObject *shape = succeeded(rchan_unpack(value, &array)) ? PyList_New(0) : NULL;
    for (int axis = 0; shape && axis < rchan_array_ndim(array); axis++) {
        PY_AUTO PyObject *length = PyLong_FromLongLong(rchan_array_shape(array)[axis]);
        if (!length || PyList_Append(shape, length))
            return NULL;
    }
    return shape ? PyObject_CallFunction(wrap_hook, "sNsO", "array",
                                         handle_new_buffer(array, RCHAN_TAG_ARRAY,
                                                           rchan_array_data(array),
                                                           rchan_array_nbytes(array), true),
                                         rchan_array_dtype(array), shape)
                 : NULL;
}

/* `kind` tells wrap_hook which class to make. If it is NULL, the result is a bare Handle. */
static PyObject *from_handle(const rchan_value *value, rchan_tag tag, const char *kind) {
    RCHAN_AUTO void *pointer = NULL;
    if (!succeeded(rchan_unpack_outs(value, &(rchan_out){tag, &pointer}, 1)))
        return NULL;
    return kind ? PyObject_CallFunction(wrap_hook, "sN", kind, handle_new(pointer, tag))
                : handle_new(pointer, tag);
}

/* Converts what the reader gives as an RCHAN_TOKEN_VALUE. */
static PyObject *from_part(const rchan_value *value) {
    unsigned long long natural = 0;
    switch (rchan_value_kind(value)) {
    case RCHAN_KIND_ARRAY:
        return from_array(value);
    case RCHAN_KIND_CHANNEL:
        return from_handle(value, RCHAN_TAG_CHANNEL, "channel");
    case RCHAN_KIND_FUTURE:
        return from_handle(value, RCHAN_TAG_FUTURE, "future");
    case RCHAN_KIND_SEGMENT:
        return from_handle(value, RCHAN_TAG_SEGMENT, NULL);
    case RCHAN_KIND_OBJECT:
        return from_handle(value, RCHAN_TAG_OBJECT, NULL);
    case RCHAN_KIND_POOL:
        return from_handle(value, RCHAN_TAG_POOL, NULL);
    case RCHAN_KIND_SHARED_ARRAY:
        return from_handle(value, RCHAN_TAG_SHARED_ARRAY, "shared_array");
    default:
        return succeeded(rchan_unpack(value, &natural)) ? PyLong_FromUnsignedLongLong(natural)
                                                        : NULL;
    }
}

static PyObject *from_text_token(rchan_token text) {
    return PyUnicode_DecodeUTF8(text.as.bytes, text.length, "surrogateescape");
}

/* The garbage collector must not show a hook the list while it has empty slots. */
static PyObject *decode_list(struct decoder *decoder, uint32_t length) {
    PY_AUTO PyObject *list = PyList_New(length);
    if (!list)
        return NULL;
    PyObject_GC_UnTrack(list);
    for (uint32_t i = 0; i < length; i++) {
        PyObject *child = decode(decoder);
        if (!child)
            return NULL;
        PyList_SET_ITEM(list, i, child);
    }
    PyObject_GC_Track(list);
    return Py_NewRef(list);
}

static PyObject *decode_pickle(struct decoder *decoder) {
    PY_AUTO PyObject *pickled = decode(decoder);
    PyObject *unpickler = decoder->unpickler ? decoder->unpickler : unpickle_hook;
    return pickled ? PyObject_CallOneArg(unpickler, pickled) : NULL;
}

static PyObject *decode_map(struct decoder *decoder, uint32_t length) {
    PY_AUTO PyObject *dict = PyDict_New();
    for (uint32_t i = 0; dict && i < length; i++) {
        rchan_token text;
        if (!decode_token(decoder, &text))
            return NULL;
        if (length == 1 && is_pickle_key(text))
            return decode_pickle(decoder);
        if (text.type == RCHAN_TOKEN_VALUE)
            rchan_release(text.as.value);
        if (text.type != RCHAN_TOKEN_TEXT)
            return none_if(succeeded(rchan_fail_with(RCHAN_TYPE, "a map's key is not text")));
        PY_AUTO PyObject *key = from_text_token(text);
        PY_AUTO PyObject *child = key ? decode(decoder) : NULL;
        if (!child || !PyDict_SetDefault(dict, key, child))
            return NULL;
    }
    return Py_XNewRef(dict);
}

__attribute__((noinline)) static PyObject *decode_compound(struct decoder *decoder,
                                                           rchan_token token) {
    if (token.type == RCHAN_TOKEN_VALUE) {
        RCHAN_AUTO rchan_value *part = token.as.value;
        return from_part(part);
    }
    if (Py_EnterRecursiveCall(" while unpacking a value"))
        return NULL;
    PyObject *object = token.type == RCHAN_TOKEN_LIST ? decode_list(decoder, token.length)
                                                      : decode_map(decoder, token.length);
    Py_LeaveRecursiveCall();
    return object;
}

PyObject *decode(struct decoder *decoder) {
    rchan_token token;
    if (!decode_token(decoder, &token))
        return NULL;
    switch (token.type) {
    case RCHAN_TOKEN_NIL:
        Py_RETURN_NONE;
    case RCHAN_TOKEN_BOOL:
        return PyBool_FromLong(token.as.integer);
    case RCHAN_TOKEN_INT:
        return PyLong_FromLongLong(token.as.integer);
    case RCHAN_TOKEN_FLOAT:
        return PyFloat_FromDouble(token.as.real);
    case RCHAN_TOKEN_TEXT:
        return from_text_token(token);
    case RCHAN_TOKEN_BYTES:
        return PyBytes_FromStringAndSize(token.as.bytes, token.length);
    default:
        return decode_compound(decoder, token);
    }
}

void skip_part(const rchan_value *value, rchan_position *position, size_t *array_bytes) {
    rchan_token token;
    for (size_t left = 1; left && !rchan_token_read(value, position, &token); left--) {
        if (token.type == RCHAN_TOKEN_LIST || token.type == RCHAN_TOKEN_MAP)
            left += (size_t)token.length * (token.type == RCHAN_TOKEN_MAP ? 2 : 1);
        if (token.type != RCHAN_TOKEN_VALUE)
            continue;
        RCHAN_AUTO rchan_value *part = token.as.value;
        RCHAN_AUTO rchan_array *array = NULL;
        if (rchan_value_kind(part) == RCHAN_KIND_ARRAY && !rchan_unpack(part, &array))
            *array_bytes += rchan_array_nbytes(array);
    }
}

PyObject *from_value(const rchan_value *value) {
    return value ? decode(&(struct decoder){value}) : Py_NewRef(Py_None);
}

/* The shape is passed as a bytes object that holds int64 values. */
NATIVE(array_new) {
    RCHAN_AUTO rchan_array *array = NULL;
    const char *dtype = NULL;
    const char *shape = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(args, "sy#", &dtype, &shape, &size) ||
        !succeeded(
            rchan_array_new(&array, dtype, (int)(size / sizeof(int64_t)), (const int64_t *)shape)))
        return NULL;
    return handle_new_buffer(array, RCHAN_TAG_ARRAY, rchan_array_mutable(array),
                             rchan_array_nbytes(array), false);
}

NATIVE(set_pickle_hooks) {
    if (!PyArg_ParseTuple(args, "OO", &pickle_hook, &unpickle_hook))
        return NULL;
    Py_INCREF(args); /* The tuple keeps the hooks alive, and is never freed. */
    Py_RETURN_NONE;
}

/* The copy's handle cannot be sent, because that would make its buffer read-only. */
NATIVE(array_copy) {
    RCHAN_AUTO rchan_array *copy = NULL;
    const rchan_array *array = NULL;
    return PyArg_ParseTuple(args, "O&", to_pointer, &array) &&
                   WAITED(rchan_array_copy(&copy, array))
               ? handle_new_buffer(copy, RCHAN_TAG_NONE, rchan_array_mutable(copy),
                                   rchan_array_nbytes(copy), false)
               : NULL;
}

PyMethodDef value_functions[] = {
    LISTED(array_copy), LISTED(array_new), LISTED(set_pickle_hooks), {0}};
