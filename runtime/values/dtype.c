/* NumPy's names and type strings for elements, and the names of ml_dtypes' narrow floats. */
#include "runtime/base/error.h"
#include "runtime/values/array.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* Nothing, or a unit of time in brackets such as [ms] or [15m]. */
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

/* Each returns what follows the type, or NULL. `count` is NumPy's number after the letter. */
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
