/* The .npy format: a header that is a Python dictionary, followed by the array's plain bytes. */
#include "loaders/formats/npy.h"

#include "loaders/base/support.h"
#include "loaders/formats/element.h"
#include "loaders/formats/formats.h"

#define MAGIC "\x93NUMPY"

/* A file starts with the magic string, two bytes of version, and the length of the header's text.
 * That length takes 2 bytes in version 1, and 4 bytes in later versions. The text is Latin-1 in
 * versions 1 and 2, and UTF-8 in version 3. */
enum { MAGIC_BYTES = 6, LENGTH_AT = 8, MAX_HEADER_BYTES = 16 << 20 };

static size_t prefix_bytes(int version) { return LENGTH_AT + (version == 1 ? 2 : 4); }

/* Checks the magic and the version, and sets the array's offset to the end of the header. */
static rchan_status parse_prefix(rchan_stored_array *array, const uint8_t *start, size_t size) {
    if (memcmp(start, MAGIC, MIN(size, MAGIC_BYTES)) != 0)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "this is not a .npy file");
    int version = start[MAGIC_BYTES];
    if (size < prefix_bytes(version))
        return fail_truncated("header", size, prefix_bytes(version));
    if (version < 1 || version > 3)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "its .npy version is %d, and rchan reads 1 to 3",
                               version);
    array->offset = prefix_bytes(version);
    for (size_t i = LENGTH_AT; i < prefix_bytes(version); i++)
        array->offset += (size_t)start[i] << 8 * (i - LENGTH_AT);
    if (array->offset > size)
        return fail_truncated("header", size, array->offset);
    if (array->offset > MAX_HEADER_BYTES)
        return rchan_fail_with(RCHAN_LIMIT, "its header of %zu bytes is past the limit of 16 MiB",
                               array->offset);
    return RCHAN_OK;
}

/* Converts Latin-1 to UTF-8 in place. `text` must have room for twice `length` bytes and a NUL. */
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

/* On success `array->dtype` points into `text`, which has been cut off after the dtype. */
static rchan_status parse_dictionary(rchan_stored_array *array, char *text) {
    size_t dtype_end = 0;
    struct literal literal = {text};
    bool has_order = false;
    bool has_shape = false;
    bool valid = literal_accept(&literal, "{");
    while (valid && !literal_accept(&literal, "}")) {
        struct quoted key;
        if (!literal_string(&literal, &key) || !literal_accept(&literal, ":")) {
            valid = false;
        } else if (quoted_is(key, "descr")) {
            struct element element = {0};
            array->dtype = literal.at;
            rchan_status status = descr_parse(&element, &literal);
            element_clear(&element);
            dtype_end = literal.at - text;
            if (status)
                return status;
        } else if (quoted_is(key, "fortran_order")) {
            array->fortran_order = literal_accept(&literal, "True");
            has_order = array->fortran_order || literal_accept(&literal, "False");
            valid = has_order;
        } else {
            has_shape =
                quoted_is(key, "shape") && literal_shape(&literal, &array->ndim, array->shape);
            valid = has_shape;
        }
        valid = valid && literal_separator(&literal, "}");
    }
    if (!valid || !has_order || !has_shape || !array->dtype)
        return rchan_fail_with(RCHAN_IO, "its header is damaged: it is not a dictionary of descr, "
                                         "fortran_order and shape");
    text[dtype_end] = '\0';
    return RCHAN_OK;
}

rchan_status npy_parse(rchan_stored_array *out, char **text, size_t size, npy_reader *read,
                       void *context) {
    uint8_t start[LENGTH_AT + 4] = {0};
    size_t have = MIN(size, sizeof start);
    TRY(read(context, start, have, 0));
    TRY(parse_prefix(out, start, size));
    int version = start[MAGIC_BYTES];
    size_t length = out->offset - prefix_bytes(version);
    size_t early = MIN(have - prefix_bytes(version), length);
    free(*text);
    *text = calloc(2 * length + 1, 1);
    if (!*text)
        return fail_memory();
    memcpy(*text, start + prefix_bytes(version), early);
    TRY(read(context, *text + early, length - early, have));
    if (version < 3)
        widen_latin1(*text, length);
    return parse_dictionary(out, *text);
}

static bool recognise(const rchan_shard_file *file) {
    return !memcmp(file->start, MAGIC, MAGIC_BYTES);
}

static rchan_status read_file(void *file, void *to, size_t size, size_t offset) {
    return shard_read(file, to, size, offset);
}

static rchan_status describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    (void)name;
    return npy_parse(out, (char **)&file->state, file->size, read_file, file);
}

static void close_file(rchan_shard_file *file) { free(file->state); }

const rchan_format npy_format = {"npy", ".npy", recognise, .close = close_file,
                                 .describe = describe};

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
        return fail_memory();
    size_t length = strlen(text);
    int version = !is_ascii(text) ? 3 : length > 60000 ? 2 : 1;
    size_t prefix = prefix_bytes(version);
    /* NumPy refuses a header of over 10,000 bytes, so a long header gets only the minimum of
     * padding. */
    size_t unit = prefix + length < 8 * KIB ? 4 * KIB : 16;
    *size = divide_up(prefix + length + 1, unit) * unit;
    char *header = *out = malloc(*size);
    if (!header)
        return fail_memory();
    memset(header, ' ', *size);
    memcpy(header, (char[]){'\x93', 'N', 'U', 'M', 'P', 'Y', (char)version, 0}, LENGTH_AT);
    for (size_t i = LENGTH_AT; i < prefix; i++)
        header[i] = (char)((*size - prefix) >> 8 * (i - LENGTH_AT));
    *stpcpy(header + prefix, text) = ' ';
    header[*size - 1] = '\n';
    return RCHAN_OK;
}
