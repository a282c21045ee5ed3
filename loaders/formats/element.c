#include "loaders/formats/element.h"

#include "loaders/base/support.h"
#include "loaders/devices/sums.h"
#include "loaders/formats/descr.h"

static const char *const narrow_floats[] = {
    [BFLOAT16] = "bfloat16", [E4M3FN] = "float8_e4m3fn",     [E4M3FNUZ] = "float8_e4m3fnuz",
    [E5M2] = "float8_e5m2",  [E5M2FNUZ] = "float8_e5m2fnuz", [E8M0FNU] = "float8_e8m0fnu",
};

static rchan_status make_narrow(struct element *out, char kind) {
    size_t size = kind == BFLOAT16 ? 2 : 1;
    *out = (struct element){strdup(narrow_floats[(int)kind]), string_format("'|V%zu'", size), kind,
                            size};
    return out->name && out->descr ? RCHAN_OK : fail_allocation();
}

rchan_status element_parse(struct element *out, const char *dtype) {
    element_clear(out);
    for (int kind = BFLOAT16; kind <= E8M0FNU; kind++)
        if (!strcmp(dtype, narrow_floats[kind]))
            return make_narrow(out, (char)kind);
    if (strpbrk(dtype, "'\"") || !strcmp(dtype, "[]")) {
        struct literal literal = {dtype};
        rchan_status status = descr_parse(out, &literal);
        if (!status && *literal.at)
            return rchan_fail_with(RCHAN_INVALID, "the dtype %s goes on past its end", dtype);
        return status;
    }
    rchan_dtype type;
    char quoted[sizeof type.type_string + 2];
    if (rchan_dtype_parse(&type, dtype))
        return RCHAN_INVALID;
    stpcpy(stpcpy(stpcpy(quoted, "'"), type.type_string), "'");
    if (type.swapped || !strchr("biufc", type.kind))
        return descr_parse(out, &(struct literal){quoted});
    /* A checkpoint has thousands of plain numbers' types, which need no second parsing. */
    *out = (struct element){strdup(type.name), strdup(quoted), type.kind, type.size};
    return out->name && out->descr ? RCHAN_OK : fail_allocation();
}

bool element_is_real(const struct element *element) {
    return element->kind <= E8M0FNU || strchr("biuf", element->kind);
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
