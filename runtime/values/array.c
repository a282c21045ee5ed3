/* Arrays, and the parsing of their dtypes. */
#include "runtime/values/array.h"

#include "runtime/base/error.h"
#include "runtime/base/handle.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Dtypes: NumPy's names ("float32") and type strings ("<f4"), and the names that the ml_dtypes
 * package gives to narrow floats ("bfloat16"). */

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

static const struct named_type {
    const char *name;
    char kind;
    size_t size;
} named_types[] = {
    {"bool", 'b', 1},        {"int8", 'i', 1},        {"int16", 'i', 2},
    {"int32", 'i', 4},       {"int64", 'i', 8},       {"uint8", 'u', 1},
    {"uint16", 'u', 2},      {"uint32", 'u', 4},      {"uint64", 'u', 8},
    {"float16", 'f', 2},     {"float32", 'f', 4},     {"float64", 'f', 8},
    {"float96", 'f', 12},    {"float128", 'f', 16},   {"complex64", 'c', 8},
    {"complex128", 'c', 16}, {"complex192", 'c', 24}, {"complex256", 'c', 32},
    {"datetime64", 'M', 8},  {"timedelta64", 'm', 8}, {NULL, 0, 0},
};

/* Whether `text` may follow datetime64 or timedelta64. It must be empty, or a unit of time in
 * brackets such as [ms] or [15m]. */
static bool is_time_unit(const char *text) {
    static const char *const units[] = {"Y]",  "M]",  "W]",  "D]",  "h]",  "m]", "s]",
                                        "ms]", "us]", "ns]", "ps]", "fs]", "as]"};
    if (text[0] != '[' || strlen(text) > 16)
        return !text[0];
    text += 1 + strspn(text + 1, "0123456789");
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (!strcmp(text, units[i]))
            return true;
    return false;
}

/* read_name and read_type_string each parse one spelling of a type. They return the text that
 * follows it, or NULL if `text` is not in that spelling. *count is the number in the type string:
 * characters for kind U, and bytes for the other kinds. */
static const char *read_name(const char *text, rchan_dtype *type, size_t *count) {
    size_t length = strcspn(text, "[");
    for (const struct named_type *named = named_types; named->name; named++) {
        if (strlen(named->name) == length && !memcmp(named->name, text, length)) {
            type->kind = named->kind;
            *count = named->size;
            return text + length;
        }
    }
    return NULL;
}

static const char *read_type_string(const char *text, rchan_dtype *type, size_t *count) {
    if (*text && strchr("<>=|", *text)) {
        type->swapped = strchr("<>", *text) && *text != NATIVE_ORDER;
        text++;
    }
    if (*text == '?')
        return text[1] ? NULL : read_name("bool", type, count);
    if (!*text || !isdigit((unsigned char)text[1]))
        return NULL;
    char *end = NULL;
    type->kind = *text;
    *count = strtoull(text + 1, &end, 10);
    return *count <= INT32_MAX ? end : NULL;
}

rchan_status rchan_dtype_parse(rchan_dtype *out, const char *text) {
    if (!out || !text)
        return fail_null(out ? "dtype" : "out");
    rchan_dtype type = {0};
    size_t count = 0;
    const char *unit = read_name(text, &type, &count);
    if (!unit)
        unit = read_type_string(text, &type, &count);
    const struct named_type *named = named_types;
    while (named->name && (named->kind != type.kind || named->size != count))
        named++;
    if (!unit || !(named->name || strchr("SUV", type.kind)) ||
        !(strchr("Mm", type.kind) ? is_time_unit(unit) : !*unit))
        return rchan_fail_with(
            RCHAN_INVALID,
            "\"%s\" is not a dtype; use NumPy's name or type string, such as float32 or <i8", text);

    type.size = type.kind == 'U' ? 4 * count : count;
    bool ordered = type.size > 1 && !strchr("SV", type.kind);
    type.swapped = type.swapped && ordered;
    int order = !ordered ? '|' : type.swapped ? '<' + '>' - NATIVE_ORDER : NATIVE_ORDER;
    snprintf(type.type_string, sizeof type.type_string, "%c%c%zu%s", order, type.kind, count, unit);
    if (named->name && !type.swapped)
        stpcpy(stpcpy(type.name, named->name), unit);
    else
        memcpy(type.name, type.type_string, sizeof type.name);
    *out = type;
    return RCHAN_OK;
}

rchan_status array_dtype_parse(rchan_dtype *out, const char *text) {
    static const rchan_dtype narrow_floats[] = {
        {'f', false, 2, "bfloat16"},       {'f', false, 1, "float8_e3m4"},
        {'f', false, 1, "float8_e4m3"},    {'f', false, 1, "float8_e4m3b11fnuz"},
        {'f', false, 1, "float8_e4m3fn"},  {'f', false, 1, "float8_e4m3fnuz"},
        {'f', false, 1, "float8_e5m2"},    {'f', false, 1, "float8_e5m2fnuz"},
        {'f', false, 1, "float8_e5m3fnu"}, {'f', false, 1, "float8_e8m0fnu"},
    };
    for (size_t i = 0; text && i < sizeof narrow_floats / sizeof *narrow_floats; i++) {
        if (!strcmp(text, narrow_floats[i].name)) {
            *out = narrow_floats[i];
            return RCHAN_OK;
        }
    }
    return rchan_dtype_parse(out, text);
}

/* Arrays. */

enum { LARGE_ARRAY_BYTES = 1 << 20 };

struct rchan_array {
    void *data;
    size_t nbytes;
    struct store *store; /* holds `data`; NULL if `data` came from calloc */
    atomic_bool frozen;
    rchan_dtype dtype;
    int ndim;
    int64_t shape[];
};

static void array_destroy(void *handle) {
    rchan_array *array = handle;
    if (array->store)
        store_free(array->store);
    else
        free(array->data);
}

rchan_status array_measure(size_t *nbytes, int ndim, const int64_t *shape) {
    if (ndim < 0 || ndim > RCHAN_MAX_NDIM)
        return rchan_fail_with(ndim < 0 ? RCHAN_INVALID : RCHAN_LIMIT,
                               "an array has 0 to %d axes, not %d", RCHAN_MAX_NDIM, ndim);
    if (ndim && !shape)
        return fail_null("shape");
    for (int axis = 0; axis < ndim; axis++) {
        if (shape[axis] < 0)
            return rchan_fail_with(RCHAN_INVALID, "axis %d has the negative length %" PRId64, axis,
                                   shape[axis]);
        if (__builtin_mul_overflow(*nbytes, shape[axis], nbytes))
            return rchan_fail_with(RCHAN_LIMIT, "the array's size overflows at axis %d", axis);
    }
    return RCHAN_OK;
}

rchan_status array_new_unallocated(rchan_array **out, const char *dtype, int ndim,
                                   const int64_t *shape) {
    rchan_dtype type;
    TRY(array_dtype_parse(&type, dtype));
    size_t nbytes = type.size;
    TRY(array_measure(&nbytes, ndim, shape));
    rchan_array *array =
        handle_new(RCHAN_KIND_ARRAY, sizeof *array + ndim * sizeof *shape, 0, array_destroy);
    if (!array)
        return fail_memory();
    array->nbytes = nbytes;
    array->dtype = type;
    array->ndim = ndim;
    for (int axis = 0; axis < ndim; axis++)
        array->shape[axis] = shape[axis];
    *out = array;
    return RCHAN_OK;
}

static void set_store(rchan_array *array, struct store *store) {
    array->store = store;
    array->data = store ? store->data : NULL;
}

bool array_allocate(rchan_array *array, bool is_arriving) {
    size_t nbytes = array->nbytes;
    if (nbytes >= LARGE_ARRAY_BYTES)
        set_store(array, store_new(nbytes, is_arriving));
    else
        while (!(array->data = calloc(nbytes ? nbytes : 1, 1)) && stores_free_spares())
            continue;
    return array->data;
}

bool array_adopt(rchan_array *array, struct store *store) {
    set_store(array, store);
    array->frozen = true;
    return !store || store->size >= array->nbytes;
}

struct store *array_store(const rchan_array *array) {
    return array->store;
}

bool array_is_frozen(const rchan_array *array) { return array->frozen; }

static rchan_status fail_array_memory(const rchan_array *array) {
    return rchan_fail_with(RCHAN_NO_MEMORY, "no memory for an array of %zu bytes", array->nbytes);
}

rchan_status rchan_array_new(rchan_array **out, const char *dtype, int ndim, const int64_t *shape) {
    RCHAN_AUTO rchan_array *array = NULL;
    TRY(out ? array_new_unallocated(&array, dtype, ndim, shape) : fail_null("out"));
    if (!array_allocate(array, false))
        return fail_array_memory(array);
    *out = retained(array);
    return RCHAN_OK;
}

rchan_status rchan_array_copy(rchan_array **out, const rchan_array *array) {
    RCHAN_AUTO rchan_array *copy = NULL;
    TRY(out ? handle_check(array, RCHAN_KIND_ARRAY, "array") : fail_null("out"));
    TRY(array_new_unallocated(&copy, array->dtype.name, array->ndim, array->shape));
    if (array->store)
        set_store(copy, store_copy_on_write(array->store));
    if (!copy->data) {
        if (!array_allocate(copy, true))
            return fail_array_memory(copy);
        memcpy(copy->data, array->data, array->nbytes);
    }
    *out = retained(copy);
    return RCHAN_OK;
}

void array_freeze(rchan_array *array) {
    if (!atomic_exchange(&array->frozen, true) && array->store)
        store_freeze(array->store);
}

void *rchan_array_mutable(rchan_array *array) {
    return array && !atomic_load(&array->frozen) ? array->data : NULL;
}

const void *rchan_array_data(const rchan_array *array) { return array ? array->data : NULL; }

const char *rchan_array_dtype(const rchan_array *array) { return array ? array->dtype.name : NULL; }

int rchan_array_ndim(const rchan_array *array) { return array ? array->ndim : 0; }

const int64_t *rchan_array_shape(const rchan_array *array) { return array ? array->shape : NULL; }

size_t rchan_array_nbytes(const rchan_array *array) { return array ? array->nbytes : 0; }
