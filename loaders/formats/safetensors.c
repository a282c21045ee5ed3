/* safetensors: the length of a JSON header, the header, and then each tensor's bytes, little-endian
 * and in C order. A tensor's offsets count from the end of the header. */
#include "loaders/base/support.h"
#include "loaders/formats/formats.h"
#include "loaders/formats/safetensors_header.h"
#include "loaders/formats/stored.h"

#include <endian.h>

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100000000 }; /* the format's own limit */

static const struct dtype {
    const char *stored, *name;
    size_t size;
} dtypes[] = {
    {"BOOL", "bool", 1},
    {"U8", "uint8", 1},
    {"I8", "int8", 1},
    {"U16", "<u2", 2},
    {"I16", "<i2", 2},
    {"U32", "<u4", 4},
    {"I32", "<i4", 4},
    {"U64", "<u8", 8},
    {"I64", "<i8", 8},
    {"F16", "<f2", 2},
    {"F32", "<f4", 4},
    {"F64", "<f8", 8},
    {"C64", "<c8", 8},
    {"BF16", "bfloat16", 2},
    {"F8_E4M3", "float8_e4m3fn", 1},
    {"F8_E4M3FNUZ", "float8_e4m3fnuz", 1},
    {"F8_E5M2", "float8_e5m2", 1},
    {"F8_E5M2FNUZ", "float8_e5m2fnuz", 1},
    {"F8_E8M0", "float8_e8m0fnu", 1},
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
    int64_t first, end;
    const char *tensor;
};

static int by_first(const void *left, const void *right) {
    const struct range *a = left;
    const struct range *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static bool has_range(const struct tensor_entry *entry) {
    return entry->offsets.is_valid && entry->offsets.count == 2;
}

static struct range range_of(const struct safetensors_header *header,
                             const struct tensor_entry *entry) {
    const int64_t *offsets = header->integers + entry->offsets.start;
    return (struct range){offsets[0], offsets[1], entry->name};
}

/* Offsets that are damaged in other ways are reported when their tensor is described. */
static rchan_status check_overlaps(const struct safetensors_header *header) {
    FREE_AUTO struct range *ranges = calloc(header->entry_count + 1, sizeof *ranges);
    if (!ranges)
        return fail_allocation();
    size_t count = 0;
    for (size_t i = 0; i < header->entry_count; i++) {
        if (!has_range(&header->entries[i]))
            continue;
        ranges[count] = range_of(header, &header->entries[i]);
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
    struct safetensors_header *header = file->state = calloc(1, sizeof *header);
    if (!header || !(header->text = malloc(length + 1)))
        return fail_allocation();
    header->text[length] = '\0';
    TRY(shard_read(file, header->text, length, LENGTH_BYTES));
    TRY(safetensors_header_parse(header, length));
    return check_overlaps(header);
}

static void close_file(rchan_shard_file *file) {
    if (file->state)
        safetensors_header_clear(file->state);
    free(file->state);
}

static rchan_status list(rchan_shard_file *file, rchan_name_taker *take, void *names) {
    const struct safetensors_header *header = file->state;
    for (size_t i = 0; i < header->entry_count; i++)
        TRY(take(header->entries[i].name, names));
    return RCHAN_OK;
}

static const struct dtype *dtype_named(const char *stored) {
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
        if (!strcmp(stored, dtypes[i].stored))
            return &dtypes[i];
    return NULL;
}

static rchan_status describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    const struct safetensors_header *header = file->state;
    const struct tensor_entry *entry = safetensors_header_find(header, name);
    if (!entry)
        return rchan_fail_with(RCHAN_NOT_FOUND, "there is no such tensor");
    if (!entry->dtype || !entry->shape.is_valid || entry->shape.count > RCHAN_MAX_NDIM ||
        !has_range(entry))
        return rchan_fail_with(RCHAN_IO, "its dtype, shape or data_offsets are damaged");
    const struct dtype *dtype = dtype_named(entry->dtype);
    /* A tensor of an unknown dtype is still a tensor, and so may not be left out as text is. */
    out->dtype = dtype ? dtype->name : entry->dtype;
    if (!dtype)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "its dtype is %s, which rchan does not read",
                               entry->dtype);
    struct range range = range_of(header, entry);
    out->offset = LENGTH_BYTES + header_bytes(file) + range.first;
    out->ndim = (int)entry->shape.count;
    memcpy(out->shape, header->integers + entry->shape.start, out->ndim * sizeof *out->shape);
    size_t row_bytes = 0;
    TRY(measure_row(&row_bytes, dtype->size, out->ndim, out->shape));
    if ((int64_t)row_bytes * (out->ndim ? out->shape[0] : 1) != range.end - range.first)
        return rchan_fail_with(RCHAN_IO,
                               "it is damaged: its data_offsets do not fit its dtype and shape");
    return RCHAN_OK;
}

const rchan_format safetensors_format = {"safetensors", ".safetensors", recognise, open_file,
                                         close_file,    list,           describe};
