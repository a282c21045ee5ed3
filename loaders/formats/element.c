/* Parses element types, including NumPy's nested records, and swaps their bytes; see element.h. */
#include "loaders/formats/element.h"

#include "common/buffer.h"
#include "loaders/base/support.h"
#include "loaders/devices/sums.h"
#include "loaders/formats/stored.h"

#include <stdio.h>

static const char *const narrow_floats[] = {
    [BFLOAT16] = "bfloat16", [E4M3FN] = "float8_e4m3fn",     [E4M3FNUZ] = "float8_e4m3fnuz",
    [E5M2] = "float8_e5m2",  [E5M2FNUZ] = "float8_e5m2fnuz", [E8M0FNU] = "float8_e8m0fnu",
};

static rchan_status make_narrow(struct element *out, char kind) {
    size_t size = kind == BFLOAT16 ? 2 : 1;
    *out = (struct element){strdup(narrow_floats[(int)kind]), string_format("'|V%zu'", size), kind,
                            size};
    return out->name && out->descr ? RCHAN_OK : fail_memory();
}

rchan_status element_parse(struct element *out, const char *dtype) {
    element_clear(out);
    for (int kind = BFLOAT16; kind <= E8M0FNU; kind++)
        if (!strcmp(dtype, narrow_floats[kind]))
            return make_narrow(out, (char)kind);
    if (strpbrk(dtype, "'\"") || !strcmp(dtype, "[]")) {
        struct literal literal = {dtype};
        TRY(descr_parse(out, &literal));
        if (*literal.at)
            return rchan_fail_with(RCHAN_INVALID, "the dtype %s has extra text at its end", dtype);
        return RCHAN_OK;
    }
    rchan_dtype type;
    char quoted[sizeof type.type_string + 2];
    if (rchan_dtype_parse(&type, dtype))
        return RCHAN_INVALID;
    stpcpy(stpcpy(stpcpy(quoted, "'"), type.type_string), "'");
    if (type.swapped || !strchr("biufc", type.kind))
        return descr_parse(out, &(struct literal){quoted});
    /* A checkpoint has thousands of tensors of plain numbers, so these skip descr_parse for
     * speed. */
    *out = (struct element){strdup(type.name), strdup(quoted), type.kind, type.size};
    return out->name && out->descr ? RCHAN_OK : fail_memory();
}

bool element_is_real(const struct element *element) {
    return element->kind <= E8M0FNU || strchr("biuf", element->kind);
}

const char *astype_advice(const struct element *one, const struct element *other) {
    bool helps = (element_is_real(one) && element_is_real(other)) ||
                 (one->kind == other->kind && strchr("cmM", one->kind));
    return helps ? ", or be converted to one with --astype" : "";
}

struct swap_run swap_run_of(const rchan_dtype *type) {
    size_t width = type->kind == 'c' ? type->size / 2 : type->kind == 'U' ? 4 : type->size;
    return (struct swap_run){0, width, type->swapped ? type->size / width : 0};
}

#define SWAP_EACH(bits)                                   \
    for (size_t i = 0; i < count; i++) {                  \
        uint##bits##_t number;                            \
        memcpy(&number, data + i * width, sizeof number); \
        number = __builtin_bswap##bits(number);           \
        memcpy(data + i * width, &number, sizeof number); \
    }

static void reverse(char *first, char *last) {
    for (; first < last; first++, last--) {
        char byte = *first;
        *first = *last;
        *last = byte;
    }
}

static void swap_numbers(char *data, size_t width, size_t count) {
    if (width == 2) {
        SWAP_EACH(16)
    } else if (width == 4) {
        SWAP_EACH(32)
    } else if (width == 8) {
        SWAP_EACH(64)
    } else {
        for (size_t i = 0; i < count; i++)
            reverse(data + i * width, data + (i + 1) * width - 1);
    }
}

void element_swap(const struct element *element, char *data, size_t count) {
    const struct swap_run *runs = element->swaps;
    if (!element->swap_count)
        return;
    if (runs->width * runs->count == element->size) {
        swap_numbers(data, runs->width, runs->count * count);
        return;
    }
    for (size_t i = 0; i < count; i++, data += element->size)
        for (size_t j = 0; j < element->swap_count; j++)
            swap_numbers(data + runs[j].offset, runs[j].width, runs[j].count);
}

void element_clear(struct element *element) {
    free(element->name);
    free(element->descr);
    free(element->swaps);
    *element = (struct element){0};
}

/* The rest of this file parses a descr, whose grammar is:
 *
 *   type  = string | "[" field, ... "]" | "(" type "," shape ")"
 *   field = "(" name "," type ["," shape] ")"
 *   name  = string | "(" title "," string ")"
 *
 * As it reads, the parser writes the type out again in one canonical spelling and in this machine's
 * byte order. Two shards therefore have the same dtype exactly if those texts are equal. */

enum { MAX_NESTING = 32, MAX_SWAP_RUNS = 1 << 20, MAX_ELEMENT_BYTES = INT32_MAX };

struct parser {
    struct literal *literal;
    struct element *element; /* its size and swaps cover the fields read so far */
    FILE *canonical;
    rchan_dtype last; /* the latest plain type, in this machine's byte order */
    size_t swap_capacity;
    int depth;
    rchan_status status; /* set by a failure that is not a syntax error */
};

static bool stop(struct parser *parser, rchan_status status) {
    parser->status = status;
    return false;
}

static bool too_large(struct parser *parser) {
    return stop(parser,
                rchan_fail_with(RCHAN_LIMIT, "its dtype is too large or too deeply nested"));
}

static bool add_swap(struct parser *parser, struct swap_run run, size_t shift) {
    struct element *element = parser->element;
    if (element->swap_count == MAX_SWAP_RUNS)
        return too_large(parser);
    if (element->swap_count == parser->swap_capacity) {
        parser->swap_capacity = MAX(2 * parser->swap_capacity, 1);
        struct swap_run *swaps = reallocarray(element->swaps, parser->swap_capacity, sizeof run);
        if (!swaps)
            return stop(parser, fail_memory());
        element->swaps = swaps;
    }
    run.offset += shift;
    element->swaps[element->swap_count++] = run;
    return true;
}

static bool parse_plain(struct parser *parser, struct quoted quoted) {
    char text[64];
    snprintf(text, sizeof text, "%.*s", quoted.length, quoted.text);
    if (text[strspn(text, "<>|=")] == 'O')
        return stop(parser, rchan_fail_with(RCHAN_UNSUPPORTED,
                                            "its dtype is object, which is a pickle; save an array "
                                            "of numbers or of fixed-size strings instead"));
    rchan_dtype type;
    if (rchan_dtype_parse(&type, text))
        return stop(parser, rchan_fail_with(RCHAN_UNSUPPORTED,
                                            "its dtype '%s' is not one of NumPy's", text));
    rchan_dtype_parse(&parser->last, type.type_string + 1);
    fprintf(parser->canonical, "'%s'", parser->last.type_string);
    struct swap_run run = swap_run_of(&type);
    size_t offset = parser->element->size;
    parser->element->size += type.size;
    if (parser->element->size > MAX_ELEMENT_BYTES)
        return too_large(parser);
    return !run.count || add_swap(parser, run, offset);
}

/* Turns the type just parsed into an array of `count` of them, by extending the element's size and
 * swaps. `before` is the element as it was before that type was parsed. */
static bool repeat(struct parser *parser, struct element before, size_t count) {
    struct element *element = parser->element;
    size_t size = element->size - before.size;
    size_t runs = element->swap_count - before.swap_count;
    if (size && count > (MAX_ELEMENT_BYTES - before.size) / size)
        return too_large(parser);
    element->size = before.size + size * count;
    if (!count || !runs) {
        element->swap_count = before.swap_count;
        return true;
    }
    struct swap_run *first = &element->swaps[before.swap_count];
    if (first->width * first->count == size) {
        first->count *= count;
        return true;
    }
    for (size_t i = runs; i < runs * count; i++)
        if (!add_swap(parser, element->swaps[before.swap_count + i - runs], size))
            return false;
    return true;
}

static bool parse_type(struct parser *parser);

/* Parses a type, an optional shape, and the closing parenthesis. */
static bool parse_shaped_type(struct parser *parser) {
    struct literal *literal = parser->literal;
    struct element before = *parser->element;
    if (!parse_type(parser) || !literal_separator(literal, ")"))
        return false;
    if (!literal_accept(literal, ")")) {
        int ndim = 0;
        int64_t shape[RCHAN_MAX_NDIM];
        if (!literal_shape(literal, &ndim, shape) || !literal_separator(literal, ")") ||
            !literal_accept(literal, ")"))
            return false;
        size_t count = 1;
        for (int axis = 0; axis < ndim; axis++)
            if (__builtin_mul_overflow(count, shape[axis], &count))
                return too_large(parser);
        fprintf(parser->canonical, ", %s", shape_text(ndim, shape).text);
        if (!repeat(parser, before, count))
            return false;
    }
    fputc(')', parser->canonical);
    return true;
}

static bool copy_token(struct parser *parser, const char *token) {
    if (!literal_accept(parser->literal, token))
        return false;
    fprintf(parser->canonical, "%s%s", token, *token == ',' ? " " : "");
    return true;
}

static bool copy_string(struct parser *parser) {
    struct quoted name;
    if (!literal_string(parser->literal, &name))
        return false;
    int quote = memchr(name.text, '\'', name.length) ? name.quote : '\'';
    fprintf(parser->canonical, "%c%.*s%c", quote, name.length, name.text, quote);
    return true;
}

/* Copies a field's title, which NumPy allows to be a string, a bytes literal or a number. */
static bool copy_title(struct parser *parser) {
    struct literal *literal = parser->literal;
    size_t digits = strspn(literal->at, "0123456789.-+e");
    fprintf(parser->canonical, "%.*s", (int)digits, literal->at);
    literal->at += digits;
    copy_token(parser, "b");
    return digits || copy_string(parser);
}

static bool parse_name(struct parser *parser) {
    if (!copy_token(parser, "("))
        return copy_string(parser);
    return copy_title(parser) && copy_token(parser, ",") && copy_string(parser) &&
           copy_token(parser, ")");
}

static bool parse_fields(struct parser *parser) {
    for (bool first = true; !copy_token(parser, "]"); first = false) {
        fputs(first ? "" : ", ", parser->canonical);
        if (!copy_token(parser, "(") || !parse_name(parser) || !copy_token(parser, ",") ||
            !parse_shaped_type(parser) || !literal_separator(parser->literal, "]"))
            return false;
    }
    return true;
}

static bool parse_type(struct parser *parser) {
    struct quoted quoted;
    if (literal_string(parser->literal, &quoted))
        return parse_plain(parser, quoted);
    if (++parser->depth > MAX_NESTING)
        return too_large(parser);
    bool parsed = copy_token(parser, "[") ? parse_fields(parser)
                                          : copy_token(parser, "(") && parse_shaped_type(parser);
    parser->depth--;
    return parsed;
}

rchan_status descr_parse(struct element *out, struct literal *literal) {
    size_t length = 0;
    element_clear(out);
    struct parser parser = {literal, out, .canonical = memory_stream_open(&out->descr, &length)};
    if (!parser.canonical)
        return fail_memory();
    bool parsed = parse_type(&parser);
    bool written = !ferror(parser.canonical);
    if (fclose(parser.canonical) || !written)
        return fail_memory();
    if (!parsed)
        return parser.status ? parser.status : rchan_fail_with(RCHAN_IO, "its dtype is damaged");
    bool plain = out->descr[0] == '\'';
    out->kind = (char)(plain ? parser.last.kind : 'V');
    out->name = strdup(plain ? parser.last.name : out->descr);
    return out->name ? RCHAN_OK : fail_memory();
}
