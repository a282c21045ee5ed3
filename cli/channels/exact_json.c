/* Most values are printed by one call of rchan_value_json. Only if that may have lost something
 * does this file walk the value. The walk writes the brackets and commas, and still leaves every
 * string and every finite number to rchan_value_json. */
#include "cli/channels/exact_json.h"

#include "cli/command.h"
#include "common/buffer.h"
#include "common/try.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static rchan_status refuse(const char *what, const char *detail) {
    return rchan_fail_with(RCHAN_UNSUPPORTED, "JSON has no form for %s%s", what, detail);
}

static bool is_utf8(const rchan_value *text) {
    const uint8_t *at = rchan_value_bytes(text);
    for (size_t left = rchan_value_length(text), size = 0; left; at += size, left -= size) {
        size = character_size(at, left);
        if (!size)
            return false;
    }
    return true;
}

static rchan_status print_scalar(FILE *out, const rchan_value *value) {
    double real = 0;
    rchan_kind kind = rchan_value_kind(value);
    if (kind == RCHAN_KIND_TEXT && !is_utf8(value))
        return refuse("text that is not UTF-8", "");
    if (kind == RCHAN_KIND_FLOAT && !rchan_unpack(value, &real) && !isfinite(real)) {
        fputs(isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity", out);
        return RCHAN_OK;
    }
    RCHAN_AUTO const char *text = NULL;
    TRY(rchan_value_json(value, &text));
    fputs(text, out);
    return RCHAN_OK;
}

static rchan_status print_item(FILE *out, rchan_item item) {
    RCHAN_AUTO rchan_value *value = NULL;
    TRY(rchan_pack_items(&value, &item, 1));
    return print_scalar(out, value);
}

/* Reads one element of an array. Gives RCHAN_TAG_NONE for any dtype but bool, an integer, float32
 * or float64. */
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

/* Prints the part of the array that starts at *at, from `axis` inwards, and moves *at past it. */
static rchan_status print_axis(FILE *out, const rchan_array *array, const rchan_dtype *dtype,
                               int axis, const char **at) {
    if (axis == rchan_array_ndim(array)) {
        rchan_item element = read_element(dtype, *at);
        *at += dtype->size;
        return element.tag && !dtype->swapped ? print_item(out, element)
                                              : refuse("an array of ", dtype->name);
    }
    fputc('[', out);
    for (int64_t i = 0; i < rchan_array_shape(array)[axis]; i++) {
        fputs(i ? ", " : "", out);
        TRY(print_axis(out, array, dtype, axis + 1, at));
    }
    fputc(']', out);
    return RCHAN_OK;
}

static rchan_status print_array(FILE *out, const rchan_value *value) {
    RCHAN_AUTO rchan_array *array = NULL;
    rchan_dtype dtype;
    TRY(rchan_unpack(value, &array));
    if (rchan_dtype_parse(&dtype, rchan_array_dtype(array))) /* such as bfloat16 */
        return refuse("an array of ", rchan_array_dtype(array));
    const char *at = rchan_array_data(array);
    return print_axis(out, array, &dtype, 0, &at);
}

static rchan_status print_value(FILE *out, const rchan_value *value);

static rchan_status print_children(FILE *out, const rchan_value *parent, const char *brackets) {
    fputc(brackets[0], out);
    for (size_t i = 0; i < rchan_value_length(parent); i++) {
        RCHAN_AUTO const char *key = NULL;
        RCHAN_AUTO rchan_value *child = NULL;
        fputs(i ? ", " : "", out);
        if (rchan_value_kind(parent) == RCHAN_KIND_MAP) {
            TRY(rchan_value_key(parent, i, &key));
            TRY(print_item(out, RCHAN_ITEM(key)));
            fputs(": ", out);
        }
        TRY(rchan_value_at(parent, i, &child));
        TRY(print_value(out, child));
    }
    fputc(brackets[1], out);
    return RCHAN_OK;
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

/* rchan_value_json prints "<...>" for bytes, an array or a handle, null for a number that is not
 * finite, and \ufffd for invalid UTF-8. Text with none of those is certainly exact. */
static bool may_be_lossy(const char *json) {
    return strstr(json, "\"<") || strstr(json, "null") || strstr(json, "\\ufffd");
}

rchan_status exact_json(char **out, const rchan_value *value) {
    /* This call refuses a value that is nested too deeply, which bounds the walk's recursion. */
    RCHAN_AUTO const char *json = NULL;
    rchan_status status = rchan_value_json(value, &json);
    if (status)
        return status == RCHAN_LIMIT ? RCHAN_UNSUPPORTED : status;
    if (!may_be_lossy(json)) {
        *out = strdup(json);
        return *out ? RCHAN_OK : fail_memory();
    }
    size_t size = 0;
    FILE *stream = memory_stream_open(out, &size);
    if (!stream)
        return fail_memory();
    status = print_value(stream, value);
    if (!close_stream(stream))
        status = fail_memory();
    if (status) {
        free(*out);
        *out = NULL;
    }
    return status;
}
