#include "cli/channels/exact_json.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static rchan_status refuse(const char *what, const char *detail) {
    return rchan_fail_with(RCHAN_UNSUPPORTED, "JSON has no form for %s%s", what, detail);
}

static rchan_status print_scalar(FILE *out, const rchan_value *value) {
    RCHAN_AUTO const char *text = NULL;
    double real = 0;
    rchan_kind kind = rchan_value_kind(value);
    json_auto_t *valid = json_stringn(rchan_value_bytes(value), rchan_value_length(value));
    if (kind == RCHAN_KIND_TEXT && !valid)
        return refuse("text that is not UTF-8", "");
    rchan_status status = rchan_value_json(value, &text);
    if (kind == RCHAN_KIND_FLOAT && !rchan_unpack(value, &real) && !isfinite(real))
        fputs(isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity", out);
    else if (!status)
        fputs(text, out);
    return status;
}

static rchan_status print_item(FILE *out, rchan_item item) {
    RCHAN_AUTO rchan_value *value = NULL;
    rchan_status status = rchan_pack_items(&value, &item, 1);
    return status ? status : print_scalar(out, value);
}

/* Nil if it is not a number of C's. */
static rchan_item read_element(const rchan_dtype *dtype, const char *at) {
#define READ_IF(letter, type)                                   \
    if (dtype->kind == (letter) && dtype->size == sizeof(type)) \
    return RCHAN_ITEM(*(const type *)at)
    if (dtype->kind == 'b')
        return RCHAN_ITEM((bool)*at);
    READ_IF('i', int8_t);
    READ_IF('i', int16_t);
    READ_IF('i', int32_t);
    READ_IF('i', int64_t);
    READ_IF('u', uint8_t);
    READ_IF('u', uint16_t);
    READ_IF('u', uint32_t);
    READ_IF('u', uint64_t);
    READ_IF('f', float);
    READ_IF('f', double);
    return (rchan_item){RCHAN_TAG_NONE};
}

static rchan_status print_axis(FILE *out, const rchan_array *array, const rchan_dtype *dtype,
                               int axis, const char **at) {
    if (axis == rchan_array_ndim(array)) {
        rchan_item element = read_element(dtype, *at);
        *at += dtype->size;
        return element.tag && !dtype->swapped ? print_item(out, element)
                                              : refuse("an array of ", dtype->name);
    }
    rchan_status status = RCHAN_OK;
    fputc('[', out);
    for (int64_t i = 0; !status && i < rchan_array_shape(array)[axis]; i++) {
        fputs(i ? ", " : "", out);
        status = print_axis(out, array, dtype, axis + 1, at);
    }
    fputc(']', out);
    return status;
}

static rchan_status print_array(FILE *out, const rchan_value *value) {
    RCHAN_AUTO rchan_array *array = NULL;
    rchan_dtype dtype;
    rchan_status status = rchan_unpack(value, &array);
    if (status)
        return status;
    if (rchan_dtype_parse(&dtype, rchan_array_dtype(array))) /* a narrow float */
        return refuse("an array of ", rchan_array_dtype(array));
    return print_axis(out, array, &dtype, 0, &(const char *){rchan_array_data(array)});
}

static rchan_status print_value(FILE *out, const rchan_value *value);

static rchan_status print_child(FILE *out, const rchan_value *parent, size_t index) {
    RCHAN_AUTO const char *key = NULL;
    RCHAN_AUTO rchan_value *child = NULL;
    rchan_status status = rchan_value_at(parent, index, &child);
    if (!status && rchan_value_kind(parent) == RCHAN_KIND_MAP &&
        !(status = rchan_value_key(parent, index, &key))) {
        status = print_item(out, RCHAN_ITEM(key));
        fputs(": ", out);
    }
    return status ? status : print_value(out, child);
}

static rchan_status print_children(FILE *out, const rchan_value *value, const char *brackets) {
    rchan_status status = RCHAN_OK;
    fputc(brackets[0], out);
    for (size_t i = 0; !status && i < rchan_value_length(value); i++) {
        fputs(i ? ", " : "", out);
        status = print_child(out, value, i);
    }
    fputc(brackets[1], out);
    return status;
}

static rchan_status print_value(FILE *out, const rchan_value *value) {
    switch (rchan_value_kind(value)) {
    case RCHAN_KIND_NIL:
    case RCHAN_KIND_BOOL:
    case RCHAN_KIND_INT:
    case RCHAN_KIND_FLOAT:
    case RCHAN_KIND_TEXT:
        return print_scalar(out, value);
    case RCHAN_KIND_LIST:
        return print_children(out, value, "[]");
    case RCHAN_KIND_MAP:
        return print_children(out, value, "{}");
    case RCHAN_KIND_ARRAY:
        return print_array(out, value);
    case RCHAN_KIND_BYTES:
        return refuse("bytes", "");
    default:
        return refuse("a handle, such as a channel or a future", "");
    }
}

/* The library's printer is much faster, bounds the depth, and leaves a mark wherever it loses. */
rchan_status exact_json(char **out, const rchan_value *value) {
    RCHAN_AUTO const char *rough = NULL;
    rchan_status status = rchan_value_json(value, &rough);
    if (status)
        return status == RCHAN_LIMIT ? RCHAN_UNSUPPORTED : status;
    if (!strstr(rough, "\"<") && !strstr(rough, "null") && !strstr(rough, "\\ufffd"))
        return (*out = strdup(rough)) ? RCHAN_OK
                                      : rchan_fail_with(RCHAN_NO_MEMORY, "out of memory");
    size_t size = 0;
    FILE *stream = open_memstream(out, &size);
    status = stream ? print_value(stream, value) : RCHAN_OK;
    if (!stream || ferror(stream) + fclose(stream))
        status = rchan_fail_with(RCHAN_NO_MEMORY, "out of memory");
    if (status) {
        free(*out);
        *out = NULL;
    }
    return status;
}
