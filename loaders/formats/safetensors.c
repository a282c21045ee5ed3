/* safetensors: the length of a JSON header, the header, and then each tensor's bytes, little-endian
 * and in C order. A tensor's offsets count from the end of the header. */
#include "loaders/base/support.h"
#include "loaders/formats/formats.h"
#include "loaders/formats/stored.h"

#include <endian.h>
#include <jansson.h>

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100000000 }; /* the format's own limit */

static const char *const dtypes[][2] = {
    {"BOOL", "bool"},
    {"U8", "uint8"},
    {"I8", "int8"},
    {"U16", "<u2"},
    {"I16", "<i2"},
    {"U32", "<u4"},
    {"I32", "<i4"},
    {"U64", "<u8"},
    {"I64", "<i8"},
    {"F16", "<f2"},
    {"F32", "<f4"},
    {"F64", "<f8"},
    {"C64", "<c8"},
    {"BF16", "bfloat16"},
    {"F8_E4M3", "float8_e4m3fn"},
    {"F8_E4M3FNUZ", "float8_e4m3fnuz"},
    {"F8_E5M2", "float8_e5m2"},
    {"F8_E5M2FNUZ", "float8_e5m2fnuz"},
    {"F8_E8M0", "float8_e8m0fnu"},
};

static uint64_t header_bytes(const rchan_shard_file *file) {
    uint64_t length = 0;
    memcpy(&length, file->start, sizeof length);
    return le64toh(length);
}

/* It has no magic number, but this much is rare by chance. */
static bool recognise(const rchan_shard_file *file) {
    const char *text = (const char *)file->start + LENGTH_BYTES;
    return header_bytes(file) <= MAX_HEADER_BYTES && text[0] == '{' && text[1] &&
           strchr("\"} \n", text[1]);
}

struct range {
    json_int_t first, end;
    const char *tensor;
};

static int by_first(const void *left, const void *right) {
    const struct range *a = left;
    const struct range *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

/* Offsets that are damaged in other ways are reported when their tensor is described. */
static rchan_status check_overlaps(json_t *header) {
    FREE_AUTO struct range *ranges = calloc(json_object_size(header) + 1, sizeof *ranges);
    if (!ranges)
        return fail_allocation();
    size_t count = 0;
    const char *name = NULL;
    json_t *tensor = NULL;
    json_object_foreach(header, name, tensor) {
        const json_t *offsets = json_object_get(tensor, "data_offsets");
        ranges[count] = (struct range){json_integer_value(json_array_get(offsets, 0)),
                                       json_integer_value(json_array_get(offsets, 1)), name};
        count += ranges[count].first < ranges[count].end;
    }
    qsort(ranges, count, sizeof *ranges, by_first);
    for (size_t i = 1; i < count; i++)
        if (ranges[i].first < ranges[i - 1].end)
            return rchan_fail_with(RCHAN_IO,
                                   "it is damaged: the data_offsets of '%s' and '%s' overlap",
                                   ranges[i - 1].tensor, ranges[i].tensor);
    return RCHAN_OK;
}

static rchan_status open_file(rchan_shard_file *file) {
    size_t length = header_bytes(file);
    if (length > MAX_HEADER_BYTES)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "this is not a safetensors file");
    if (LENGTH_BYTES + length > file->size)
        return fail_truncated("header", file->size, LENGTH_BYTES + length);
    FREE_AUTO char *text = malloc(length + 1);
    rchan_status status = text ? shard_read(file, text, length, LENGTH_BYTES) : fail_allocation();
    if (status)
        return status;
    json_error_t error;
    json_t *header = file->state =
        json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (!json_is_object(header))
        return rchan_fail_with(RCHAN_IO, "its header is damaged: %s",
                               header ? "it is not an object" : error.text);
    json_object_del(header, "__metadata__");
    return check_overlaps(header);
}

static void close_file(rchan_shard_file *file) { json_decref(file->state); }

static rchan_status list(rchan_shard_file *file, rchan_name_taker *take, void *names) {
    rchan_status status = RCHAN_OK;
    for (void *at = json_object_iter(file->state); !status && at;
         at = json_object_iter_next(file->state, at))
        status = take(json_object_iter_key(at), names);
    return status;
}

static bool read_shape(rchan_stored_array *out, const json_t *shape) {
    if (!json_is_array(shape) || json_array_size(shape) > RCHAN_MAX_NDIM)
        return false;
    for (const json_t *length = NULL; (length = json_array_get(shape, out->ndim)); out->ndim++)
        if (!json_is_integer(length) || (out->shape[out->ndim] = json_integer_value(length)) < 0)
            return false;
    return true;
}

static rchan_status describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    json_t *tensor = json_object_get(file->state, name);
    json_t *shape = NULL;
    const char *dtype = NULL;
    json_int_t first = 0;
    json_int_t end = 0;
    if (!tensor)
        return rchan_fail_with(RCHAN_NOT_FOUND, "there is no such tensor");
    if (json_unpack(tensor, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape, "data_offsets",
                    &first, &end) ||
        !read_shape(out, shape) || first < 0 || end < first)
        return rchan_fail_with(RCHAN_IO, "its dtype, shape or data_offsets are damaged");
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
        if (!strcmp(dtype, dtypes[i][0]))
            out->dtype = dtypes[i][1];
    if (!out->dtype) {
        out->dtype = dtype; /* it is a tensor, and so may not be left out as text is */
        return rchan_fail_with(RCHAN_UNSUPPORTED, "its dtype is %s, which rchan does not read",
                               dtype);
    }
    out->offset = LENGTH_BYTES + header_bytes(file) + first;
    STORED_AUTO struct stored_array array = {*out};
    rchan_status status = stored_settle(&array, file->size);
    if (!status && array.told.shape[0] * array.row_bytes != (size_t)(end - first))
        return rchan_fail_with(RCHAN_IO,
                               "it is damaged: its data_offsets do not fit its dtype and shape");
    return status;
}

const rchan_format safetensors_format = {"safetensors", ".safetensors", recognise, open_file,
                                         close_file,    list,           describe};
