/* The safetensors format: the length of a JSON header in 8 bytes, the header, and then each
 * tensor's bytes, little-endian and in C order. The header has this form:
 *
 *   { name: { "dtype": string, "shape": [integer, ...], "data_offsets": [first, end] }, ... }
 *
 * The offsets count from the end of the header. For thousands of small tensors, building a JSON
 * tree would take longer than reading their data. So the first half of this file parses that one
 * structure in place, and uses Jansson only for strings that need decoding, for the metadata, and
 * for values of an unexpected type. The second half implements the format. */
#include "loaders/base/support.h"
#include "loaders/formats/formats.h"
#include "loaders/formats/stored.h"

#include <rchan/status.h>

#include <endian.h>
#include <jansson.h>
#include <stdint.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* A JSON array of non-negative integers, stored as a range of the header's `integers`. */
struct integer_list {
    bool is_valid; /* the key was present, and its value was such an array */
    size_t start, count;
};

struct tensor_entry {
    const char *name;
    const char *dtype; /* NULL if it is missing or is not a string */
    struct integer_list shape, offsets;
    UT_hash_handle hh;
};

struct safetensors_header {
    char *text;                   /* the names and dtypes point into it */
    struct tensor_entry *entries; /* in the header's order */
    size_t entry_count;
    struct tensor_entry *by_name;
    int64_t *integers;
    size_t integer_count;
};

struct parser {
    struct safetensors_header *header;
    char *at, *end;
};

static char peek(struct parser *parser) {
    while (*parser->at && *parser->at <= ' ' && strchr(" \t\r\n", *parser->at))
        parser->at++;
    return *parser->at;
}

static bool accept(struct parser *parser, char token) {
    bool is_there = peek(parser) == token;
    parser->at += is_there;
    return is_there;
}

static rchan_status fail_damaged(const struct parser *parser, const char *problem) {
    return rchan_fail_with(RCHAN_IO, "its header is damaged: at byte %td, %s",
                           parser->at - parser->header->text, problem);
}

static rchan_status read_any(json_t **out, struct parser *parser, size_t flags) {
    json_error_t error;
    *out = json_loadb(parser->at, parser->end - parser->at,
                      flags | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
    parser->at += error.position;
    return *out ? RCHAN_OK : fail_damaged(parser, error.text);
}

static rchan_status skip_value(struct parser *parser) {
    json_auto_t *value = NULL;
    return read_any(&value, parser, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL);
}

/* Reads a string, and leaves it NUL-terminated inside the header's text. A decoded string always
 * fits there, because it is never longer than its JSON. */
static rchan_status read_string(const char **out, struct parser *parser) {
    if (peek(parser) != '"')
        return fail_damaged(parser, "a name was expected");
    char *start = parser->at + 1;
    char *end = start;
    *out = start;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    if (*end == '"') {
        *end = '\0';
        parser->at = end + 1;
        return RCHAN_OK;
    }
    json_auto_t *decoded = NULL;
    TRY(read_any(&decoded, parser, 0));
    stpcpy(start, json_string_value(decoded));
    return RCHAN_OK;
}

static bool read_integer(int64_t *out, struct parser *parser) {
    *out = 0;
    if (accept(parser, '0'))
        return true;
    const char *start = parser->at;
    for (; *parser->at >= '0' && *parser->at <= '9'; parser->at++)
        if (__builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, *parser->at - '0', out))
            return false;
    return parser->at > start;
}

static rchan_status read_integers(struct integer_list *out, struct parser *parser) {
    struct safetensors_header *header = parser->header;
    char *start = parser->at;
    int64_t integer = 0;
    *out = (struct integer_list){.start = header->integer_count};
    if (!accept(parser, '['))
        return skip_value(parser);
    while (!accept(parser, ']')) {
        if ((out->count && !accept(parser, ',')) || !read_integer(&integer, parser)) {
            parser->at = start;
            return skip_value(parser);
        }
        TRY(grow(&header->integers, header->integer_count, sizeof integer));
        header->integers[header->integer_count++] = integer;
        out->count++;
    }
    out->is_valid = true;
    return RCHAN_OK;
}

/* Reads an object's next key and the colon after it. Pass `*key` as NULL for the first key. It is
 * set to NULL at the end of the object. */
static rchan_status next_key(const char **key, struct parser *parser) {
    bool is_first = !*key;
    *key = NULL;
    if (accept(parser, '}'))
        return RCHAN_OK;
    if (!is_first && !accept(parser, ','))
        return fail_damaged(parser, "',' or '}' was expected");
    TRY(read_string(key, parser));
    return accept(parser, ':') ? RCHAN_OK : fail_damaged(parser, "':' was expected");
}

static rchan_status read_field(struct tensor_entry *entry, const char *key, struct parser *parser) {
    struct integer_list *list = !strcmp(key, "shape")          ? &entry->shape
                                : !strcmp(key, "data_offsets") ? &entry->offsets
                                                               : NULL;
    bool is_dtype = !strcmp(key, "dtype");
    if ((list && list->is_valid) || (is_dtype && entry->dtype))
        return fail_damaged(parser, "a tensor has the same key twice");
    if (list)
        return read_integers(list, parser);
    if (is_dtype && peek(parser) == '"')
        return read_string(&entry->dtype, parser);
    return skip_value(parser);
}

static rchan_status read_tensor(const char *name, struct parser *parser) {
    struct safetensors_header *header = parser->header;
    TRY(grow(&header->entries, header->entry_count, sizeof *header->entries));
    struct tensor_entry *entry = &header->entries[header->entry_count++];
    *entry = (struct tensor_entry){name};
    if (!accept(parser, '{'))
        return skip_value(parser);
    for (const char *key = NULL;;) {
        TRY(next_key(&key, parser));
        if (!key)
            return RCHAN_OK;
        TRY(read_field(entry, key, parser));
    }
}

static const struct tensor_entry *safetensors_header_find(const struct safetensors_header *header,
                                                          const char *name) {
    struct tensor_entry *entry = NULL;
    HASH_FIND_STR(header->by_name, name, entry);
    return entry;
}

/* Builds the hash table. This must wait until parsing ends, because the entries move as their array
 * grows. */
static rchan_status index_by_name(struct safetensors_header *header) {
    for (size_t i = 0; i < header->entry_count; i++) {
        struct tensor_entry *entry = &header->entries[i];
        if (safetensors_header_find(header, entry->name))
            return rchan_fail_with(RCHAN_IO, "its header is damaged: two tensors are named '%s'",
                                   entry->name);
        HASH_ADD_KEYPTR(hh, header->by_name, entry->name, strlen(entry->name), entry);
        if (!entry->hh.tbl)
            return fail_memory();
    }
    return RCHAN_OK;
}

/* Parses `header->text`, which has `length` bytes followed by a NUL, and modifies it in place. */
static rchan_status safetensors_header_parse(struct safetensors_header *header, size_t length) {
    struct parser parser = {header, header->text, header->text + length};
    if (!accept(&parser, '{'))
        return rchan_fail_with(RCHAN_IO, "its header is damaged: it is not an object");
    for (const char *name = NULL;;) {
        TRY(next_key(&name, &parser));
        if (!name)
            break;
        TRY(strcmp(name, "__metadata__") ? read_tensor(name, &parser) : skip_value(&parser));
    }
    if (peek(&parser) || parser.at != parser.end)
        return fail_damaged(&parser, "there is extra text after the object");
    return index_by_name(header);
}

static void safetensors_header_clear(struct safetensors_header *header) {
    HASH_CLEAR(hh, header->by_name);
    free(header->entries);
    free(header->integers);
    free(header->text);
}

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

/* The format has no magic number, but a plausible length followed by the start of a JSON object is
 * rare by chance. */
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

/* Fails if two tensors share bytes. Other damage to a tensor's offsets is reported only when that
 * tensor is described. */
static rchan_status check_overlaps(const struct safetensors_header *header) {
    FREE_AUTO struct range *ranges = calloc(header->entry_count + 1, sizeof *ranges);
    if (!ranges)
        return fail_memory();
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
    if (!header)
        return fail_memory();
    header->text = malloc(length + 1);
    if (!header->text)
        return fail_memory();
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
    /* The dtype is set even when it is unknown. A load of all arrays then fails, where it would
     * otherwise skip the tensor as something that is not an array (see is_not_an_array in
     * catalog.c). */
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
