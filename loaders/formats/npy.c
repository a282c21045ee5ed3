#include "loaders/formats/npy.h"

#include "loaders/base/support.h"
#include "loaders/formats/descr.h"

#define MAGIC "\x93NUMPY"

/* The magic, two bytes of version, and the length of the header's text: 2 bytes, or from version 2
 * on, 4. That text is Latin-1, or in version 3, UTF-8. */
enum { MAGIC_BYTES = 6, LENGTH_AT = 8, MAX_HEADER_BYTES = 16 << 20 };

static size_t prefix_bytes(int version) { return LENGTH_AT + (version == 1 ? 2 : 4); }

static bool starts_with(const uint8_t *bytes, size_t size, const char *start) {
    return size >= strlen(start) && !memcmp(bytes, start, strlen(start));
}

static rchan_status fail_foreign(const uint8_t *start, size_t size) {
    if (!size)
        return rchan_fail_with(RCHAN_IO, "the file is empty");
    if (starts_with(start, size, "version https://git-lfs"))
        return rchan_fail_with(RCHAN_IO,
                               "this is a Git LFS pointer, not the data; run git lfs pull");
    return rchan_fail_with(RCHAN_UNSUPPORTED,
                           "this is %snot a .npy file, the one format that rchan reads",
                           starts_with(start, size, "PK\3\4") ? "a zip or .npz archive, " : "");
}

static rchan_status fail_short(const char *part, size_t size, size_t needed) {
    return rchan_fail_with(RCHAN_IO,
                           "the file is truncated: it has %zu bytes, but its %s needs %zu", size,
                           part, needed);
}

/* Sets the array's offset, which is where the header ends. */
static rchan_status parse_prefix(struct stored_array *array, const uint8_t *start, size_t size) {
    if (!size || memcmp(start, MAGIC, MIN(size, MAGIC_BYTES)) != 0)
        return fail_foreign(start, size);
    int version = start[MAGIC_BYTES];
    if (size < prefix_bytes(version))
        return fail_short("header", size, prefix_bytes(version));
    if (version < 1 || version > 3)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "its .npy version is %d, and rchan reads 1 to 3",
                               version);
    array->offset = prefix_bytes(version);
    for (size_t i = LENGTH_AT; i < prefix_bytes(version); i++)
        array->offset += (size_t)start[i] << 8 * (i - LENGTH_AT);
    if (array->offset > size)
        return fail_short("header", size, array->offset);
    if (array->offset > MAX_HEADER_BYTES)
        return rchan_fail_with(RCHAN_LIMIT, "its header of %zu bytes is past the limit of 16 MiB",
                               array->offset);
    return RCHAN_OK;
}

/* `text` has room for twice its length, and a NUL. */
static void widen_latin1(char *text, size_t length) {
    const uint8_t *from = memmove(text + length, text, length);
    for (size_t i = 0; i < length; i++) {
        uint8_t code = from[i];
        if (code >= 0x80)
            *text++ = (char)(0xc0 | code >> 6);
        *text++ = (char)(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
    }
    *text = '\0';
}

static rchan_status parse_dictionary(struct stored_array *array, const char *text) {
    struct literal literal = {text};
    bool has_order = false;
    bool has_shape = false;
    bool sound = literal_accept(&literal, "{");
    while (sound && !literal_accept(&literal, "}")) {
        struct quoted key;
        if (!literal_string(&literal, &key) || !literal_accept(&literal, ":")) {
            sound = false;
        } else if (quoted_is(key, "descr")) {
            rchan_status status = descr_parse(&array->element, &literal);
            if (status)
                return status;
        } else if (quoted_is(key, "fortran_order")) {
            array->column_major = literal_accept(&literal, "True");
            sound = has_order = array->column_major || literal_accept(&literal, "False");
        } else {
            sound = has_shape =
                quoted_is(key, "shape") && literal_shape(&literal, &array->ndim, array->shape);
        }
        sound = sound && literal_separator(&literal, "}");
    }
    if (!sound || !has_order || !has_shape || !array->element.name)
        return rchan_fail_with(RCHAN_IO, "its header is damaged: it is not a dictionary of descr, "
                                         "fortran_order and shape");
    return RCHAN_OK;
}

static rchan_status check_data(struct stored_array *array, size_t size) {
    if (!array->ndim)
        return rchan_fail_with(
            RCHAN_TYPE, "its shape is (), which has no rows; save it with at least one axis");
    rchan_status status =
        measure_row(&array->row_bytes, array->element.size, array->ndim, array->shape);
    if (status)
        return status;
    size_t bytes = array->shape[0] * array->row_bytes;
    array->column_major = array->column_major && bytes && array->row_bytes > array->element.size;
    return bytes > size - array->offset ? fail_short("shape", size, array->offset + bytes)
                                        : RCHAN_OK;
}

rchan_status npy_describe(struct stored_array *out, const struct file *file, size_t size) {
    uint8_t start[32] = {0};
    rchan_status status = file_read(file, start, MIN(size, sizeof start), 0);
    if (status || (status = blame(parse_prefix(out, start, size), file->path)))
        return status;
    int version = start[MAGIC_BYTES];
    size_t length = out->offset - prefix_bytes(version);
    FREE_AUTO char *text = calloc(2 * length + 1, 1);
    if (!text)
        return fail_allocation();
    if ((status = file_read(file, text, length, prefix_bytes(version))))
        return status;
    if (version < 3)
        widen_latin1(text, length);
    status = parse_dictionary(out, text);
    return blame(status ? status : check_data(out, size), file->path);
}

static bool is_ascii(const char *text) {
    while (*text && !(*text & 0x80))
        text++;
    return !*text;
}

rchan_status npy_header_new(char **out, size_t *size, const char *descr, int ndim,
                            const int64_t *shape) {
    FREE_AUTO char *text = string_format("{'descr': %s, 'fortran_order': False, 'shape': %s, }",
                                         descr, shape_text(ndim, shape).text);
    if (!text)
        return fail_allocation();
    size_t length = strlen(text);
    int version = !is_ascii(text) ? 3 : length > 60000 ? 2 : 1;
    size_t prefix = prefix_bytes(version);
    /* NumPy refuses a header of over 10,000 bytes, so padding must not be what takes it there. */
    size_t unit = prefix + length < 8 * KIB ? 4 * KIB : 16;
    *size = divide_up(prefix + length + 1, unit) * unit;
    char *header = *out = malloc(*size);
    if (!header)
        return fail_allocation();
    memset(header, ' ', *size);
    memcpy(header, (char[]){'\x93', 'N', 'U', 'M', 'P', 'Y', (char)version, 0}, LENGTH_AT);
    for (size_t i = LENGTH_AT; i < prefix; i++)
        header[i] = (char)((*size - prefix) >> 8 * (i - LENGTH_AT));
    *stpcpy(header + prefix, text) = ' ';
    header[*size - 1] = '\n';
    return RCHAN_OK;
}
