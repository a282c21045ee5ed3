/* Converts HDF5 types to NumPy's; see type.h. */
#include "loaders/formats/hdf5/type.h"

#include "common/buffer.h"
#include "loaders/base/support.h"

#include <inttypes.h>
#include <stdio.h>

static rchan_status write_type(FILE *out, hid_t type);

static rchan_status fail_no_numpy_type(void) {
    return rchan_fail_with(RCHAN_TYPE, "its type has no match in NumPy");
}

static bool is_ieee(hid_t type) {
    size_t sign = 0, exponent_at = 0, exponent = 0, mantissa_at = 0, mantissa = 0;
    size_t size = H5Tget_size(type);
    H5Tget_fields(type, &sign, &exponent_at, &exponent, &mantissa_at, &mantissa);
    return size > 1 &&
           exponent == (size == 2   ? 5
                        : size == 4 ? 8
                                    : 11) &&
           sign == 8 * size - 1 && !mantissa_at && exponent_at == mantissa &&
           mantissa == sign - exponent && H5Tget_ebias(type) == (1U << (exponent - 1)) - 1;
}

/* `parts` is 2 for a complex number. */
static rchan_status write_number(FILE *out, hid_t type, char kind, size_t parts) {
    size_t size = H5Tget_size(type);
    if (size > sizeof(long double) || H5Tget_offset(type) + H5Tget_precision(type) > 8 * size)
        return rchan_fail_with(RCHAN_IO, "its type is damaged, or has numbers of over 16 bytes");
    H5T_order_t order = H5Tget_order(type);
    bool is_standard = size <= 8 && !(size & (size - 1)) && H5Tget_precision(type) == 8 * size &&
                       order != H5T_ORDER_VAX && (H5Tget_class(type) != H5T_FLOAT || is_ieee(type));
    if (!is_standard && H5Tequal(type, H5T_NATIVE_LDOUBLE) <= 0)
        return fail_no_numpy_type();
    fprintf(out, "'%c%c%zu'", order == H5T_ORDER_BE ? '>' : '<', kind, parts * size);
    return RCHAN_OK;
}

static bool has_members(hid_t type, const char *first, const char *second) {
    return H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, first) == 0 &&
           H5Tget_member_index(type, second) == 1;
}

bool type_is_bool(hid_t type) {
    uint8_t codes[2];
    return H5Tget_class(type) == H5T_ENUM && H5Tget_size(type) == 1 &&
           has_members(type, "FALSE", "TRUE") && H5Tget_member_value(type, 0, &codes[0]) >= 0 &&
           H5Tget_member_value(type, 1, &codes[1]) >= 0 && codes[0] == 0 && codes[1] == 1;
}

static rchan_status write_enum(FILE *out, hid_t type) {
    ID_AUTO hid_t base = H5Tget_super(type);
    if (!type_is_bool(type))
        return write_type(out, base);
    fputs("'|b1'", out);
    return RCHAN_OK;
}

hid_t type_unwrap(hid_t type, int *ndim, int64_t *shape) {
    hid_t item = H5Tcopy(type);
    while (item > 0 && H5Tget_class(item) == H5T_ARRAY) {
        ID_AUTO hid_t array = item;
        hsize_t lengths[H5S_MAX_RANK];
        int count = H5Tget_array_dims2(array, lengths);
        if (count < 0 || *ndim + count > RCHAN_MAX_NDIM)
            return -1;
        for (int i = 0; i < count; i++)
            shape[(*ndim)++] = (int64_t)lengths[i];
        item = H5Tget_super(array);
    }
    return item;
}

static rchan_status write_field(FILE *out, hid_t record, int index, size_t *end) {
    int ndim = 0;
    int64_t shape[RCHAN_MAX_NDIM];
    char *name = H5Tget_member_name(record, index);
    ID_AUTO hid_t type = H5Tget_member_type(record, index);
    ID_AUTO hid_t item = type_unwrap(type, &ndim, shape);
    fputs("('", out);
    for (const char *at = name; at && *at; at++)
        fprintf(out, (uint8_t)*at < ' ' ? "\\x%02x" : strchr("'\\", *at) ? "\\%c" : "%c", *at);
    H5free_memory(name);
    fputs("', ", out);
    rchan_status status = write_type(out, item);
    for (int axis = 0; axis < ndim; axis++)
        fprintf(out, "%s%" PRId64 ",%s", axis ? "" : ", (", shape[axis],
                axis + 1 < ndim ? "" : ")");
    fputs("), ", out);
    *end += H5Tget_size(type);
    return status;
}

/* Returns the index of the first member whose offset is at least `from`, or -1. */
static int next_member(hid_t record, size_t from) {
    int next = -1;
    for (int i = H5Tget_nmembers(record) - 1; i >= 0; i--) {
        size_t offset = H5Tget_member_offset(record, i);
        if (offset >= from && (next < 0 || offset < H5Tget_member_offset(record, next)))
            next = i;
    }
    return next;
}

static rchan_status write_record(FILE *out, hid_t record) {
    fputc('[', out);
    for (size_t end = 0; end < H5Tget_size(record);) {
        int member = next_member(record, end);
        size_t start = member < 0 ? H5Tget_size(record) : H5Tget_member_offset(record, member);
        if (start > end)
            fprintf(out, "('', '|V%zu'), ", start - end);
        end = start;
        if (member >= 0)
            TRY(write_field(out, record, member, &end));
    }
    fputc(']', out);
    return RCHAN_OK;
}

static rchan_status write_compound(FILE *out, hid_t type) {
    if (!has_members(type, "r", "i"))
        return write_record(out, type);
    ID_AUTO hid_t real = H5Tget_member_type(type, 0);
    ID_AUTO hid_t imaginary = H5Tget_member_type(type, 1);
    size_t half = H5Tget_size(real);
    bool is_complex = H5Tget_class(real) == H5T_FLOAT && H5Tequal(real, imaginary) > 0 &&
                      half >= 4 && H5Tget_member_offset(type, 1) == half &&
                      H5Tget_size(type) == 2 * half;
    return is_complex ? write_number(out, real, 'c', 2) : write_record(out, type);
}

static rchan_status write_type(FILE *out, hid_t type) {
    H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_INTEGER)
        return write_number(out, type, H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', 1);
    if (kind == H5T_FLOAT || kind == H5T_BITFIELD)
        return write_number(out, type, kind == H5T_FLOAT ? 'f' : 'u', 1);
    if (kind == H5T_ENUM)
        return write_enum(out, type);
    if (kind == H5T_COMPOUND)
        return write_compound(out, type);
    if (kind != H5T_OPAQUE && (kind != H5T_STRING || H5Tis_variable_str(type)))
        return rchan_fail_with(RCHAN_UNSUPPORTED,
                               "it holds %s; save numbers or strings of a fixed size instead",
                               kind == H5T_STRING ? "text of variable length"
                               : kind == H5T_VLEN ? "lists of variable length"
                                                  : "references, or a type that NumPy lacks");
    fprintf(out, "'|%c%zu'", kind == H5T_STRING ? 'S' : 'V', H5Tget_size(type));
    return RCHAN_OK;
}

rchan_status type_descr(char **out, hid_t type) {
    size_t length = 0;
    free(*out);
    *out = NULL;
    FILE *text = memory_stream_open(out, &length);
    if (!text)
        return fail_memory();
    rchan_status status = write_type(text, type);
    bool written = !ferror(text);
    return fclose(text) || !written ? fail_memory() : status;
}
