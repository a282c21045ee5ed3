/* The raw format: rows with no header, after an optional number of bytes to skip. The dtype and the
 * row shape come from the options, or else from a sidecar, which is a JSON file beside the data:
 *
 *   {"version": 1, "dtype": "float32", "row_shape": [8], "offset": 0}
 *
 * Only "dtype" is required. The whole file's "shape" may be given in place of "row_shape". Any
 * other key is an error, because ignoring a key such as "order" would misread the file. */
#include "loaders/base/support.h"
#include "loaders/formats/formats.h"
#include "loaders/formats/stored.h"

#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <unistd.h>

enum { SIDECAR_VERSION = 1, MAX_SIDECAR_BYTES = 1 << 20, ANY_ROWS = -1 };

/* For x.bin, the sidecar is the first that exists of x.bin.json, x.json and _meta.json. */
char *raw_sidecar(const char *path) {
    int folder = (int)(basename(path) - path);
    int stem = (int)(strlen(path) - strlen(path_suffix(path)));
    for (int i = 0; i < 3; i++) {
        char *sidecar = i == 0   ? string_format("%s.json", path)
                        : i == 1 ? string_format("%.*s.json", stem, path)
                                 : string_format("%.*s_meta.json", folder, path);
        if (sidecar && strcmp(sidecar, path) != 0 && !access(sidecar, F_OK))
            return sidecar;
        free(sidecar);
    }
    return NULL;
}

static rchan_status load_json(json_t **out, const char *path) {
    FILE_AUTO struct file file = {-1, path};
    struct stamp stamp;
    TRY(file_open(&file, path, O_RDONLY));
    TRY(file_stamp(&file, &stamp));
    if (stamp.size > MAX_SIDECAR_BYTES)
        return rchan_fail_with(RCHAN_LIMIT, "it is past a sidecar's limit of 1 MiB");
    FREE_AUTO char *text = calloc(stamp.size + 1, 1);
    if (!text)
        return fail_memory();
    TRY(file_read(&file, text, stamp.size, 0));
    size_t mark = strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3;
    json_error_t error;
    *out = json_loadb(text + mark, stamp.size - mark, JSON_REJECT_DUPLICATES, &error);
    if (!*out)
        return rchan_fail_with(RCHAN_IO, "it is not JSON in UTF-8: line %d: %s", error.line,
                               error.text);
    return json_is_object(*out) ? RCHAN_OK : rchan_fail_with(RCHAN_IO, "it is not a JSON object");
}

static bool is_count(const json_t *json) {
    return json_is_integer(json) && json_integer_value(json) >= 0;
}

/* Reads a list of lengths, or a single length, into the axes from `first` on. Axis 0 may be -1, for
 * any number of rows. */
static bool read_shape(rchan_stored_array *out, const json_t *json, int first) {
    size_t count = json_is_array(json) ? json_array_size(json) : 1;
    if (first + count > RCHAN_MAX_NDIM || first + count == 0)
        return false;
    out->ndim = first + (int)count;
    for (size_t i = 0; i < count; i++) {
        const json_t *length = json_is_array(json) ? json_array_get(json, i) : json;
        out->shape[first + i] = json_integer_value(length);
        if (!is_count(length) && (first + i || out->shape[0] != ANY_ROWS))
            return false;
    }
    return true;
}

static rchan_status read_key(rchan_stored_array *out, const char *key, const json_t *value) {
    const char *wanted = NULL;
    if (!strcmp(key, "dtype")) {
        out->dtype = json_string_value(value);
        wanted = out->dtype ? NULL : "text, such as \"float32\"";
    } else if (!strcmp(key, "row_shape") || !strcmp(key, "shape")) {
        wanted = read_shape(out, value, *key == 'r') ? NULL : "a list of whole numbers";
    } else if (!strcmp(key, "offset")) {
        out->offset = json_integer_value(value);
        wanted = is_count(value) ? NULL : "a whole number of bytes";
    } else if (strcmp(key, "version") != 0) {
        return rchan_fail_with(RCHAN_IO,
                               "it has the key \"%s\", and a sidecar takes only version, dtype, "
                               "row_shape or shape, and offset; to do without it, give --dtype",
                               key);
    }
    return wanted ? rchan_fail_with(RCHAN_IO, "its \"%s\" must be %s", key, wanted) : RCHAN_OK;
}

static rchan_status read_sidecar(rchan_stored_array *out, json_t *sidecar) {
    const json_t *version = json_object_get(sidecar, "version");
    if (version && json_integer_value(version) != SIDECAR_VERSION)
        return rchan_fail_with(
            RCHAN_UNSUPPORTED,
            "its \"version\" must be the whole number 1, the one that rchan reads");
    for (void *at = json_object_iter(sidecar); at; at = json_object_iter_next(sidecar, at))
        TRY(read_key(out, json_object_iter_key(at), json_object_iter_value(at)));
    if (json_object_get(sidecar, "shape") && json_object_get(sidecar, "row_shape"))
        return rchan_fail_with(RCHAN_IO, "it has both \"shape\" and \"row_shape\"; keep one");
    if (!out->dtype)
        return rchan_fail_with(RCHAN_IO, "it has no \"dtype\"; add one, or give --dtype");
    STORED_AUTO struct stored_array trial = {0};
    return element_parse(&trial.element, out->dtype);
}

static rchan_status describe_from_sidecar(rchan_shard_file *file, rchan_stored_array *out) {
    FREE_AUTO char *path = raw_sidecar(file->path);
    if (!path)
        return rchan_fail_with(RCHAN_INVALID, "a raw file needs --dtype, or a sidecar %s.json",
                               basename(file->path));
    rchan_status status = file->state ? RCHAN_OK : load_json((json_t **)&file->state, path);
    return prefix_error(status ? status : read_sidecar(out, file->state), path);
}

/* Sets axis 0 from the file's size, and checks it against the sidecar's shape if that gave one. */
static rchan_status count_rows(rchan_stored_array *out, size_t size) {
    int64_t stated = out->shape[0];
    STORED_AUTO struct stored_array empty = {*out};
    empty.description.shape[0] = 0;
    empty.description.offset = 0;
    TRY(stored_validate(&empty, size));
    if (out->offset > size)
        return fail_truncated("offset", size, out->offset);
    if (!empty.row_bytes)
        return rchan_fail_with(RCHAN_INVALID, "its rows have no bytes, so they cannot be counted");
    size_t bytes = size - out->offset;
    if (bytes % empty.row_bytes)
        return rchan_fail_with(
            RCHAN_IO,
            "its %zu bytes of data do not divide into rows of %zu bytes (%s, row "
            "shape %s), as %zu are left over; check the dtype, row shape and offset",
            bytes, empty.row_bytes, empty.element.name,
            shape_text(out->ndim - 1, out->shape + 1).text, bytes % empty.row_bytes);
    out->shape[0] = (int64_t)(bytes / empty.row_bytes);
    if (stated != ANY_ROWS && stated != out->shape[0])
        return rchan_fail_with(RCHAN_IO,
                               "it has %" PRId64 " rows, but its sidecar's shape has %" PRId64,
                               out->shape[0], stated);
    return RCHAN_OK;
}

static rchan_status describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    (void)name;
    const rchan_source_options *options = file->options;
    *out = (rchan_stored_array){options->dtype, 1, {ANY_ROWS}};
    if (!options->dtype)
        TRY(describe_from_sidecar(file, out));
    if (options->offset)
        out->offset = options->offset;
    /* The options override the sidecar's shape, but the file's size must still match that shape. */
    if (options->row_ndim && out->shape[0] != ANY_ROWS)
        TRY(count_rows(out, file->size));
    if (options->row_ndim) {
        out->ndim = 1 + options->row_ndim;
        out->shape[0] = ANY_ROWS;
        memcpy(out->shape + 1, options->row_shape, options->row_ndim * sizeof *out->shape);
    }
    return count_rows(out, file->size);
}

static void close_file(rchan_shard_file *file) { json_decref(file->state); }

const rchan_format raw_format = {"raw", ".bin .raw .dat", .close = close_file,
                                 .describe = describe};
