/* Prints a value as JSON: rchan_value_json. Traces, snapshots and the cluster file are not values.
 * They are built as Jansson's trees, which Jansson prints. */
#include "common/text.h"
#include "runtime/base/error.h"
#include "runtime/values/value.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>

enum { MAX_DEPTH = 256 };

/* Like snprintf, the printer stores at most `capacity` bytes, and counts the rest in `size`. It
 * stops walking the value once `size` reaches `limit`, so that a preview of a large value is
 * cheap. */
struct printer {
    char *out;
    size_t capacity, limit, size;
    bool too_deep;
};

static void print_bytes(struct printer *printer, const char *bytes, size_t size) {
    for (size_t i = 0; i < size && printer->size + i < printer->capacity; i++)
        printer->out[printer->size + i] = bytes[i];
    printer->size += size;
}

__attribute__((format(printf, 2, 3))) static void print(struct printer *printer, const char *format,
                                                        ...) {
    char buffer[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer, sizeof buffer, format, arguments);
    va_end(arguments);
    print_bytes(printer, buffer, strlen(buffer));
}

/* Prints the fewest digits that parse back to the same number, whatever the program's locale. */
static void print_float(struct printer *printer, double number, bool single) {
    if (!isfinite(number)) {
        print(printer, "null");
        return;
    }
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    locale_t before = uselocale(plain);
    char digits[40];
    for (int precision = single ? 6 : 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        if ((single ? strtof(digits, NULL) : strtod(digits, NULL)) == number)
            break;
    }
    uselocale(before);
    if (plain)
        freelocale(plain);
    print(printer, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
}

static void print_text(struct printer *printer, const char *text, size_t length) {
    print(printer, "\"");
    for (size_t i = 0; i < length && printer->size < printer->limit;) {
        const uint8_t *at = (const uint8_t *)text + i;
        size_t size = character_size(at, length - i);
        if (!size)
            print(printer, "\\ufffd");
        else if (*at == '"' || *at == '\\' || *at == '\n')
            print(printer, "\\%c", *at == '\n' ? 'n' : *at);
        else if (*at < 0x20)
            print(printer, "\\u%04x", *at);
        else
            print_bytes(printer, text + i, size);
        i += size ? size : 1;
    }
    print(printer, "\"");
}

static void print_value(struct printer *printer, struct cursor *cursor, int depth);

static void print_children(struct printer *printer, struct cursor *cursor,
                           const struct token *token, int depth) {
    bool map = token->kind == RCHAN_KIND_MAP;
    printer->too_deep |= depth == MAX_DEPTH;
    print(printer, map ? "{" : "[");
    for (size_t i = 0; i < token->children && !printer->too_deep && printer->size < printer->limit;
         i++) {
        if (i > 0)
            print(printer, map && i % 2 ? ": " : ", ");
        print_value(printer, cursor, depth + 1);
    }
    print(printer, map ? "}" : "]");
}

static void print_value(struct printer *printer, struct cursor *cursor, int depth) {
    struct token token;
    cursor_next(cursor, &token);
    switch (token.kind) {
    case RCHAN_KIND_NIL:
        print(printer, "null");
        break;
    case RCHAN_KIND_BOOL:
        print(printer, token.uint64 ? "true" : "false");
        break;
    case RCHAN_KIND_INT:
        if (token.is_negative)
            print(printer, "%" PRId64, token.int64);
        else
            print(printer, "%" PRIu64, token.uint64);
        break;
    case RCHAN_KIND_FLOAT:
        print_float(printer, token.real, token.is_float32);
        break;
    case RCHAN_KIND_TEXT:
        print_text(printer, token.bytes, token.size);
        break;
    case RCHAN_KIND_BYTES:
        print(printer, "\"<%zu bytes>\"", token.size);
        break;
    case RCHAN_KIND_LIST:
    case RCHAN_KIND_MAP:
        print_children(printer, cursor, &token, depth);
        break;
    default:
        print(printer, "\"<%s>\"", strchr(kind_phrase(token.kind), ' ') + 1);
        if (token.children)
            cursor_skip(cursor);
    }
}

/* Prints the value and a terminator, which the resulting size includes. */
static struct printer print_whole(const rchan_value *value, char *out, size_t capacity,
                                  size_t limit) {
    struct printer printer = {.capacity = capacity, .limit = limit};
    printer.out = out;
    struct cursor cursor = cursor_of(value);
    print_value(&printer, &cursor, 0);
    print_bytes(&printer, "", 1);
    return printer;
}

rchan_status rchan_value_json(const rchan_value *value, const char **out) {
    if (!value || !out)
        return fail_null(out ? "the value" : "out");
    struct printer measured = print_whole(value, NULL, 0, SIZE_MAX);
    if (measured.too_deep)
        return rchan_fail_with(
            RCHAN_LIMIT, "the value is nested more than %d deep, too deep to print", MAX_DEPTH);
    char *text = handle_new(RCHAN_KIND_TEXT, 0, measured.size, NULL);
    if (!text)
        return fail_memory();
    print_whole(value, text, measured.size, SIZE_MAX);
    *out = text;
    return RCHAN_OK;
}

void value_describe(const rchan_value *value, char *out, size_t capacity) {
    if (print_whole(value, out, capacity, capacity).size <= capacity)
        return;
    size_t cut = capacity - sizeof "...";
    while ((out[cut] & 0xc0) == 0x80) /* do not cut inside a UTF-8 character */
        cut--;
    memcpy(out + cut, "...", sizeof "...");
}
